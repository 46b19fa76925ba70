#include "timings.h"

#include <stdio.h>

#include "console.h"

static const char *const STAGES[FELSIC_STAGE_COUNT] = {
    [FELSIC_VISION] = "vision", [FELSIC_PREFILL] = "prefill", [FELSIC_DECODE] = "decode"};
static const char *const OPERATIONS[FELSIC_OPERATION_COUNT] = {
    [FELSIC_MATMUL] = "matmul",       [FELSIC_QUANTIZE] = "norm, quantise",
    [FELSIC_ATTENTION] = "attention", [FELSIC_KV_WRITE] = "RoPE, KV write",
    [FELSIC_OTHER] = "other",
};

static void print_stage(const felsic_state *state, felsic_stage stage) {
    fprintf(stderr, "%-16s %9.3f s\n", STAGES[stage], state->seconds[stage]);
    for (int i = 0; i < FELSIC_OPERATION_COUNT; i++) {
        felsic_cost cost = state->costs[stage][i];
        fprintf(stderr, "  %-14s %9.3f s %5.1f%%", OPERATIONS[i], cost.seconds,
                100 * cost.seconds / state->seconds[stage]);
        if (cost.operations > 0)
            fprintf(stderr, " %7.0f GOP/s", per_second(cost.operations, cost.seconds) / 1e9);
        fputs("\n", stderr);
    }
}

void print_timings(const runner *model, const felsic_state *state) {
    progress_erase();
    fprintf(stderr,
            "%s kernels on %d threads; %d of %d prompt tokens reused; %d of %d drafts kept\n",
            model->info->cpu, model->info->threads, state->prompt_reused, state->prompt_tokens,
            state->drafts_kept, state->drafted);
    fprintf(stderr, "%-16s %9.3f s\n", "load", model->load_seconds);
    for (felsic_stage stage = 0; stage < FELSIC_STAGE_COUNT; stage++)
        if (state->seconds[stage] > 0) print_stage(state, stage);
}

void put_timings(json_object *timings, const felsic_state *state, double first_token_seconds) {
    put_number(timings, "vision_s", state->seconds[FELSIC_VISION]);
    put_number(timings, "prefill_s", state->seconds[FELSIC_PREFILL]);
    put_number(timings, "decode_s", state->seconds[FELSIC_DECODE]);
    put_number(timings, "first_token_s", first_token_seconds);
    put_number(
        timings, "prefill_tps",
        per_second(state->prompt_done - state->prompt_reused, state->seconds[FELSIC_PREFILL]));
    /* The first token comes out of the prefill. */
    put_number(timings, "decode_tps",
               per_second(state->token_count - 1, state->seconds[FELSIC_DECODE]));
}
