/* A loaded model with its engine and one sequence: what run, score and bench work with. */
#ifndef FELSIC_CLI_RUNNER_H
#define FELSIC_CLI_RUNNER_H

#include "support.h"

typedef struct {
    felsic_model *model;
    const felsic_info *info;
    felsic_adapter *adapter; /* or NULL */
    felsic_engine *engine;
    felsic_sequence *sequence;
    felsic_prompt *prompt; /* what the sequence borrows */
    double load_seconds;   /* without any download */
} runner;

/* `model` and `adapter` are folders or ids; the latter may be NULL. Close it even on failure. */
bool runner_open(runner *self, const char *model, const char *adapter, felsic_options options,
                 felsic_error *error);
void runner_close(runner *self);

/* Takes over `prompt`, and adds the adapter. NULL, from a call that has already filled `error`,
 * gives false. */
bool runner_start(runner *self, felsic_prompt *prompt, const felsic_request *request,
                  felsic_error *error);
/* Takes one step and shows the progress of tiles and prefill. False when the sequence failed. */
bool runner_step(runner *self, felsic_state *state, felsic_error *error);

/* False, with the cause, for a sequence that failed. */
bool check_state(const felsic_state *state, felsic_error *error);
void show_reading(const felsic_state *state);

#endif
