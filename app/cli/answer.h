/* Generating one answer and showing it, for a single prompt and for a chat alike. */
#ifndef FELSIC_CLI_ANSWER_H
#define FELSIC_CLI_ANSWER_H

#include <signal.h>

#include "arguments.h"
#include "runner.h"

/* Takes over `prompt` as runner_start does. Streams the text, or prints JSON at the end. Leaves off
 * early once `*interrupted`, which may be NULL, is set. */
bool print_answer(runner *model, felsic_prompt *prompt, const arguments *args,
                  const volatile sig_atomic_t *interrupted, felsic_error *error);

#endif
