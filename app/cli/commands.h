/* The commands, one file each. They return false with the one line that the user is to see. */
#ifndef FELSIC_CLI_COMMANDS_H
#define FELSIC_CLI_COMMANDS_H

#include "arguments.h"

bool run_command(const arguments *args, felsic_error *error);
bool batch_command(const arguments *args, felsic_error *error);
bool score_command(const arguments *args, felsic_error *error);
bool tokenize_command(const arguments *args, felsic_error *error);
bool bench_command(const arguments *args, felsic_error *error);
bool inspect_command(const arguments *args, felsic_error *error);
bool serve_command(const arguments *args, felsic_error *error);
bool pull_command(const arguments *args, felsic_error *error);

#endif
