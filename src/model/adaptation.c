#include "model/adaptation.h"

#include <stdlib.h>

#include "model/block.h"

bool adaptation_allocate(adaptation *self, const stack_description *stack, int rows,
                         felsic_error *error) {
    int hidden = padded_width(max_int(stack->mlp_width, stack->experts.shared_width));
    *self = (adaptation){0};
    return tensor_allocate(&self->reduced, rows, MAX_FUSED * MAX_RANK, error) &&
           tensor_allocate(&self->sums, rows, 2 * hidden, error) &&
           (self->runs = allocate(rows, sizeof *self->runs, "the decoder", error));
}

void adaptation_free(adaptation *self) {
    tensor_free(&self->reduced);
    tensor_free(&self->sums);
    free(self->runs);
}

void adaptation_choose(adaptation *self, ragged_batch batch, bool outputs_only) {
    int end = 0;
    self->run_count = 0;
    for (const span *rows = batch.spans; rows < batch.spans + batch.span_count; rows++) {
        int present = outputs_only ? rows->outputs : rows->rows;
        int count = min_int(present, rows->position + rows->rows - rows->adapted_from);
        end += present;
        if (!rows->adapter || count <= 0) continue;
        adapted_rows *last = self->run_count > 0 ? &self->runs[self->run_count - 1] : NULL;
        if (last && last->adapter == rows->adapter && last->first + last->count == end - count)
            last->count += count;
        else
            self->runs[self->run_count++] = (adapted_rows){rows->adapter, end - count, count};
    }
}

static bool adapts(const adaptation *self, const linear_weights *weights) {
    for (int i = 0; self && i < self->run_count; i++)
        if (adapter_part(self->runs[i].adapter, weights)) return true;
    return false;
}

static void add_low_ranks(const adaptation *self, device *on, tensor input,
                          const norm_weights *norm, const linear_weights *weights, float scale,
                          tensor output) {
    for (const adapted_rows *run = self->runs; run < self->runs + self->run_count; run++) {
        const low_rank *part = adapter_part(run->adapter, weights);
        if (!part) continue;
        tensor reduced = tensor_reuse(self->reduced, run->count, part->expand.inputs);
        linear_in_steps(on, tensor_rows(input, run->first, run->count), norm, &part->reduce,
                        (epilogue){.scale = 1}, reduced);
        linear_in_steps(on, reduced, NULL, &part->expand,
                        (epilogue){.residual = true, .scale = scale},
                        tensor_rows(output, run->first, run->count));
    }
}

void adapted_linear(const adaptation *self, device *on, tensor input, const norm_weights *norm,
                    const linear_weights *weights, epilogue how, tensor output) {
    bool adapted = adapts(self, weights);
    if (!adapted || (how.activation == ACTIVATION_NONE && !how.gated)) {
        linear_in_steps(on, input, norm, weights, how, output);
        if (adapted) add_low_ranks(self, on, input, norm, weights, how.scale, output);
        return;
    }
    /* Activating afterwards gives the other rows the same bits, and the weights are read once. */
    tensor sums = tensor_reuse(self->sums, input.rows, weights->panel_count * PANEL);
    linear_in_steps(on, input, norm, weights, (epilogue){.scale = 1}, sums);
    add_low_ranks(self, on, input, norm, weights, 1, sums);
    ops_activate(on, sums, how, output);
}
