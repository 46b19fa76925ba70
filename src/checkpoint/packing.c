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
    float *rows; /* one for each thread */
    const float
        *balance; /* NULL, or the factors of its outputs if gated, and otherwise of its inputs */
    float *input_factors; /* NULL without a norm */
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
    float *balance = NULL;
    for (int i = 0; ok && i < plan->count; i++) {
        const fused_matrix *matrix = &plan->matrices[i];
        if (i + 1 < plan->count && balance_applies(matrix, matrix + 1))
            ok =
                (balance = balance_factors(plan->kernels, matrix, matrix + 1, pool, error)) != NULL;
        packing_job job = {.kernels = plan->kernels,
                           .matrix = matrix,
                           .balance = balance,
                           .non_finite_part = NO_PART};
        job.panels = packed + matrix->offset;
        if (ok && matrix->norm) {
            job.input_factors = (float *)(job.panels - fused_factor_bytes(matrix));
            ok = balance_inputs(plan->kernels, matrix, pool, job.input_factors, error);
        }
        ok = ok && pack_matrix(&job, pool, plan, options, error);
        if (!matrix->gated) {
            free(balance);
            balance = NULL;
        }
    }
    free(balance);
    pool_free(pool);
    return ok;
}
