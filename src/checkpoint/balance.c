#include "checkpoint/balance.h"

#include <math.h>
#include <stdlib.h>

enum { GATE, UP, DOWN, MATRICES, MOST_SURVEYED_ROWS = 1 << 15 };
_Static_assert((int)MATRICES >= (int)MAX_FUSED, "a survey takes every part");

/* No unit counts as smaller than this share of the usual one, so a wrong guess costs little. */
#define LEAST_SHARE (1.0 / 16)

typedef struct {
    const stored_matrix *matrix;
    float *rows, *columns; /* NULL, or for the sum of the squares in each */
    float *values;         /* of one row */
} survey_part;

typedef struct {
    const kernel_table *kernels;
    survey_part parts[MATRICES];
} survey;

static void add_squares(float *restrict sums, const float *values, int count) {
    for (int i = 0; i < count; i++) sums[i] += values[i] * values[i];
}

static void survey_matrix(void *context, int which, int thread) {
    (void)thread;
    const survey *job = context;
    survey_part part = job->parts[which];
    int width = part.matrix->width;
    for (int row = 0; (part.rows || part.columns) && row < part.matrix->rows; row++) {
        stored_widen_row(job->kernels, part.matrix, row, part.values); /* packing reports a NaN */
        if (part.columns) add_squares(part.columns, part.values, width);
        if (!part.rows) continue;
        float sums[BLOCK] = {0};
        for (int first = 0; first < width; first += BLOCK)
            add_squares(sums, part.values + first, BLOCK);
        for (int i = 0; i < BLOCK; i++) part.rows[row] += sums[i];
    }
}

static double share(double square, double mean_square) {
    return isnormal(mean_square) ? fmax(sqrt(square / mean_square), LEAST_SHARE) : 1;
}

/* A unit is taken to be as large as its two rows' lengths multiplied. The error is least when it
 * and its column of `down` end up alike. */
static void balance_units(const survey *job, int units, float *factors) {
    const float *gates = job->parts[GATE].rows, *ups = job->parts[UP].rows,
                *downs = job->parts[DOWN].columns;
    double mean_unit = 0, mean_column = 0;
    for (int i = 0; i < units; i++) {
        mean_unit += (double)gates[i] * ups[i] / units;
        mean_column += (double)downs[i] / units;
    }
    for (int i = 0; i < units; i++)
        factors[i] =
            (float)sqrt(share((double)gates[i] * ups[i], mean_unit) / share(downs[i], mean_column));
}

/* An input is taken to be as large as its gain. */
static void balance_inputs(const survey *job, const fused_matrix *matrix, float *factors) {
    int inputs = matrix->target->inputs;
    const float *gains = matrix->norm->weight;
    float *columns = factors; /* zeros so far */
    double mean_gain = 0, mean_column = 0;
    for (int i = 0; i < inputs; i++) {
        for (int part = 0; part < matrix->part_count && job->parts[part].columns; part++)
            columns[i] += job->parts[part].columns[i];
        mean_gain += (double)gains[i] * gains[i] / inputs;
        mean_column += (double)columns[i] / inputs;
    }
    for (int i = 0; i < inputs; i++)
        factors[i] = (float)sqrt(share(columns[i], mean_column) /
                                 share((double)gains[i] * gains[i], mean_gain));
}

bool balance_matrix(const kernel_table *kernels, const fused_matrix *matrix, thread_pool *pool,
                    fused_factors factors, felsic_error *error) {
    if (!factors.units && !factors.inputs) return true;
    int rows = matrix->parts[0].rows, count = factors.units ? MATRICES : matrix->part_count;
    size_t stride = padded_width(max_int(factors.units ? rows : 0, matrix->target->inputs));
    float *memory = allocate(stride * 3 * MATRICES, sizeof(float), "packing the weights", error);
    if (!memory) return false;
    /* A vocabulary's columns are not surveyed: most of its rows are for tokens that hardly occur.
     */
    bool by_column = factors.inputs && rows <= MOST_SURVEYED_ROWS;
    survey job = {.kernels = kernels};
    for (int i = 0; i < count; i++) {
        bool is_down = factors.units && i == DOWN;
        float *own = memory + stride * 3 * i;
        job.parts[i] = (survey_part){.matrix = is_down ? matrix[1].parts : &matrix->parts[i],
                                     .rows = factors.units && !is_down ? own : NULL,
                                     .columns = by_column || is_down ? own + stride : NULL,
                                     .values = own + 2 * stride};
    }
    pool_run(pool, count, survey_matrix, &job);
    if (factors.units) balance_units(&job, rows, factors.units);
    if (factors.inputs) balance_inputs(&job, matrix, factors.inputs);
    free(memory);
    return true;
}
