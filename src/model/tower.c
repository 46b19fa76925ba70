#include "model/tower.h"

#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "the vision tower";

int tower_patch_inputs(const vision_description *description) {
    return 3 * description->frames * description->patch_size * description->patch_size;
}

/* A whole image's patches come a square of merge * merge at a time. */
static void place_patches(const vision_tower *self, int merge) {
    int across = self->grid_columns / merge;
    for (int i = 0; i < self->patches.rows; i++) {
        int square = i / (merge * merge), corner = i % (merge * merge);
        self->places[i] = (rope_place){
            {square / across * merge + corner / merge, square % across * merge + corner % merge}};
    }
}

bool tower_allocate(vision_tower *self, const checkpoint *model, device *on, int grid_rows,
                    int grid_columns, felsic_error *error) {
    const vision_description *vision = &model->description.vision;
    int patches = grid_rows * grid_columns, rows = patches + vision->class_token;
    size_t row_floats =
        (size_t)6 * vision->tower.width + vision->tower.mlp_width + tower_patch_inputs(vision);
    *self = (vision_tower){.model = model, .grid_rows = grid_rows, .grid_columns = grid_columns};
    if (!memory_check(rows * row_floats * sizeof(float), WHAT, error) ||
        !stack_allocate(&self->stack, on, &vision->tower, rows, error) ||
        !kv_cache_reserve(&self->cache, &vision->tower.attention, 0, rows, error) ||
        !tensor_allocate(&self->patches, patches, tower_patch_inputs(vision), error) ||
        !(self->table_rows = allocate(rows, sizeof *self->table_rows, WHAT, error)))
        return false;
    if (vision->tiling.scheme != TILING_WHOLE) return true;
    self->places = allocate(rows, sizeof *self->places, WHAT, error);
    self->table_weights = allocate(rows, sizeof *self->table_weights, WHAT, error);
    if (!self->places || !self->table_weights) return false;
    place_patches(self, vision->merge);
    return true;
}

void tower_free(vision_tower *self) {
    stack_free(&self->stack);
    kv_cache_free(&self->cache);
    tensor_free(&self->patches);
    free(self->places);
    free(self->table_rows);
    free(self->table_weights);
    *self = (vision_tower){0};
}

typedef struct {
    int index;
    float weight;
} tap;

/* The nearer or the `further` of the two entries, out of `side`, between which `index` out of
 * `count` falls when the ends of both are aligned. */
static tap find_tap(int index, int count, int side, bool further) {
    float at = (float)index * (float)(side - 1) / (float)max_int(count - 1, 1),
          part = at - floorf(at);
    return (tap){min_int((int)at + further, side - 1), further ? part : 1 - part};
}

/* Stretches the square table of positions over the grid. */
static void interpolate_positions(const vision_tower *self) {
    const stack_state *stack = &self->stack;
    int side = self->model->description.vision.side;
    for (int corner = 0; corner < 4; corner++) {
        for (int i = 0; i < self->patches.rows; i++) {
            tap y = find_tap(self->places[i].axes[0], self->grid_rows, side, corner / 2);
            tap x = find_tap(self->places[i].axes[1], self->grid_columns, side, corner % 2);
            self->table_rows[i] = y.index * side + x.index;
            self->table_weights[i] = y.weight * x.weight;
        }
        row_moves moves = {
            .count = self->patches.rows, .scales = self->table_weights, .add = corner > 0};
        ops_embed(stack->device, &self->model->vision.positions, self->table_rows, 1, stack->mixed);
        ops_move_rows(stack->device, stack->mixed, moves, stack->residual);
    }
}

static void look_up_positions(const vision_tower *self) {
    const stack_state *stack = &self->stack;
    const vision_weights *weights = &self->model->vision;
    for (int i = 0; i < stack->residual.rows; i++) self->table_rows[i] = i;
    ops_embed(stack->device, &weights->positions, self->table_rows, 1, stack->residual);
    if (!self->model->description.vision.class_token) return;
    ops_embed(stack->device, &weights->class_token, self->table_rows, 1,
              tensor_rows(stack->mixed, 0, 1));
    ops_move_rows(stack->device, stack->mixed, (row_moves){.count = 1, .scale = 1, .add = true},
                  stack->residual);
}

static void embed_patches(const vision_tower *self, const uint8_t *tile) {
    const vision_description *vision = &self->model->description.vision;
    const vision_weights *weights = &self->model->vision;
    device *on = self->stack.device;
    tensor x = self->stack.residual;
    patch_shape shape = {vision->tiling.tile_size, vision->patch_size, vision->frames};
    ops_patches(on, tile, shape, vision->levels, self->patches);
    if (self->places)
        interpolate_positions(self);
    else
        look_up_positions(self);
    linear_in_steps(on, self->patches, NULL, &weights->patches,
                    (epilogue){.residual = true, .scale = 1},
                    tensor_rows(x, vision->class_token, self->patches.rows));
    if (vision->first_norm) ops_normalize(on, x, &weights->first_norm, x);
}

void tower_step(const vision_tower *self, const uint8_t *tile, int step) {
    const vision_description *vision = &self->model->description.vision;
    const vision_weights *weights = &self->model->vision;
    const stack_state *stack = &self->stack;
    tensor x = stack->residual;
    span whole_tile = {.cache = &self->cache, .rows = x.rows, .places = self->places};
    ragged_batch batch = {&whole_tile, 1, x.rows};

    if (step == 0) {
        embed_patches(self, tile);
        ops_rope_angles(stack->device, &vision->tower.attention.rope, batch, stack->angles);
    } else {
        block_attend(stack, &weights->blocks[step - 1], step - 1, batch, false);
        block_update(stack, &weights->blocks[step - 1], step - 1, x);
    }
}
