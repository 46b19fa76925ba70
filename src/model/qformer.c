#include "model/qformer.h"

#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "the vision connector";

/* Some of a tile's windows, on their way through one stream's Q-Former. */
typedef struct {
    const qformer_state *state;
    const vision_description *vision;
    const qformer_weights *weights;
    const tiling_plan *plan;
    int stream, tile;
    int window_patches, window_queries;
    int windows[QFORMER_WINDOWS], count;
} pass;

static int square(int side) {
    return side * side;
}

static int windows_across(const vision_description *vision) {
    return vision->side / vision->qformer.window_side;
}

bool qformer_allocate(qformer_state *self, const checkpoint *model, device *on,
                      felsic_error *error) {
    const vision_description *vision = &model->description.vision;
    const qformer_description *shape = &vision->qformer;
    int width = vision->tower.width;
    *self = (qformer_state){
        .model = model,
        .device = on,
        .attention = {.format = vision->tower.attention.format,
                      .heads = shape->heads,
                      .kv_heads = shape->heads,
                      .head_size = width / shape->heads,
                      .cached_layers[REACH_FULL] = 1},
        .most_windows = min_int(QFORMER_WINDOWS, square(windows_across(vision))),
    };
    for (int i = 0; i < self->most_windows; i++)
        if (!kv_cache_reserve(&self->caches[i], &self->attention, 0, square(shape->window_side),
                              error))
            return false;
    int patches = self->most_windows * square(shape->window_side);
    int queries = self->most_windows * square(shape->query_side);
    return tensor_allocate(&self->patches, patches, width, error) &&
           tensor_allocate(&self->keys_values, patches, 2 * width, error) &&
           tensor_allocate(&self->qkv, patches, 3 * width, error) &&
           tensor_allocate(&self->queries, queries, width, error) &&
           tensor_allocate(&self->mixed, patches, width, error) &&
           tensor_allocate(&self->hidden, queries, shape->mlp_width, error) &&
           tensor_allocate(&self->projected, queries, model->description.decoder.width, error) &&
           (self->from = allocate(patches, sizeof *self->from, WHAT, error)) &&
           (self->to = allocate(queries, sizeof *self->to, WHAT, error)) &&
           (self->scales = allocate(queries, sizeof *self->scales, WHAT, error));
}

void qformer_free(qformer_state *self) {
    for (int i = 0; i < self->most_windows; i++) kv_cache_free(&self->caches[i]);
    tensor_free(&self->patches);
    tensor_free(&self->keys_values);
    tensor_free(&self->qkv);
    tensor_free(&self->queries);
    tensor_free(&self->mixed);
    tensor_free(&self->hidden);
    tensor_free(&self->projected);
    free(self->from);
    free(self->to);
    free(self->scales);
    *self = (qformer_state){0};
}

/* Where entry `index` of a window of `side` * `side` lies among the tile's, line by line. */
static int raster_index(const pass *p, int window, int side, int index) {
    int across = windows_across(p->vision);
    int y = window / across * side + index / side, x = window % across * side + index % side;
    return y * across * side + x;
}

/* Which of the image's rows a query becomes, or -1. */
static int destination(const pass *p, int window, int query) {
    return tiling_row(&p->vision->tiling, p->plan, p->tile,
                      raster_index(p, window, p->vision->qformer.query_side, query));
}

static bool is_dropped(const pass *p, int window) {
    for (int query = 0; query < p->window_queries; query++)
        if (destination(p, window, query) >= 0) return false;
    return true;
}

static tensor take_patches(const pass *p, tensor states) {
    const qformer_state *s = p->state;
    tensor patches = tensor_rows(s->patches, 0, p->count * p->window_patches);
    for (int i = 0; i < patches.rows; i++)
        s->from[i] = p->vision->class_token + raster_index(p, p->windows[i / p->window_patches],
                                                           p->vision->qformer.window_side,
                                                           i % p->window_patches);
    ops_move_rows(s->device, states,
                  (row_moves){.from = s->from, .count = patches.rows, .scale = 1}, patches);
    ops_normalize(s->device, patches, &p->weights->patch_norm, patches);
    return patches;
}

/* Each window's rows become the table's. */
static void repeat_table(const pass *p, const stored_matrix *table, tensor output) {
    for (int i = 0; i < output.rows; i++) p->state->from[i] = i % table->rows;
    ops_embed(p->state->device, table, p->state->from, 1, output);
}

typedef struct {
    int first, count;
} interval;

/* The patches that query `index` of a line starts from, along one axis: a corner of its block of
 * two, or all that it overlaps, as in adaptive average pooling. */
static interval find_pool(const pass *p, int index, bool vertical) {
    const qformer_description *shape = &p->vision->qformer;
    int corner = shape->stream_projectors[p->stream] - shape->averaging_count;
    if (corner >= 0) return (interval){2 * index + (vertical ? corner / 2 : corner % 2), 1};
    int first = index * shape->window_side / shape->query_side;
    return (interval){first,
                      divide_up((index + 1) * shape->window_side, shape->query_side) - first};
}

/* Adds to each query its share of the patch that far into its pool. False if no pool reaches. */
static bool add_pooled(const pass *p, int down, int across, tensor patches, tensor x) {
    const qformer_state *s = p->state;
    int side = p->vision->qformer.query_side;
    row_moves moves = {.from = s->from, .to = s->to, .scales = s->scales, .add = true};
    for (int i = 0; i < x.rows; i++) {
        interval lines = find_pool(p, i / side % side, true),
                 columns = find_pool(p, i % side, false);
        if (down >= lines.count || across >= columns.count) continue;
        s->from[moves.count] = i / p->window_queries * p->window_patches +
                               (lines.first + down) * p->vision->qformer.window_side +
                               columns.first + across;
        s->to[moves.count] = i;
        s->scales[moves.count++] = 1 / (float)(lines.count * columns.count);
    }
    ops_move_rows(s->device, patches, moves, x);
    return moves.count > 0;
}

static tensor start_queries(const pass *p, tensor patches) {
    tensor x = tensor_rows(p->state->queries, 0, p->count * p->window_queries);
    repeat_table(p, &p->weights->queries, x);
    for (int down = 0; add_pooled(p, down, 0, patches, x); down++)
        for (int across = 1; add_pooled(p, down, across, patches, x);) across++;
    ops_normalize(p->state->device, x, &p->weights->query_norm, x);
    return x;
}

static void add_positions(const pass *p, tensor patches) {
    tensor positions = tensor_rows(p->state->mixed, 0, patches.rows);
    repeat_table(p, &p->weights->positions, positions);
    ops_move_rows(p->state->device, positions,
                  (row_moves){.count = patches.rows, .scale = 1, .add = true}, patches);
}

static void multiply(const pass *p, tensor input, const linear_weights *weights, tensor output) {
    linear_in_steps(p->state->device, input, NULL, weights, (epilogue){.scale = 1}, output);
}

/* x = norm(x + input * weights) */
static void add_and_normalize(const pass *p, tensor input, const qformer_result *weights,
                              tensor x) {
    linear_in_steps(p->state->device, tensor_rows(input, 0, x.rows), NULL, &weights->output,
                    (epilogue){.residual = true, .scale = 1}, x);
    ops_normalize(p->state->device, x, &weights->norm, x);
}

/* From `qkv` into `mixed`. A window is a sequence of `rows`, whose last ones hold its queries. */
static void attend(const pass *p, int rows) {
    const qformer_state *s = p->state;
    span spans[QFORMER_WINDOWS];
    for (int i = 0; i < p->count; i++)
        spans[i] = (span){.cache = &s->caches[i], .rows = rows, .outputs = p->window_queries};
    attention_input input = {
        .shape = &s->attention,
        .layer = {.scale = 1 / sqrtf((float)s->attention.head_size)},
        .batch = {spans, p->count, p->count * rows},
        .qkv = s->qkv,
        .angles = s->qkv, /* never read, since nothing is rotated */
        .outputs_only = true,
    };
    ops_attention(s->device, &input, s->mixed);
}

static void attend_to_queries(const pass *p, const qformer_layer *layer, tensor x) {
    multiply(p, x, &layer->qkv, p->state->qkv);
    attend(p, p->window_queries);
    add_and_normalize(p, p->state->mixed, &layer->own, x);
}

static void attend_to_patches(const pass *p, const qformer_layer *layer, tensor patches, tensor x) {
    const qformer_state *s = p->state;
    multiply(p, patches, &layer->cross_key_value, s->keys_values);
    ops_move_rows(s->device, s->keys_values,
                  (row_moves){.count = patches.rows, .column = x.width, .scale = 1}, s->qkv);
    multiply(p, x, &layer->cross_query, s->mixed);
    for (int i = 0; i < x.rows; i++)
        s->to[i] = i + (i / p->window_queries + 1) * (p->window_patches - p->window_queries);
    ops_move_rows(s->device, s->mixed, (row_moves){.to = s->to, .count = x.rows, .scale = 1},
                  s->qkv);
    attend(p, p->window_patches);
    add_and_normalize(p, s->mixed, &layer->cross, x);
}

static void feed_forward(const pass *p, const qformer_layer *layer, tensor x) {
    epilogue activate = {.activation = p->vision->qformer.activation, .scale = 1};
    linear_in_steps(p->state->device, x, NULL, &layer->up, activate, p->state->hidden);
    add_and_normalize(p, p->state->hidden, &layer->down, x);
}

/* Gathers the queries that unpadding keeps, and leaves their rows of the image in `to`. */
static tensor gather_kept(const pass *p, tensor x) {
    const qformer_state *s = p->state;
    row_moves moves = {.from = s->from, .scale = 1};
    for (int i = 0; i < x.rows; i++) {
        int row = destination(p, p->windows[i / p->window_queries], i % p->window_queries);
        if (row < 0) continue;
        s->from[moves.count] = i;
        s->to[moves.count++] = row;
    }
    ops_move_rows(s->device, x, moves, s->mixed);
    return tensor_rows(s->mixed, 0, moves.count);
}

static void run_pass(const pass *p, tensor states, tensor image_rows) {
    const qformer_state *s = p->state;
    const qformer_description *shape = &p->vision->qformer;
    tensor patches = take_patches(p, states), x = start_queries(p, patches);
    add_positions(p, patches);
    for (int i = 0; i < shape->layer_count; i++) {
        const qformer_layer *layer = &p->weights->layers[i];
        attend_to_queries(p, layer, x);
        if (qformer_crosses(shape, i)) attend_to_patches(p, layer, patches, x);
        if (i == shape->layer_count - 1) x = gather_kept(p, x);
        feed_forward(p, layer, x);
    }
    multiply(p, x, &p->weights->output, s->projected);
    row_moves moves = {
        .to = s->to, .count = x.rows, .column = (1 + p->stream) * s->projected.width, .scale = 1};
    ops_move_rows(s->device, s->projected, moves, image_rows);
}

void qformer_project(const qformer_state *self, int stream, tensor states, const tiling_plan *plan,
                     int tile, tensor image_rows) {
    const vision_description *vision = &self->model->description.vision;
    pass p = {.state = self,
              .vision = vision,
              .weights = &self->model->vision.qformers[stream],
              .plan = plan,
              .stream = stream,
              .tile = tile,
              .window_patches = square(vision->qformer.window_side),
              .window_queries = square(vision->qformer.query_side)};
    for (int window = 0, end = square(windows_across(vision)); window < end;) {
        for (p.count = 0; window < end && p.count < self->most_windows; window++)
            if (!is_dropped(&p, window)) p.windows[p.count++] = window;
        if (p.count > 0) run_pass(&p, states, image_rows);
    }
}
