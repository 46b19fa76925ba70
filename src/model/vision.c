#include "model/vision.h"

#include <stdlib.h>

static const char WHAT[] = "the vision tower";

static int patch_inputs(const vision_description *description) {
    return 3 * description->patch_size * description->patch_size;
}

int vision_most_rows(const vision_description *description) {
    return description->side * description->side;
}

int vision_widest_input(const vision_description *description) {
    return max_int(stack_widest_input(&description->tower),
                   max_int(description->feature_width, patch_inputs(description)));
}

bool vision_allocate(vision_encoder *self, const checkpoint *model, device *on,
                     felsic_error *error) {
    const vision_description *vision = &model->description.vision;
    int patches = vision_most_rows(vision),
        rows = vision->tiling.tile_side * vision->tiling.tile_side;
    int width = model->description.decoder.width;
    *self = (vision_encoder){.model = model};
    self->patch_numbers = allocate(patches, sizeof(int32_t), WHAT, error);
    self->kept = allocate(rows, sizeof(int[3]), WHAT, error);
    if (!self->patch_numbers || !self->kept) return false;
    self->destinations = self->kept + rows;
    self->sources = self->destinations + rows;
    for (int i = 0; i < patches; i++) self->patch_numbers[i] = i;
    return stack_allocate(&self->stack, on, &vision->tower, patches, error) &&
           kv_cache_reserve(&self->cache, &vision->tower.attention, 0, patches, error) &&
           tensor_allocate(&self->patches, patches, patch_inputs(vision), error) &&
           tensor_allocate(&self->features, rows, vision->feature_width, error) &&
           tensor_allocate(&self->projected[0], rows, width, error) &&
           tensor_allocate(&self->projected[1], rows, width, error);
}

void vision_free(vision_encoder *self) {
    stack_free(&self->stack);
    kv_cache_free(&self->cache);
    tensor_free(&self->patches);
    tensor_free(&self->features);
    tensor_free(&self->projected[0]);
    tensor_free(&self->projected[1]);
    free(self->patch_numbers);
    free(self->kept);
}

/* Copies the residual into one feature layer's columns, a square of patches to each row. */
static void collect_features(const vision_encoder *self, int feature_layer, int count) {
    const vision_description *vision = &self->model->description.vision;
    int merge = vision->merge, side = vision->tiling.tile_side;
    for (int corner = 0; corner < merge * merge; corner++) {
        for (int i = 0; i < count; i++) {
            int y = self->kept[i] / side * merge + corner / merge;
            int x = self->kept[i] % side * merge + corner % merge;
            self->sources[i] = y * vision->side + x;
        }
        int column = (feature_layer * merge * merge + corner) * vision->tower.width;
        row_moves moves = {.from = self->sources, .count = count, .column = column, .scale = 1};
        ops_move_rows(self->stack.device, self->stack.residual, moves, self->features);
    }
}

int vision_tile_steps(const vision_encoder *self) {
    return self->model->description.vision.tower.layer_count + 1;
}

static void embed_patches(const vision_encoder *self, const uint8_t *tile) {
    const vision_description *vision = &self->model->description.vision;
    const vision_weights *weights = &self->model->vision;
    device *on = self->stack.device;
    ops_patches(on, tile, vision->tiling.tile_size, vision->patch_size, vision->levels,
                self->patches);
    ops_embed(on, &weights->positions, self->patch_numbers, 1, self->stack.residual);
    ops_linear(on, self->patches, NULL, &weights->patches, (epilogue){.residual = true, .scale = 1},
               self->stack.residual);
}

void vision_tower_step(const vision_encoder *self, const uint8_t *tile, int step, int count) {
    const vision_description *vision = &self->model->description.vision;
    const vision_weights *weights = &self->model->vision;
    tensor x = self->stack.residual;
    span whole_tile = {.cache = &self->cache, .rows = x.rows};
    ragged_batch batch = {&whole_tile, 1, x.rows};

    if (step == 0) {
        embed_patches(self, tile);
    } else {
        block_attend(&self->stack, &weights->blocks[step - 1], step - 1, batch, false);
        block_update(&self->stack, &weights->blocks[step - 1], step - 1, x);
    }
    if (vision->final_norm && step == vision_tile_steps(self) - 1)
        ops_normalize(self->stack.device, x, &weights->norm, x);
    for (int i = 0; i < vision->feature_layer_count; i++)
        if (vision->feature_layers[i] == step) collect_features(self, i, count);
}

bool vision_begin_image(const vision_encoder *self, const tiling_plan *plan, tensor *image_rows,
                        felsic_error *error) {
    const stored_matrix *newline = &self->model->vision.newline;
    if (!tensor_allocate(image_rows, plan->row_count, self->projected[0].width, error))
        return false;
    /* Tiles overwrite all but the newline rows. */
    for (int row = 0; newline->data && row < plan->row_count; row++)
        ops_embed(self->stack.device, newline, &(int32_t){0}, 1, tensor_rows(*image_rows, row, 1));
    return true;
}

void vision_encode_step(const vision_encoder *self, const tiling_plan *plan, const uint8_t *tiles,
                        int tile, int step, tensor image_rows) {
    const vision_description *vision = &self->model->description.vision;
    int count = 0;
    for (int index = 0; index < self->features.rows; index++) {
        self->kept[count] = index;
        self->destinations[count] = tiling_row(&vision->tiling, plan, tile, index);
        count += self->destinations[count] >= 0;
    }
    if (count == 0) return;

    size_t tile_bytes = (size_t)3 * vision->tiling.tile_size * vision->tiling.tile_size;
    vision_tower_step(self, tiles + tile * tile_bytes, step, count);
    if (step < vision_tile_steps(self) - 1) return;

    tensor x = tensor_rows(self->features, 0, count);
    for (int i = 0; i < 1 + vision->two_layer_projector; i++) {
        epilogue how = {.activation = i == 0 ? vision->projector_activation : ACTIVATION_NONE,
                        .scale = 1};
        ops_linear(self->stack.device, x, NULL, &self->model->vision.projector[i], how,
                   self->projected[i]);
        x = tensor_rows(self->projected[i], 0, count);
    }
    row_moves moves = {.to = self->destinations, .count = count, .scale = 1};
    ops_move_rows(self->stack.device, x, moves, image_rows);
}
