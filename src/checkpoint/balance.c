#include "checkpoint/balance.h"

#include <math.h>
#include <stdlib.h>

enum { GATE, UP, DOWN, MATRICES };

/* No unit counts as smaller than this share of the usual one, so a wrong guess costs little. */
#define LEAST_SHARE (1.0 / 16)

typedef struct {
    const kernel_table *kernels;
    const stored_matrix *matrices[MATRICES];
    size_t stride;
    float *squares; /* [MATRICES][stride]: of each unit's weights */
    float *rows;    /* [MATRICES][stride] */
} survey;

bool balance_applies(const fused_matrix *up, const fused_matrix *down) {
    weight_format format = down->target->format;
    return up->gated && !up->target->bias &&
           (format == WEIGHTS_Q8 || format == WEIGHTS_Q6 || format == WEIGHTS_Q4);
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
        if (which == DOWN) {
            add_squares(squares, values, matrix->width);
            continue;
        }
        float sums[BLOCK] = {0};
        for (int first = 0; first < matrix->width; first += BLOCK)
            add_squares(sums, values + first, BLOCK);
        for (int i = 0; i < BLOCK; i++) squares[row] += sums[i];
    }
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
                  .stride = padded_width(max_int(units, up->target->inputs))};
    job.squares = allocate(job.stride * 2 * MATRICES, sizeof(float), "packing the weights", error);
    if (!job.squares) return NULL;
    job.rows = job.squares + MATRICES * job.stride;
    pool_run(pool, MATRICES, survey_matrix, &job);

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
