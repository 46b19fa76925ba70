/* The command line, parsed. One table of options serves the parser and the help. */
#ifndef FELSIC_CLI_ARGUMENTS_H
#define FELSIC_CLI_ARGUMENTS_H

#include "support.h"

/* Bits, so that an option can name the commands that take it. */
typedef enum {
    RUN = 1,
    SCORE = 2,
    TOKENIZE = 4,
    BENCH = 8,
    PULL = 16,
    SERVE = 32,
    INSPECT = 64,
    BATCH = 128
} command_bit;

typedef struct {
    const char **items;
    int count;
} string_list;

/* A size, or else the file that has it. */
typedef struct {
    int width, height;
    const char *file;
} image_size;

typedef struct {
    const char *source; /* for serve, perhaps after "NAME=" */
    int model;          /* which MODEL it follows */
} adapter_option;

typedef struct {
    adapter_option *items;
    int count;
} adapter_list;

typedef struct {
    const char *host, *api_key;
    int port, parallel, queue, cache_mib;
    float keep_alive;
    string_list hosts, origins; /* allowed besides the server's own */
} serve_options;

typedef struct {
    const char *output, *task, *prompt, *export_folder, *format;
    int parallel;
    bool keep_loops;
} job_options;

typedef struct {
    const char *model;
    const char *operand;  /* PROMPT or TEXTFILE, or NULL */
    string_list operands; /* of a command that takes any number */
    bool help, json, raw, reads_stdin, timings, no_update, pulls_adapter;
    felsic_options options;
    felsic_request request; /* only the members that were given: see requested_answer() */
    string_list images, stop;
    adapter_list adapters;
    const char *system, *schema, *logits, *pages;
    felsic_precision against;
    int prompt_tokens, decode_tokens, batch;
    image_size image;
    int tp;
    serve_options serve;
    job_options job;
    uint64_t given; /* a bit for each row of the table */
} arguments;

typedef struct {
    const char *name;
    command_bit bit;
    /* What follows MODEL: in brackets if optional, with "..." if repeated; NULL for nothing. */
    const char *operand;
    const char *summary;
    bool (*perform)(const arguments *args, felsic_error *error);
} command;

/* Parses the words after the command's name, which it borrows. Free the result even on failure. */
bool parse_arguments(const command *chosen, int count, char **words, arguments *args,
                     felsic_error *error);
void free_arguments(arguments *args);

/* `name` is as typed: "--against". */
bool was_given(const arguments *args, const char *name);
/* The model's defaults under the options that were given, with a random seed if none was. */
felsic_request requested_answer(const arguments *args, const felsic_request *defaults);
/* Of a command that takes one; NULL if it was not given. */
const char *requested_adapter(const arguments *args);
const char *precision_word(felsic_precision precision);

/* An option, as the help, the man page and the completions show it. */
typedef struct {
    const char *name, *help;
    const char *value_name;     /* NULL for a flag */
    const char *const *choices; /* NULL, or the values that it takes, ending in NULL */
    char letter;                /* its short form, or 0 */
    bool takes_path, repeats;
    size_t next;
} option_help;

/* Goes through a command's options, from a `shown` of all zeros. */
bool next_option_help(const command *chosen, option_help *shown);
void print_command_help(const command *chosen);

#endif
