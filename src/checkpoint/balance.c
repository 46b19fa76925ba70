#include "checkpoint/balance.h"

#include <math.h>
#include <stdlib.h>

enum { GATE, UP, DOWN, MATRICES, MOST_SURVEYED_ROWS = 1 << 15 };
_Static_assert((int)MATRICES >= (int)MAX_FUSED, "a survey takes every part");

/* No unit counts as smaller than this share of the usual one, so a wrong guess costs little. */
#define LEAST_SHARE (1.0 / 16)

typedef struct {
    const kernel_table *kernels;
    const stored_matrix *matrices[MATRICES];
    bool by_column[MATRICES];
    size_t stride;
    float *squares; /* [MATRICES][stride]: of each row's weights, or each column's */
    float *rows;    /* [MATRICES][stride] */
} survey;

bool balance_applies(const fused_matrix *up, const fused_matrix *down) {
    return up->gated && !up->target->bias && is_rotated(down->target->format);
}

static void add_squares(float *restrict sums, const float *values, int count) {
    for (int i = 0; i < count; i++) sums[i] += values[i] * values[i];
}

static void survey_matrix(void *context, int which, int thread) {
    (void)thread;
    const survey *job = context;
    const stored_matrix *matrix = job->matrices[which];
    float *squares = job->squares + which * job->stride, *values = job->rows + which * job->stride;
    for (int row = 0; row < matrix->rows; row++) {
        stored_widen_row(job->kernels, matrix, row, values); /* packing reports bad values */
        if (job->by_column[which]) {
            add_squares(squares, values, matrix->width);
            continue;
        }
        float sums[BLOCK] = {0};
        for (int first = 0; first < matrix->width; first += BLOCK)
            add_squares(sums, values + first, BLOCK);
        for (int i = 0; i < BLOCK; i++) squares[row] += sums[i];
    }
}

static bool take_survey(survey *job, int count, thread_pool *pool, felsic_error *error) {
    job->squares =
        allocate(job->stride * 2 * MATRICES, sizeof(float), "packing the weights", error);
    if (!job->squares) return false;
    job->rows = job->squares + MATRICES * job->stride;
    pool_run(pool, count, survey_matrix, job);
    return true;
}

static double share(double square, double mean_square) {
    return isnormal(mean_square) ? fmax(sqrt(square / mean_square), LEAST_SHARE) : 1;
}

/* A unit is taken to be as large as its two rows' lengths multiplied. The error is least when it
 * and its column of `down` end up alike. */
float *balance_factors(const kernel_table *kernels, const fused_matrix *up,
                       const fused_matrix *down, thread_pool *pool, felsic_error *error) {
    int units = down->target->inputs;
    survey job = {.kernels = kernels,
                  .matrices = {&up->parts[0], &up->parts[1], &down->parts[0]},
                  .by_column = {[DOWN] = true},
                  .stride = padded_width(max_int(units, up->target->inputs))};
    if (!take_survey(&job, MATRICES, pool, error)) return NULL;

    float *gates = job.squares;
    const float *ups = gates + UP * job.stride, *downs = gates + DOWN * job.stride;
    double mean_unit = 0, mean_column = 0;
    for (int i = 0; i < units; i++) {
        mean_unit += (double)gates[i] * ups[i] / units;
        mean_column += (double)downs[i] / units;
    }
    float *factors = gates;
    for (int i = 0; i < units; i++)
        factors[i] =
            (float)sqrt(share((double)gates[i] * ups[i], mean_unit) / share(downs[i], mean_column));
    return factors;
}

/* An input is taken to be as large as its gain. A vocabulary's columns are not surveyed: most of
 * its rows are for tokens that hardly occur. */
bool balance_inputs(const kernel_table *kernels, const fused_matrix *matrix, thread_pool *pool,
                    float *factors, felsic_error *error) {
    int inputs = matrix->target->inputs;
    survey job = {
        .kernels = kernels, .by_column = {true, true, true}, .stride = padded_width(inputs)};
    for (int i = 0; i < matrix->part_count; i++) job.matrices[i] = &matrix->parts[i];
    bool surveyed = matrix->parts[0].rows <= MOST_SURVEYED_ROWS;
    if (!take_survey(&job, surveyed ? matrix->part_count : 0, pool, error)) return false;

    const float *gains = matrix->norm->weight;
    float *columns = job.squares;
    double mean_gain = 0, mean_column = 0;
    for (int i = 0; i < inputs; i++) {
        for (int part = 1; part < matrix->part_count; part++)
            columns[i] += job.squares[part * job.stride + i];
        mean_gain += (double)gains[i] * gains[i] / inputs;
        mean_column += (double)columns[i] / inputs;
    }
    for (int i = 0; i < inputs; i++)
        factors[i] = (float)sqrt(share(columns[i], mean_column) /
                                 share((double)gains[i] * gains[i], mean_gain));
    free(job.squares);
    return true;
}
