/* The man page and the shell completions, printed from the tables of commands and options. */
#ifndef FELSIC_CLI_MANUAL_H
#define FELSIC_CLI_MANUAL_H

#include "arguments.h"

void print_man_page(const command *commands, size_t count);
/* False, having printed nothing, unless `shell` is bash, zsh or fish. */
bool print_completions(const char *shell, const command *commands, size_t count);

#endif
