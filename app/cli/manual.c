#include "manual.h"

#include <stdio.h>
#include <string.h>

static const char MAN_OPENING[] =
    ".SH NAME\n"
    "felsic \\- run IBM Granite vision and language models on the CPU\n"
    ".SH SYNOPSIS\n"
    "\\fBfelsic\\fR \\fICOMMAND MODEL\\fR [\\fIARGUMENT\\fR] [\\fIOPTION\\fR]...\n.br\n"
    "\\fBfelsic \\-\\-version\\fR | \\fB\\-\\-man\\fR | \\fB\\-\\-completions\\fR bash|zsh|fish\n"
    ".SH DESCRIPTION\n"
    "MODEL is a folder, or a Hugging Face id that is downloaded if need be.\n"
    "Results go to standard output, and messages and progress to standard error.\n"
    ".SH COMMANDS\n";

static const char MAN_CLOSING[] =
    ".SH EXIT STATUS\n0 for success, 1 for a failure, and 2 for a wrong call.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B HF_HOME, HF_HUB_CACHE, HF_TOKEN, HF_ENDPOINT, HF_HUB_OFFLINE\n"
    "As in huggingface_hub, whose cache felsic shares.\n"
    ".TP\n.B FELSIC_CACHE\nThe folder for packed weights.\n"
    ".SH EXAMPLE\n.EX\n"
    "felsic run ibm\\-granite/granite\\-vision\\-3.3\\-2b \\-i page.png \"What is the total?\"\n"
    ".EE\n.SH SEE ALSO\nThe whole manual is installed in share/doc/felsic.\n";

/* Puts a backslash before each of `special`. */
static void print_escaped(const char *text, const char *special) {
    for (; *text; text++) printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void print_roff(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_escaped(text, "-\\");
    fputs(after, stdout);
}

void print_man_page(const command *commands, size_t count) {
    printf(".TH FELSIC 1 \"\" \"felsic %s\"\n%s", felsic_version(), MAN_OPENING);
    for (const command *each = commands; each < commands + count; each++) {
        printf(".SS felsic %s MODEL %s\n", each->name, each->operand ? each->operand : "");
        print_roff("", each->summary, ".\n");
        for (option_help row = {0}; next_option_help(each, &row);) {
            puts(".TP");
            if (row.letter) printf("\\fB\\-%c\\fR, ", row.letter);
            print_roff("\\fB", row.name, "\\fR");
            if (row.value_name) print_roff(" \\fI", row.value_name, "\\fR");
            print_roff("\n\\&", row.help, "\n");
        }
    }
    fputs(MAN_CLOSING, stdout);
}

static void print_words(const char *const *words) {
    for (int i = 0; words && words[i]; i++) printf("%s%s", i ? " " : "", words[i]);
}

static void print_bash_values(const command *chosen, const option_help *row) {
    printf("    '%s %s') compopt +o default 2>/dev/null; words='", chosen->name, row->name);
    print_words(row->choices);
    puts("' ;;");
}

/* With no words to offer, bash falls back on file names. */
static void print_bash(const command *commands, size_t count) {
    puts("_felsic() {\n  local words= word=$2 before=$3\n"
         "  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "  if ((COMP_CWORD == 1)); then");
    fputs("    words='--help --version", stdout);
    for (size_t i = 0; i < count; i++) printf(" %s", commands[i].name);
    puts("'\n  else\n    case \"${COMP_WORDS[1]} $before\" in");
    for (const command *each = commands; each < commands + count; each++) {
        for (option_help row = {0}; next_option_help(each, &row);)
            if (row.value_name && !row.takes_path) print_bash_values(each, &row);
        printf("    '%s '*) [[ $word == -* ]] && words='", each->name);
        for (option_help row = {0}; next_option_help(each, &row);) printf(" %s", row.name);
        puts("' ;;");
    }
    puts("    esac\n  fi\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
         "complete -o default -F _felsic felsic");
}

/* Inside double quotes, where a backslash before a bracket or a colon is left for _arguments. */
static const char ZSH_SPECIAL[] = "\"$`\\[]:";

static void print_zsh_option(const option_help *row) {
    fputs(row->repeats ? "    \\*" : "    ", stdout);
    if (row->letter)
        printf("{-%c,%s%s}\"[", row->letter, row->name, row->value_name ? "=" : "");
    else
        printf("\"%s%s[", row->name, row->value_name ? "=" : "");
    print_escaped(row->help, ZSH_SPECIAL);
    putchar(']');
    if (row->value_name) {
        putchar(':');
        print_escaped(row->value_name, ZSH_SPECIAL);
        fputs(row->takes_path ? ":_files" : ":(", stdout);
        print_words(row->choices);
        if (!row->takes_path) putchar(')');
    }
    puts("\" \\");
}

static void print_zsh(const command *commands, size_t count) {
    puts("#compdef felsic\nif ((CURRENT == 2)); then\n  local -a known=(");
    for (size_t i = 0; i < count; i++) {
        printf("    \"%s:", commands[i].name);
        print_escaped(commands[i].summary, ZSH_SPECIAL);
        puts("\"");
    }
    puts("  )\n  _describe command known\n  return\nfi\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (const command *each = commands; each < commands + count; each++) {
        printf("  %s) _arguments -S \\\n", each->name);
        for (option_help row = {0}; next_option_help(each, &row);) print_zsh_option(&row);
        puts("    '*:file:_files' ;;");
    }
    puts("esac");
}

static void print_fish_description(const char *text) {
    fputs(" -d '", stdout);
    print_escaped(text, "'\\");
    puts("'");
}

static void print_fish(const command *commands, size_t count) {
    for (const command *each = commands; each < commands + count; each++) {
        printf("complete -c felsic -n __fish_use_subcommand -f -a %s", each->name);
        print_fish_description(each->summary);
        for (option_help row = {0}; next_option_help(each, &row);) {
            printf("complete -c felsic -n '__fish_seen_subcommand_from %s' -l %s", each->name,
                   row.name + 2);
            if (row.letter) printf(" -s %c", row.letter);
            if (row.value_name) fputs(row.takes_path ? " -r" : " -x", stdout);
            if (row.choices) {
                fputs(" -a '", stdout);
                print_words(row.choices);
                putchar('\'');
            }
            print_fish_description(row.help);
        }
    }
}

bool print_completions(const char *shell, const command *commands, size_t count) {
    static const struct {
        const char *name;
        void (*print)(const command *commands, size_t count);
    } SHELLS[] = {{"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
    for (size_t i = 0; i < COUNT_OF(SHELLS); i++) {
        if (strcmp(shell, SHELLS[i].name) != 0) continue;
        SHELLS[i].print(commands, count);
        return true;
    }
    return false;
}
