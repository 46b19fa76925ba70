#include "checkpoint/low_rank.h"

#include <stdlib.h>

typedef struct {
    const kernel_table *kernels;
    const fused_matrix *matrix;
    const lora_pair *pairs;
    const float *balance;
    int first_ranks[MAX_FUSED], rank;
    const char *non_finite;
} fusion;

/* A gate and its up projection that are one tensor have one A. */
static void stack_ranks(fusion *job) {
    for (int i = 0; i < job->matrix->part_count; i++) {
        bool shared = i > 0 && job->matrix->names[i] == job->matrix->names[i - 1];
        job->first_ranks[i] = shared ? job->first_ranks[i - 1] : job->rank;
        job->rank = job->first_ranks[i] + job->pairs[i].a.rows;
    }
}

static void fill_reduce(fusion *job, float *values) {
    size_t inputs = job->matrix->target->inputs;
    for (int part = 0; part < job->matrix->part_count; part++) {
        const lora_pair *pair = &job->pairs[part];
        for (int row = 0; row < pair->a.rows; row++) {
            float *weights = values + (job->first_ranks[part] + row) * inputs;
            if (!stored_widen_row(job->kernels, &pair->a, row, weights))
                job->non_finite = pair->name;
            for (size_t i = 0; job->balance && !job->matrix->gated && i < inputs; i++)
                weights[i] *= job->balance[i];
        }
    }
}

/* A column has zeros for the other parts' ranks. */
static void fill_expand(fusion *job, int columns, float *values) {
    for (int column = 0, part, row; column < columns; column++, values += job->rank) {
        if (!fused_source(job->matrix, column, &part, &row) || !job->pairs[part].a.rows) continue;
        const lora_pair *pair = &job->pairs[part];
        float *weights = values + job->first_ranks[part], scale = pair->scale;
        if (!stored_widen_row(job->kernels, &pair->b, row, weights)) job->non_finite = pair->name;
        if (job->balance && job->matrix->gated && part == 1) scale /= job->balance[row];
        for (int i = 0; i < pair->b.width; i++) weights[i] *= scale;
    }
}

static fused_matrix plan_matrix(packing_plan *plan, linear_weights *target, weight_format format,
                                stored_matrix values) {
    fused_matrix matrix = {.target = target,
                           .parts = {values},
                           .names = {"lora_B times its scale"},
                           .part_count = 1,
                           .offset = plan->bytes};
    *target = (linear_weights){
        .format = format, .inputs = values.width, .panel_count = fused_panel_count(&matrix)};
    plan->bytes += target->panel_count * panel_bytes(format, target->inputs);
    return matrix;
}

static bool pack_both(low_rank *self, const checkpoint *model, stored_matrix reduce,
                      stored_matrix expand, felsic_error *error) {
    static const char what[] = "the adapter";
    weight_format format = model->options.precision == FELSIC_F32 ? WEIGHTS_F32 : WEIGHTS_Q16;
    fused_matrix both[2];
    packing_plan plan = {&(tensor_files){0}, &model->kernels, both, .count = 2};
    both[0] = plan_matrix(&plan, &self->reduce, format, reduce);
    both[1] = plan_matrix(&plan, &self->expand, format, expand);
    if (!memory_check(plan.bytes, what, error) ||
        !region_allocate(&self->packed, plan.bytes, what, error))
        return false;
    self->reduce.panels = self->packed.data;
    self->expand.panels = self->packed.data + both[1].offset;
    return pack_matrices(&plan, &(felsic_options){.threads = 1}, self->packed.data, error);
}

bool low_rank_pack(low_rank *self, const checkpoint *model, const fused_matrix *matrix,
                   const lora_pair pairs[MAX_FUSED], const float *balance, felsic_error *error) {
    fusion job = {.kernels = &model->kernels, .matrix = matrix, .pairs = pairs, .balance = balance};
    stack_ranks(&job);
    if (job.rank == 0) return true;
    int inputs = matrix->target->inputs, columns = matrix->target->panel_count * PANEL;
    float *reduce =
        allocate((size_t)job.rank * (inputs + columns), sizeof(float), "packing", error);
    if (!reduce) return false;
    float *expand = reduce + (size_t)job.rank * inputs;
    fill_reduce(&job, reduce);
    fill_expand(&job, columns, expand);
    bool packed =
        job.non_finite
            ? refuse_non_finite(job.non_finite, error)
            : pack_both(self, model,
                        (stored_matrix){(char *)reduce, ELEMENT_F32, job.rank, inputs, 0},
                        (stored_matrix){(char *)expand, ELEMENT_F32, columns, job.rank, 0}, error);
    free(reduce);
    return packed;
}
