#include "model/vision.h"

#include <stdlib.h>

int vision_most_rows(const vision_description *description) {
    int patches = description->side * description->side + description->class_token;
    return description->tiling.scheme == TILING_WHOLE ? STEP_ROWS : min_int(patches, STEP_ROWS);
}

int vision_widest_input(const vision_description *description) {
    int connector = max_int(description->feature_width, description->qformer.mlp_width);
    return max_int(stack_widest_input(&description->tower),
                   max_int(connector, tower_patch_inputs(description)));
}

static const vision_description *described(const vision_encoder *self) {
    return &self->model->description.vision;
}

/* For tiles with that grid of patches, which yield that many rows. */
static bool take_memory(vision_encoder *self, int grid_rows, int grid_columns, int rows,
                        felsic_error *error) {
    const vision_description *vision = described(self);
    self->kept = allocate(rows, sizeof(int[3]), "the vision connector", error);
    if (!self->kept) return false;
    self->destinations = self->kept + rows;
    self->sources = self->destinations + rows;
    return tower_allocate(&self->tower, self->model, self->device, grid_rows, grid_columns,
                          error) &&
           (!has_qformers(vision) ||
            qformer_allocate(&self->qformer, self->model, self->device, error)) &&
           tensor_allocate(&self->features, rows, vision->feature_width, error) &&
           tensor_allocate(&self->hidden, rows, vision->projector_width, error) &&
           tensor_allocate(&self->projected, rows, self->model->description.decoder.width, error);
}

bool vision_allocate(vision_encoder *self, const checkpoint *model, device *on,
                     felsic_error *error) {
    const vision_description *vision = &model->description.vision;
    *self = (vision_encoder){.model = model, .device = on};
    return vision->tiling.scheme == TILING_WHOLE ||
           take_memory(self, vision->side, vision->side, tiling_tile_rows(&vision->tiling), error);
}

void vision_free(vision_encoder *self) {
    tower_free(&self->tower);
    qformer_free(&self->qformer);
    tensor_free(&self->features);
    tensor_free(&self->hidden);
    tensor_free(&self->projected);
    free(self->kept);
    self->kept = NULL;
}

/* Which of the tower's rows is one corner of the square behind a tile's row. */
static int source_row(const vision_description *vision, int index, int corner) {
    int merge = vision->merge, side = vision->tiling.tile_side;
    if (vision->tiling.scheme == TILING_WHOLE) return index * merge * merge + corner;
    int y = index / side * merge + corner / merge, x = index % side * merge + corner % merge;
    return y * vision->side + x + (vision->class_token && !vision->tiling.class_row);
}

/* Copies the residual into one feature layer's columns, a square of patches to each row. */
static void collect_features(const vision_encoder *self, int feature_layer, int count) {
    const vision_description *vision = described(self);
    int corners = vision->merge * vision->merge;
    for (int corner = 0; corner < corners; corner++) {
        for (int i = 0; i < count; i++)
            self->sources[i] = source_row(vision, self->kept[i], corner);
        int column = (feature_layer * corners + corner) * vision->tower.width;
        row_moves moves = {.from = self->sources, .count = count, .column = column, .scale = 1};
        ops_move_rows(self->device, self->tower.stack.residual, moves, self->features);
    }
}

/* Turns the features into one stream's columns of the image's rows. */
static void project(const vision_encoder *self, int stream, int count, tensor image_rows) {
    const vision_description *vision = described(self);
    const projector_weights *weights = &self->model->vision.projectors[stream];
    const norm_weights *norm = weights->norm.weight ? &weights->norm : NULL;
    tensor x = tensor_rows(self->features, 0, count);
    if (vision->projector_width > 0) {
        epilogue activate = {.activation = vision->projector_activation, .scale = 1};
        linear_in_steps(self->device, x, norm, &weights->hidden, activate, self->hidden);
        x = tensor_rows(self->hidden, 0, count);
    }
    linear_in_steps(self->device, x, NULL, &weights->output, (epilogue){.scale = 1},
                    self->projected);
    row_moves moves = {.to = self->destinations,
                       .count = count,
                       .column = stream * self->projected.width,
                       .scale = 1};
    ops_move_rows(self->device, self->projected, moves, image_rows);
}

int vision_tile_steps(const vision_encoder *self) {
    return described(self)->tower.layer_count + 1;
}

void vision_collect(const vision_encoder *self, int step, int count) {
    const vision_description *vision = described(self);
    tensor x = self->tower.stack.residual;
    if (vision->final_norm && step == vision_tile_steps(self) - 1)
        ops_normalize(self->device, x, &self->model->vision.norm, x);
    for (int i = 0; i < vision->feature_layer_count; i++)
        if (vision->feature_layers[i] == step) collect_features(self, i, count);
}

/* The newline is the decoder's input, or with Q-Formers what every stream adds. */
static void write_newlines(const vision_encoder *self, const tiling_plan *plan, tensor image_rows) {
    const vision_description *vision = described(self);
    tensor newline = tensor_rows(self->projected, 0, 1);
    ops_embed(self->device, &self->model->vision.newline, &(int32_t){0}, 1, newline);
    int first = has_qformers(vision), last = has_qformers(vision) ? vision->stream_count : 0;
    for (int row = 0; row < plan->row_count; row++) {
        if (!tiling_is_newline(&vision->tiling, plan, row)) continue;
        for (int part = first; part <= last; part++) {
            row_moves move = {.to = &row, .count = 1, .column = part * newline.width, .scale = 1};
            ops_move_rows(self->device, newline, move, image_rows);
        }
    }
}

bool vision_begin_image(vision_encoder *self, const tiling_plan *plan, tensor *image_rows,
                        felsic_error *error) {
    const vision_description *vision = described(self);
    if (vision->tiling.scheme == TILING_WHOLE) {
        vision_free(self);
        if (!take_memory(self, plan->grid_rows * vision->merge, plan->grid_columns * vision->merge,
                         plan->row_count, error))
            return false;
    }
    if (!tensor_allocate(image_rows, plan->row_count,
                         (1 + vision->stream_count) * self->projected.width, error)) {
        error_prefix(error, "an image's rows");
        return false;
    }
    if (vision->tiling.scheme == TILING_ANYRES) write_newlines(self, plan, *image_rows);
    return true;
}

void vision_encode_step(vision_encoder *self, const tiling_plan *plan, const uint8_t *tiles,
                        int tile, int step, tensor image_rows) {
    const vision_description *vision = described(self);
    int count = 0;
    for (int index = 0; index < self->features.rows; index++) {
        self->kept[count] = index;
        self->destinations[count] = tiling_row(&vision->tiling, plan, tile, index);
        count += self->destinations[count] >= 0;
    }
    if (count == 0) return;

    tower_step(&self->tower, tiles + tile * tiling_tile_bytes(&vision->tiling, plan), step);
    for (int i = 0; i < vision->stream_count; i++) {
        if (vision->stream_layers[i] != step) continue;
        if (has_qformers(vision)) {
            qformer_project(&self->qformer, i, self->tower.stack.residual, plan, tile, image_rows);
        } else {
            collect_features(self, 0, count);
            project(self, 1 + i, count, image_rows);
        }
    }
    if (has_qformers(vision)) return;
    vision_collect(self, step, count);
    if (step < vision_tile_steps(self) - 1) return;
    project(self, 0, count, image_rows);
    if (vision->tiling.scheme == TILING_WHOLE) vision_free(self);
}
