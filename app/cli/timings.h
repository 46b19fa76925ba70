/* Where an answer's time went, for --timings and as JSON. */
#ifndef FELSIC_CLI_TIMINGS_H
#define FELSIC_CLI_TIMINGS_H

#include <json-c/json.h>

#include "runner.h"

/* A table on stderr of a sequence's time, by stage and operation. */
void print_timings(const runner *model, const felsic_state *state);
/* Adds the stages' seconds and rates to an object. */
void put_timings(json_object *timings, const felsic_state *state, double first_token_seconds);

#endif
