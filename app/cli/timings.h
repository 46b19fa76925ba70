/* --timings */
#ifndef FELSIC_CLI_TIMINGS_H
#define FELSIC_CLI_TIMINGS_H

#include "runner.h"

/* A table on stderr of a sequence's time, by stage and operation. */
void print_timings(const runner *model, const felsic_state *state);

#endif
