#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "console.h"
#include "manual.h"

enum { EXIT_WRONG_CALL = 2 };

static const command COMMANDS[] = {
    {"run", RUN, "[PROMPT]", "Answer PROMPT or standard input, or chat on a terminal", run_command},
    {"batch", BATCH, "INPUT...",
     "Convert or question each page of files and folders, into -o OUT.jsonl", batch_command},
    {"score", SCORE, "TEXTFILE", "Measure the perplexity of a text", score_command},
    {"tokenize", TOKENIZE, "[TEXTFILE]", "Print the token ids of a text or of standard input",
     tokenize_command},
    {"inspect", INSPECT, NULL, "Explain and check a model or a config.json, without its weights",
     inspect_command},
    {"bench", BENCH, NULL, "Time prefill, decode and the first token", bench_command},
    {"serve", SERVE, "[MODEL]...", "Answer the OpenAI and Ollama APIs, and a web page",
     serve_command},
    {"pull", PULL, NULL, "Download or update a model, and print its folder", pull_command},
};

static void print_overview(void) {
    puts("felsic runs IBM Granite vision and language models on the CPU.\n\n"
         "Usage: felsic COMMAND MODEL [ARGUMENT] [OPTION]...\n"
         "       felsic COMMAND --help\n"
         "       felsic --version | --man | --completions bash|zsh|fish\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        printf("  %-10s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    puts("\nMODEL is a folder or a Hugging Face id:\n"
         "  felsic run ibm-granite/granite-4.0-micro \"Explain RoPE in two sentences.\"\n"
         "  felsic run ibm-granite/granite-vision-3.3-2b -i page.png \"What is the total?\"");
}

static int exit_status(bool succeeded, felsic_error *error) {
    if (succeeded && flush_output(error)) return EXIT_SUCCESS;
    tell_user("%s", error->message);
    return EXIT_FAILURE;
}

static int perform(const command *chosen, int count, char **words, felsic_error *error) {
    arguments args;
    int status = EXIT_WRONG_CALL;
    if (!parse_arguments(chosen, count, words, &args, error)) {
        tell_user("%s (see `felsic %s --help`)", error->message, chosen->name);
    } else if (args.help) {
        print_command_help(chosen);
        status = exit_status(true, error);
    } else {
        status = exit_status(chosen->perform(&args, error), error);
    }
    free_arguments(&args);
    return status;
}

/* Or the next file that is opened would take a closed one's place, and get our messages. Each is
 * opened the wrong way round, so that using it still fails. */
static void occupy_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv) {
    occupy_closed_streams();
    /* Failed writes come back as errors, to be handled where they happen. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc < 2) {
        tell_user("a command is needed (see `felsic --help`)");
        return EXIT_WRONG_CALL;
    }
    felsic_error error = {0};
    const char *word = argv[1];
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        if (strcmp(word, COMMANDS[i].name) == 0)
            return perform(&COMMANDS[i], argc - 2, argv + 2, &error);
    if (strcmp(word, "--version") == 0) {
        printf("felsic %s\n", felsic_version());
    } else if (strcmp(word, "--man") == 0) {
        print_man_page(COMMANDS, COUNT_OF(COMMANDS));
    } else if (strcmp(word, "--completions") == 0) {
        if (argc != 3 || !print_completions(argv[2], COMMANDS, COUNT_OF(COMMANDS))) {
            tell_user("--completions takes bash, zsh or fish");
            return EXIT_WRONG_CALL;
        }
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
               strcmp(word, "help") == 0) {
        print_overview();
    } else {
        tell_user("there is no command '%s' (see `felsic --help`)", word);
        return EXIT_WRONG_CALL;
    }
    return exit_status(true, &error);
}
