#include "model/decoder.h"

#include <stdlib.h>
#include <string.h>

enum { LOGIT_ROWS = 96 };

bool decoder_allocate(decoder *self, const checkpoint *model, device *on, felsic_error *error) {
    static const char what[] = "the decoder";
    const model_description *description = &model->description;
    int rows = model->options.batch_rows;
    *self = (decoder){.model = model};
    if (!stack_allocate(&self->stack, on, &description->decoder, rows, error)) return false;
    self->stack.adaptation = &self->adaptation;
    return adaptation_allocate(&self->adaptation, &description->decoder, rows, error) &&
           tensor_allocate(&self->outputs, rows, description->decoder.width, error) &&
           tensor_allocate(&self->logits, LOGIT_ROWS, description->vocab_size, error) &&
           tensor_allocate(&self->streams, rows,
                           description->vision.stream_count * description->decoder.width, error) &&
           (self->is_image = allocate(rows, sizeof(bool), what, error)) &&
           (self->row_numbers = allocate(rows, sizeof(int32_t), what, error)) &&
           (self->stream_sources = allocate(rows, sizeof(int), what, error)) &&
           (self->stream_targets = allocate(rows, sizeof(int), what, error));
}

void decoder_free(decoder *self) {
    stack_free(&self->stack);
    adaptation_free(&self->adaptation);
    tensor_free(&self->outputs);
    tensor_free(&self->logits);
    tensor_free(&self->streams);
    free(self->is_image);
    free(self->row_numbers);
    free(self->stream_sources);
    free(self->stream_targets);
}

void decoder_input_tokens(const decoder *self, int first, const int32_t *ids, int count) {
    memset(self->is_image + first, false, count);
    ops_embed(self->stack.device, &self->model->decoder.embeddings, ids,
              self->model->description.embedding_multiplier,
              tensor_rows(self->stack.residual, first, count));
}

void decoder_input_image(const decoder *self, int first, tensor image_rows) {
    int count = image_rows.rows, width = self->stack.residual.width;
    memset(self->is_image + first, true, count);
    row_moves input = {
        .count = count, .width = width, .scale = self->model->description.embedding_multiplier};
    ops_move_rows(self->stack.device, image_rows, input,
                  tensor_rows(self->stack.residual, first, count));
    if (self->streams.width == 0) return;
    row_moves streams = {
        .count = count, .from_column = width, .width = self->streams.width, .scale = 1};
    ops_move_rows(self->stack.device, image_rows, streams,
                  tensor_rows(self->streams, first, count));
}

/* Row i of `x` is the batch's row `numbers[i]`, or without those its row i. */
static void add_stream(const decoder *self, int stream, const int32_t *numbers, tensor x) {
    row_moves moves = {.from = self->stream_sources,
                       .to = self->stream_targets,
                       .from_column = stream * x.width,
                       .width = x.width,
                       .scale = 1,
                       .add = true};
    for (int i = 0; i < x.rows; i++) {
        int row = numbers ? numbers[i] : i;
        if (!self->is_image[row]) continue;
        self->stream_sources[moves.count] = row;
        self->stream_targets[moves.count++] = i;
    }
    ops_move_rows(self->stack.device, self->streams, moves, x);
}

static void add_streams(const decoder *self, int depth, const int32_t *numbers, tensor x) {
    const vision_description *vision = &self->model->description.vision;
    for (int i = 0; i < vision->stream_count; i++)
        if (vision->stream_depths[i] == depth) add_stream(self, i, numbers, x);
}

static void add_positions(const decoder *self, ragged_batch batch) {
    int count = 0;
    for (const span *rows = batch.spans; rows < batch.spans + batch.span_count; rows++)
        for (int row = 0; row < rows->rows; row++)
            self->row_numbers[count++] = rows->position + row;
    tensor positions = tensor_rows(self->stack.branch, 0, count);
    ops_embed(self->stack.device, &self->model->decoder.positions, self->row_numbers, 1, positions);
    ops_move_rows(self->stack.device, positions,
                  (row_moves){.count = count, .scale = 1, .add = true}, self->stack.residual);
}

static tensor gather_outputs(const decoder *self, ragged_batch batch) {
    int count = 0, end = 0;
    for (const span *rows = batch.spans; rows < batch.spans + batch.span_count; rows++) {
        end += rows->rows;
        for (int row = end - rows->outputs; row < end; row++) self->row_numbers[count++] = row;
    }
    adaptation_choose(self->stack.adaptation, batch, true);
    row_moves moves = {.from = self->row_numbers, .count = count, .scale = 1};
    ops_move_rows(self->stack.device, self->stack.residual, moves, self->outputs);
    return tensor_rows(self->outputs, 0, count);
}

static void project_logits(const decoder *self, tensor x, float *logits) {
    const decoder_weights *weights = &self->model->decoder;
    const model_description *model = &self->model->description;
    epilogue how = {.scale = 1 / model->logits_scaling};
    if (model->logits_cap > 0)
        how = (epilogue){.activation = ACTIVATION_TANH, .scale = model->logits_cap};
    for (int first = 0; first < x.rows; first += LOGIT_ROWS) {
        int count = min_int(LOGIT_ROWS, x.rows - first);
        tensor block = tensor_rows(self->logits, 0, count);
        ops_linear(self->stack.device, tensor_rows(x, first, count), &weights->norm, &weights->head,
                   how, block);
        ops_read(self->stack.device, block, logits + (size_t)first * block.width);
    }
}

void decoder_forward(const decoder *self, ragged_batch batch, float *logits) {
    const stack_state *stack = &self->stack;
    const attention_shape *shape = &stack->description->attention;
    tensor x = tensor_rows(stack->residual, 0, batch.rows);

    if (self->model->description.learned_positions) add_positions(self, batch);
    add_streams(self, 0, NULL, x);
    adaptation_choose(stack->adaptation, batch, false);
    ops_rope_angles(stack->device, &shape->rope, batch, stack->angles);
    for (int layer = 0; layer < stack->description->layer_count; layer++) {
        const block_weights *weights = &self->model->decoder.blocks[layer];
        /* Past the last layer's keys and values, only rows that need logits matter. */
        bool last = layer == stack->description->layer_count - 1;
        block_attend(stack, weights, layer, batch, last);
        if (last) x = gather_outputs(self, batch);
        block_update(stack, weights, layer, x);
        add_streams(self, layer + 1, last ? self->row_numbers : NULL, x);
    }
    project_logits(self, x, logits);
}
