#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum {
    FLAG,
    INTEGER,
    REAL,
    SEED,
    TEXT,
    LIST,
    ADAPTER,
    PRECISION,
    CPU,
    TASK,
    FORMAT,
    SIZE
} value_kind;

typedef struct {
    const char *name;
    const char *value_name;
    unsigned commands;
    value_kind kind;
    size_t offset, size; /* of its member in `arguments` */
    double least, most;  /* for numbers */
    const char *help;
} option;

enum { LOADS = RUN | BATCH | SCORE | BENCH | SERVE, EVERY = LOADS | TOKENIZE | PULL | INSPECT };

#define AT(member) offsetof(arguments, member), sizeof(((arguments *)0)->member)
#define SAMPLING(member) AT(request.sampling.member)

static const option OPTIONS[] = {
    {"--output", "OUT.jsonl", BATCH, TEXT, AT(job.output), 0, 0, "the records; a rerun resumes it"},
    {"--task", "TASK", BATCH, TASK, AT(job.task), 0, 0,
     "describe, markdown, table or chart (default: markdown)"},
    {"--prompt", "TEXT", BATCH, TEXT, AT(job.prompt), 0, 0,
     "what to ask of each page, in place of a task"},
    {"--export", "FOLDER", BATCH, TEXT, AT(job.export_folder), 0, 0,
     "also write a file there for each input"},
    {"--format", "FORMAT", BATCH, FORMAT, AT(job.format), 0, 0,
     "of those files: md, csv or json (default: by task)"},
    {"--parallel", "N", BATCH, INTEGER, AT(job.parallel), 1, 256,
     "pages in flight (default: 8, if memory allows)"},
    {"--keep-loops", NULL, BATCH, FLAG, AT(job.keep_loops), 0, 0,
     "let an answer that repeats itself go on"},
    {"--image", "FILE", RUN | SCORE | BENCH, LIST, AT(images), 0, 0,
     "a PDF, PNG, JPEG, WebP, TIFF or GIF; may be repeated"},
    {"--pages", "PAGES", RUN | BATCH | SCORE | BENCH, TEXT, AT(pages), 0, 0,
     "of each PDF or TIFF, as in 1-3,7,10- (default: all)"},
    {"--adapter", "ADAPTER", RUN | BATCH | SCORE | BENCH, ADAPTER, AT(adapters), 0, 0,
     "a LoRA: a PEFT folder or a Hugging Face id"},
    {"--adapter", "ADAPTER", SERVE, ADAPTER, AT(adapters), 0, 0,
     "a LoRA, or NAME=ADAPTER; may be repeated"},
    {"--adapter", NULL, PULL, FLAG, AT(pulls_adapter), 0, 0, "MODEL is an adapter"},
    {"--system", "TEXT", RUN | BATCH, TEXT, AT(system), 0, 0, "the system message"},
    {"--stdin", NULL, RUN, FLAG, AT(reads_stdin), 0, 0, "put standard input before PROMPT"},
    {"--raw", NULL, RUN, FLAG, AT(raw), 0, 0, "no chat template; <image> marks each image"},
    {"--schema", "FILE", RUN | BATCH, TEXT, AT(schema), 0, 0,
     "answer in JSON that this JSON Schema accepts"},
    {"--max-tokens", "N", RUN | SERVE, INTEGER, AT(request.max_tokens), 0, INT_MAX,
     "cut the answer here (default: at the context)"},
    {"--max-tokens", "N", BATCH, INTEGER, AT(request.max_tokens), 0, INT_MAX,
     "cut each answer here (default: 4096)"},
    {"--temperature", "T", RUN | BATCH | SERVE, REAL, SAMPLING(temperature), 0, 1000,
     "0 is greedy (default: the checkpoint's, or 0)"},
    {"--top-k", "N", RUN | BATCH | SERVE, INTEGER, SAMPLING(top_k), 0, INT_MAX,
     "sample among the N likeliest tokens; 0 is off"},
    {"--top-p", "P", RUN | BATCH | SERVE, REAL, SAMPLING(top_p), 0, 1,
     "sample within this much probability; 1 is off"},
    {"--min-p", "P", RUN | BATCH | SERVE, REAL, SAMPLING(min_p), 0, 1,
     "drop tokens under P times the likeliest; 0 is off"},
    {"--repetition-penalty", "X", RUN | BATCH | SERVE, REAL, SAMPLING(repetition_penalty), 0.001,
     1000, "scale down tokens seen before; 1 is off"},
    {"--presence-penalty", "X", RUN | BATCH, REAL, SAMPLING(presence_penalty), -1000, 1000,
     "subtract X from tokens already in the answer"},
    {"--frequency-penalty", "X", RUN | BATCH, REAL, SAMPLING(frequency_penalty), -1000, 1000,
     "subtract X for each time a token is in the answer"},
    {"--seed", "N", RUN, SEED, SAMPLING(seed), 0, 0, "for sampling (default: random)"},
    {"--seed", "N", BATCH, SEED, SAMPLING(seed), 0, 0, "for sampling (default: 0)"},
    {"--stop", "TEXT", RUN | BATCH, LIST, AT(stop), 0, 0, "end before this text; may be repeated"},
    {"--ignore-eos", NULL, RUN | BATCH, FLAG, AT(request.ignore_eos), 0, 0,
     "go on past end tokens"},
    {"--special", NULL, RUN | BATCH, FLAG, AT(request.keep_special_tokens), 0, 0,
     "print special tokens"},
    {"--no-speculation", NULL, RUN | BATCH | SERVE, FLAG, AT(request.no_speculation), 0, 0,
     "one token a step; the answer is the same"},
    {"--timings", NULL, RUN | BENCH, FLAG, AT(timings), 0, 0, "show on stderr where the time went"},
    {"--against", "PRECISION", SCORE, PRECISION, AT(against), 0, 0,
     "add KL and top-1 agreement with this precision"},
    {"--logits", "OUT.npy", SCORE, TEXT, AT(logits), 0, 0, "write f32 logits, [rows, vocab]"},
    {"--prompt-tokens", "N", BENCH, INTEGER, AT(prompt_tokens), 1, INT_MAX,
     "random tokens to read (default: 512)"},
    {"--decode-tokens", "N", BENCH, INTEGER, AT(decode_tokens), 0, INT_MAX,
     "decode steps to time (default: 64)"},
    {"--batch", "N", BENCH, INTEGER, AT(batch), 1, 1024, "concurrent sequences (default: 1)"},
    {"--image", "WxH", INSPECT, SIZE, AT(image), 1, 1000000,
     "count the rows of this size, or of an image file"},
    {"--context", "N", INSPECT, INTEGER, AT(options.context), 1, 1 << 30,
     "give memory and operations for N tokens"},
    {"--tp", "N", INSPECT, INTEGER, AT(tp), 1, INT_MAX, "check this tensor-parallel degree"},
    {"--no-update", NULL, PULL, FLAG, AT(no_update), 0, 0,
     "stay on the cached revision, as the other commands do"},
    {"--host", "ADDRESS", SERVE, TEXT, AT(serve.host), 0, 0,
     "any but loopback needs a key (default: 127.0.0.1)"},
    {"--port", "N", SERVE, INTEGER, AT(serve.port), 0, 65535, "0 is any free one (default: 8000)"},
    {"--api-key", "KEY", SERVE, TEXT, AT(serve.api_key), 0, 0,
     "that clients must send (default: $FELSIC_API_KEY)"},
    {"--allow-host", "NAME", SERVE, LIST, AT(serve.hosts), 0, 0,
     "another name for this server; may be repeated"},
    {"--allow-origin", "URL", SERVE, LIST, AT(serve.origins), 0, 0,
     "let this site's pages call; may be repeated"},
    {"--parallel", "N", SERVE, INTEGER, AT(serve.parallel), 1, 256,
     "answers at once, for each model (default: 16)"},
    {"--queue", "N", SERVE, INTEGER, AT(serve.queue), 0, 256,
     "requests that may wait beyond those (default: 64)"},
    {"--prefix-cache", "MIB", SERVE, INTEGER, AT(serve.cache_mib), 0, 1 << 24,
     "kept of earlier prompts; 0 is off (default: 1024)"},
    {"--keep-alive", "SECONDS", SERVE, REAL, AT(serve.keep_alive), 0.01, 3600,
     "a reply's longest silence (default: 5)"},
    {"--precision", "PRECISION", EVERY, PRECISION, AT(options.precision), 0, 0,
     "q8, bf16, f32 or q4 (default: q8)"},
    {"--kv-bits", "N", EVERY, INTEGER, AT(options.kv_bits), 8, 16,
     "8 or 16 for cached keys and values (default: by precision)"},
    {"--threads", "N", EVERY, INTEGER, AT(options.threads), 1, 1024,
     "default: as many as the process may use"},
    {"--cpu", "PATH", EVERY, CPU, AT(options.cpu), 0, 0, "portable, avx2, avxvnni, avx512 or neon"},
    {"--context", "N", EVERY, INTEGER, AT(options.context), 1, INT_MAX,
     "limit a sequence's tokens (default: the model's)"},
    {"--batch-rows", "N", EVERY, INTEGER, AT(options.batch_rows), 1, 16384,
     "rows in one forward pass (default: 512)"},
    {"--json", NULL, EVERY, FLAG, AT(json), 0, 0, "print the result as one line of JSON"},
    {"--help", NULL, EVERY, FLAG, AT(help), 0, 0, "print this help"},
};
_Static_assert(COUNT_OF(OPTIONS) <= 64, "arguments.given has a bit for each option");

/* An option's short form is its first letter. */
static const char *const SHORTENED[] = {"--image", "--output", "--help", NULL};
static const char *const PRECISIONS[] = {
    [FELSIC_Q8] = "q8", [FELSIC_BF16] = "bf16", [FELSIC_F32] = "f32", [FELSIC_Q4] = "q4", NULL};
static const char *const CPUS[] = {"portable", "avx2", "avxvnni", "avx512", "neon", NULL};
static const char *const TASKS[] = {"describe", "markdown", "table", "chart", NULL};
static const char *const FORMATS[] = {"md", "csv", "json", NULL};

/* Pairs that cannot be given together. */
static const char *const CONFLICTS[][2] = {{"--raw", "--system"},
                                           {"--task", "--prompt"},
                                           {"--task", "--schema"},
                                           {"--schema", "--stop"},
                                           {"--image", "--prompt-tokens"}};

static const char *const *choices_of(const option *row) {
    static const char *const *const CHOICES[SIZE + 1] = {
        [PRECISION] = PRECISIONS, [CPU] = CPUS, [TASK] = TASKS, [FORMAT] = FORMATS};
    return CHOICES[row->kind];
}

const char *precision_word(felsic_precision precision) {
    return PRECISIONS[precision];
}

static int index_of(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0) return i;
    return -1;
}

static bool has_short_form(const option *row) {
    return index_of(SHORTENED, row->name) >= 0;
}

static const option *find_option(const char *name, size_t length, unsigned commands) {
    for (const option *row = OPTIONS; row < OPTIONS + COUNT_OF(OPTIONS); row++) {
        if (!(row->commands & commands)) continue;
        if (strlen(row->name) == length && strncmp(row->name, name, length) == 0) return row;
        if (length == 2 && has_short_form(row) && name[1] == row->name[2]) return row;
    }
    return NULL;
}

static uint64_t bit_of(const option *row) {
    return (uint64_t)1 << (row - OPTIONS);
}

bool was_given(const arguments *args, const char *name) {
    return args->given & bit_of(find_option(name, strlen(name), ~(unsigned)INSPECT));
}

static bool consists_of(const char *text, const char *characters) {
    return *text && strspn(text, characters) == strlen(text);
}

static bool parse_number(const option *row, const char *text, void *member, felsic_error *error) {
    bool whole = row->kind != REAL;
    char *end;
    double value = strtod(text, &end);
    if (!consists_of(text, whole ? "0123456789" : "0123456789+-.eE") || *end ||
        value < row->least || value > row->most)
        return fail(error, "%s takes a %s from %.10g to %.10g, not '%s'", row->name,
                    whole ? "whole number" : "number", row->least, row->most, text);
    if (whole)
        *(int *)member = (int)value;
    else
        *(float *)member = (float)value;
    return true;
}

static bool parse_seed(const option *row, const char *text, uint64_t *seed, felsic_error *error) {
    errno = 0;
    *seed = strtoull(text, NULL, 10);
    if (consists_of(text, "0123456789") && errno == 0) return true;
    return fail(error, "%s takes a whole number from 0 to 2^64 - 1, not '%s'", row->name, text);
}

static bool parse_size(const option *row, const char *text, image_size *size, felsic_error *error) {
    char width[16], height[16];
    int end = 0;
    *size = (image_size){0};
    if (sscanf(text, "%15[0-9]%*1[xX]%15[0-9]%n", width, height, &end) == 2 && !text[end])
        return parse_number(row, width, &size->width, error) &&
               parse_number(row, height, &size->height, error);
    size->file = text;
    return access(text, F_OK) == 0 ||
           fail(error, "%s takes WIDTHxHEIGHT or an image file, not '%s'", row->name, text);
}

static bool parse_choice(const option *row, const char *text, const char *const *choices,
                         int *index, felsic_error *error) {
    *index = index_of(choices, text);
    if (*index >= 0) return true;
    char list[128] = "";
    for (int i = 0; choices[i]; i++) {
        size_t used = strlen(list);
        const char *separator = i == 0 ? "" : choices[i + 1] ? ", " : " or ";
        snprintf(list + used, sizeof list - used, "%s%s", separator, choices[i]);
    }
    return fail(error, "%s takes %s, not '%s'", row->name, list, text);
}

static bool append_item(const char *name, const char *text, string_list *list,
                        felsic_error *error) {
    if (!*text) return fail(error, "%s cannot be empty", name);
    list->items = must(realloc(list->items, (list->count + 1) * sizeof *list->items));
    list->items[list->count++] = text;
    return true;
}

static bool append_adapter(const option *row, const char *text, arguments *args,
                           felsic_error *error) {
    adapter_list *list = &args->adapters;
    bool serves = row->commands == SERVE;
    if (!*text) return fail(error, "%s cannot be empty", row->name);
    if (list->count && !serves) return fail(error, "only serve takes several of %s", row->name);
    list->items = must(realloc(list->items, (list->count + 1) * sizeof *list->items));
    list->items[list->count++] = (adapter_option){text, serves ? args->operands.count : 0};
    return true;
}

static bool store_value(const option *row, const char *text, arguments *args, felsic_error *error) {
    void *member = (char *)args + row->offset;
    int index;
    args->given |= bit_of(row);
    switch (row->kind) {
    case FLAG:
        *(bool *)member = true;
        break;
    case INTEGER:
    case REAL:
        return parse_number(row, text, member, error);
    case SEED:
        return parse_seed(row, text, member, error);
    case TEXT:
        *(const char **)member = text;
        break;
    case LIST:
        return append_item(row->name, text, member, error);
    case ADAPTER:
        return append_adapter(row, text, args, error);
    case SIZE:
        return parse_size(row, text, member, error);
    case PRECISION:
        if (!parse_choice(row, text, PRECISIONS, &index, error)) return false;
        *(felsic_precision *)member = (felsic_precision)index;
        break;
    case CPU:
    case TASK:
    case FORMAT:
        *(const char **)member = text;
        return parse_choice(row, text, choices_of(row), &index, error);
    }
    return true;
}

/* Takes "--name", "--name=VALUE" or "--name VALUE" from words[*at], and leaves `at` on its end. */
static bool take_option(const command *chosen, int count, char **words, int *at, arguments *args,
                        felsic_error *error) {
    const char *word = words[*at];
    int length = (int)strcspn(word, "=");
    const option *row = find_option(word, (size_t)length, chosen->bit);
    if (!row) return fail(error, "%s has no option %.*s", chosen->name, length, word);
    bool joined = word[length] == '=';
    if (row->kind == FLAG)
        return joined ? fail(error, "%s takes no value", row->name)
                      : store_value(row, "", args, error);
    if (!joined && *at + 1 == count) return fail(error, "%s needs a value", word);
    return store_value(row, joined ? word + length + 1 : words[++*at], args, error);
}

static bool take_operand(const command *chosen, const char *word, arguments *args,
                         felsic_error *error) {
    if (!args->model)
        args->model = word;
    else if (chosen->operand && strstr(chosen->operand, "..."))
        return append_item(chosen->operand, word, &args->operands, error);
    else if (chosen->operand && !args->operand)
        args->operand = word;
    else
        return fail(error, "unexpected argument '%.60s'%s", word,
                    chosen->bit == RUN ? "; put the prompt in quotes" : "");
    return true;
}

/* Prompts such as "- milk" and "-5 + 3" are not options. */
static bool looks_like_option(const char *word) {
    if (word[0] != '-' || (word[1] != '-' && !isalpha((unsigned char)word[1]))) return false;
    return strcspn(word, "=") <= strcspn(word, " \t\n");
}

static bool check_call(const command *chosen, const arguments *args, felsic_error *error) {
    if (!args->model) return fail(error, "%s needs a MODEL", chosen->name);
    if (chosen->operand && chosen->operand[0] != '[' && !args->operand && !args->operands.count)
        return fail(error, "%s needs a%s %s", chosen->name, *chosen->operand == 'I' ? "n" : "",
                    chosen->operand);
    if (chosen->bit == BATCH && (!args->job.output || !*args->job.output))
        return fail(error, "batch needs -o OUT.jsonl");
    if (args->job.export_folder ? !*args->job.export_folder : args->job.format != NULL)
        return fail(error, "--export needs a FOLDER, and --format goes with it");
    for (size_t i = 0; i < COUNT_OF(CONFLICTS); i++)
        if (was_given(args, CONFLICTS[i][0]) && was_given(args, CONFLICTS[i][1]))
            return fail(error, "%s does not go with %s", CONFLICTS[i][0], CONFLICTS[i][1]);
    if (!args->pages || felsic_pages_check(args->pages, error)) return true;
    felsic_error cause = *error;
    return fail(error, "--pages: %.900s", cause.message);
}

bool parse_arguments(const command *chosen, int count, char **words, arguments *args,
                     felsic_error *error) {
    *args = (arguments){.prompt_tokens = 512, .decode_tokens = 64, .batch = 1};
    args->serve = (serve_options){.host = "127.0.0.1",
                                  .api_key = environment("FELSIC_API_KEY"),
                                  .port = 8000,
                                  .parallel = 16,
                                  .queue = 64,
                                  .cache_mib = 1024,
                                  .keep_alive = 5};
    bool options_ended = false;
    for (int at = 0; at < count; at++) {
        if (options_ended || !looks_like_option(words[at])) {
            if (!take_operand(chosen, words[at], args, error)) return false;
        } else if (strcmp(words[at], "--") == 0) {
            options_ended = true;
        } else if (!take_option(chosen, count, words, &at, args, error)) {
            return false;
        }
    }
    return args->help || check_call(chosen, args, error);
}

void free_arguments(arguments *args) {
    free(args->images.items);
    free(args->stop.items);
    free(args->adapters.items);
    free(args->operands.items);
    free(args->serve.hosts.items);
    free(args->serve.origins.items);
}

felsic_request requested_answer(const arguments *args, const felsic_request *defaults) {
    arguments merged = {.request = *defaults};
    /* 32 bits, so that the seed in a JSON result survives any reader. */
    merged.request.sampling.seed = random_bits();
    for (const option *row = OPTIONS; row < OPTIONS + COUNT_OF(OPTIONS); row++)
        if (args->given & bit_of(row))
            memcpy((char *)&merged + row->offset, (const char *)args + row->offset, row->size);
    if (args->stop.count) {
        merged.request.stop = args->stop.items;
        merged.request.stop_count = args->stop.count;
    }
    return merged.request;
}

const char *requested_adapter(const arguments *args) {
    return args->adapters.count ? args->adapters.items->source : NULL;
}

bool next_option_help(const command *chosen, option_help *shown) {
    for (const option *row = OPTIONS + shown->next; row < OPTIONS + COUNT_OF(OPTIONS); row++) {
        /* Every command accepts the options for loading weights, but not all of them load any. */
        bool has_effect =
            (chosen->bit & LOADS) || row->kind == FLAG || row->commands == chosen->bit;
        if (!(row->commands & chosen->bit) || !has_effect) continue;
        bool is_text =
            row->kind == TEXT || row->kind == LIST || row->kind == SIZE || row->kind == ADAPTER;
        *shown = (option_help){
            .name = row->name,
            .help = row->help,
            .value_name = row->value_name,
            .choices = choices_of(row),
            .takes_path = is_text && strcmp(row->value_name, "TEXT") != 0,
            .repeats = row->kind == LIST || (row->kind == ADAPTER && chosen->bit == SERVE),
            .next = (size_t)(row - OPTIONS) + 1,
        };
        if (has_short_form(row)) shown->letter = row->name[2];
        return true;
    }
    return false;
}

void print_command_help(const command *chosen) {
    printf("Usage: felsic %s MODEL%s%s [OPTION]...\n\n%s.\n"
           "MODEL is a folder, or a Hugging Face id that is downloaded if need be.\n\nOptions:\n",
           chosen->name, chosen->operand ? " " : "", chosen->operand ? chosen->operand : "",
           chosen->summary);
    for (option_help row = {0}; next_option_help(chosen, &row);) {
        int width = row.letter ? printf("  -%c, ", row.letter) : printf("      ");
        width += printf("%s %s", row.name, row.value_name ? row.value_name : "");
        printf("%*s%s\n", 30 - width, "", row.help);
    }
}
