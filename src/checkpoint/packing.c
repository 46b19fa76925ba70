#include "checkpoint/packing.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "checkpoint/balance.h"

/* Source pages leave resident memory after each step, so the checkpoint is never held whole. */
enum { STEP_BYTES = 32 << 20, NO_PART = -1 };

int fused_panel_count(const fused_matrix *matrix) {
    if (matrix->gated) return 2 * divide_up(matrix->parts[0].rows, PANEL);
    int rows = 0;
    for (int i = 0; i < matrix->part_count; i++) rows += matrix->parts[i].rows;
    return divide_up(rows, PANEL);
}

bool fused_source(const fused_matrix *matrix, int column, int *part, int *row) {
    enum { HALF = PANEL / 2 };
    if (matrix->gated) {
        *part = column / HALF % 2;
        *row = column / PANEL * HALF + column % HALF;
        return *row < matrix->parts[*part].rows;
    }
    for (*part = 0, *row = column; *part < matrix->part_count; ++*part) {
        if (*row < matrix->parts[*part].rows) return true;
        *row -= matrix->parts[*part].rows;
    }
    return false;
}

static size_t unit_factor_count(const fused_matrix *matrix) {
    return matrix->balanced ? padded_width(matrix->parts[0].rows) : 0;
}

size_t fused_factor_bytes(const fused_matrix *matrix) {
    size_t inputs = matrix->norm ? padded_width(matrix->target->inputs) : 0;
    return (unit_factor_count(matrix) + inputs) * sizeof(float);
}

fused_factors fused_factors_in(char *packed, const fused_matrix *matrix) {
    float *first = (float *)(packed + matrix->offset - fused_factor_bytes(matrix));
    return (fused_factors){matrix->balanced ? first : NULL,
                           matrix->norm ? first + unit_factor_count(matrix) : NULL};
}

bool refuse_non_finite(const char *name, felsic_error *error) {
    return failure(error, FELSIC_NOT_FINITE,
                   "tensor %s holds a NaN or an infinity, which would give non-finite logits",
                   name);
}

typedef struct {
    const kernel_table *kernels;
    const fused_matrix *matrix;
    char *panels;
    int first_panel;
    float *rows;                /* one for each thread */
    const float *balance;       /* NULL, or of the hidden units that it makes or reads */
    const float *input_factors; /* NULL without a norm */
    atomic_int non_finite_part;
} packing_job;

static void apply_balance(const packing_job *job, int part, int row, float *restrict values) {
    int width = job->matrix->target->inputs;
    if (!job->matrix->gated) {
        for (int i = 0; i < width; i++) values[i] *= job->balance[i];
    } else if (part == 1) {
        float inverse = 1 / job->balance[row];
        for (int i = 0; i < width; i++) values[i] *= inverse;
    }
}

static void pack_panel(void *context, int task, int thread) {
    packing_job *job = context;
    const linear_weights *target = job->matrix->target;
    int panel = job->first_panel + task;
    char *packed = job->panels + panel * panel_bytes(target->format, target->inputs);
    float *values = job->rows + (size_t)thread * padded_width(target->inputs);
    for (int column = 0; column < PANEL; column++) {
        int part, row;
        if (!fused_source(job->matrix, panel * PANEL + column, &part, &row)) continue;
        const stored_matrix *source = &job->matrix->parts[part];
        if (!stored_widen_row(job->kernels, source, row, values))
            atomic_store(&job->non_finite_part, part);
        if (job->balance) apply_balance(job, part, row, values);
        for (int i = 0; job->input_factors && i < target->inputs; i++)
            values[i] /= job->input_factors[i];
        job->kernels->matmul[target->format].pack(values, target->inputs, packed, column);
    }
}

static bool pack_matrix(packing_job *job, thread_pool *pool, const packing_plan *plan,
                        const felsic_options *options, felsic_error *error) {
    const linear_weights *target = job->matrix->target;
    size_t width = padded_width(target->inputs),
           bytes = panel_bytes(target->format, target->inputs);
    job->rows = allocate(width * pool_threads(pool), sizeof(float), "packing the weights", error);
    if (!job->rows) return false;
    int step = max_int(pool_threads(pool), (int)(STEP_BYTES / bytes));
    while (job->first_panel < target->panel_count) {
        int count = min_int(step, target->panel_count - job->first_panel);
        pool_run(pool, count, pack_panel, job);
        job->first_panel += count;
        for (int i = 0; i < job->matrix->part_count; i++)
            tensor_files_evict_matrix(plan->files, &job->matrix->parts[i]);
        if (options->on_packing)
            options->on_packing(options->user, job->matrix->offset + job->first_panel * bytes,
                                plan->bytes);
    }
    free(job->rows);
    int part = atomic_load(&job->non_finite_part);
    return part == NO_PART || refuse_non_finite(job->matrix->names[part], error);
}

bool pack_matrices(const packing_plan *plan, const felsic_options *options, char *packed,
                   felsic_error *error) {
    thread_pool *pool = pool_create(options->threads, error);
    bool ok = pool != NULL;
    const float *made = NULL; /* the factors of the units that the last matrix made */
    for (int i = 0; ok && i < plan->count; i++) {
        const fused_matrix *matrix = &plan->matrices[i];
        fused_factors factors = fused_factors_in(packed, matrix);
        packing_job job = {.kernels = plan->kernels,
                           .matrix = matrix,
                           .panels = packed + matrix->offset,
                           .balance = made ? made : factors.units,
                           .input_factors = factors.inputs,
                           .non_finite_part = NO_PART};
        ok = balance_matrix(plan->kernels, matrix, pool, factors, error) &&
             pack_matrix(&job, pool, plan, options, error);
        made = factors.units;
    }
    pool_free(pool);
    return ok;
}
