/* Operations that treat each row alone. */
#include <string.h>

#include "ops/device.h"

typedef struct {
    device *device;
    const stored_matrix *table;
    const int32_t *ids;
    float scale;
    tensor output;
} embed_job;

static void embed_row(void *context, int row, int thread) {
    (void)thread;
    const embed_job *job = context;
    float *output = tensor_row(job->output, row);
    const stored_matrix *table = job->table;
    job->device->kernels.widen(table->type, stored_row(table, job->ids[row]), table->width, output);
    for (int i = 0; i < table->width; i++) output[i] *= job->scale;
}

void ops_embed(device *self, const stored_matrix *table, const int32_t *ids, float scale,
               tensor output) {
    device_each_row(self, output.rows, embed_row, &(embed_job){self, table, ids, scale, output});
}

typedef struct {
    tensor input, output;
    row_moves moves;
} move_job;

static void move_row(void *context, int i, int thread) {
    (void)thread;
    const move_job *job = context;
    row_moves moves = job->moves;
    const float *input = tensor_row(job->input, moves.from ? moves.from[i] : i) + moves.from_column;
    float *output = tensor_row(job->output, moves.to ? moves.to[i] : i) + moves.column;
    float scale = moves.scales ? moves.scales[i] : moves.scale;
    int width = moves.width ? moves.width : job->input.width;
    for (int column = 0; column < width; column++)
        output[column] = moves.add ? output[column] + scale * input[column] : scale * input[column];
}

void ops_move_rows(device *self, tensor input, row_moves moves, tensor output) {
    device_each_row(self, moves.count, move_row, &(move_job){input, output, moves});
}

typedef struct {
    const uint8_t *tiles;
    patch_shape shape;
    const float (*levels)[256];
    tensor output;
} patch_job;

static void cut_patch(void *context, int patch, int thread) {
    (void)thread;
    const patch_job *job = context;
    size_t size = job->shape.patch_size, side = job->shape.tile_size / size,
           line = (size_t)job->shape.tile_size * 3;
    size_t top = patch / (side * side) * job->shape.tile_size + patch / side % side * size;
    const uint8_t *corner = job->tiles + top * line + patch % side * size * 3;
    float *output = tensor_row(job->output, patch);
    for (size_t channel = 0; channel < 3; channel++)
        for (int frame = 0; frame < job->shape.frames; frame++)
            for (size_t y = 0; y < size; y++)
                for (size_t x = 0; x < size; x++)
                    *output++ = job->levels[channel][corner[y * line + x * 3 + channel]];
}

void ops_patches(device *self, const uint8_t *tiles, patch_shape shape, const float levels[3][256],
                 tensor output) {
    patch_job job = {tiles, shape, levels, output};
    device_each_row(self, output.rows, cut_patch, &job);
}

typedef struct {
    tensor input;
    float *output;
} read_job;

static void read_row(void *context, int row, int thread) {
    (void)thread;
    const read_job *job = context;
    size_t width = job->input.width;
    memcpy(job->output + row * width, tensor_row(job->input, row), width * sizeof(float));
}

void ops_read(device *self, tensor input, float *output) {
    device_each_row(self, input.rows, read_row, &(read_job){input, output});
}

typedef struct {
    device *device;
    tensor input, output;
    const norm_weights *norm;
} norm_job;

static void normalize_row(void *context, int row, int thread) {
    (void)thread;
    const norm_job *job = context;
    job->device->kernels.normalize(job->norm, tensor_row(job->input, row), job->input.width,
                                   tensor_row(job->output, row));
}

void ops_normalize(device *self, tensor input, const norm_weights *norm, tensor output) {
    device_each_row(self, input.rows, normalize_row, &(norm_job){self, input, output, norm});
}

typedef struct {
    device *device;
    tensor sums, output;
    epilogue how;
} activation_job;

static void activate_row(void *context, int row, int thread) {
    (void)thread;
    const activation_job *job = context;
    job->device->kernels.finish(&job->how, tensor_row(job->sums, row), NULL,
                                job->sums.width / PANEL, tensor_row(job->output, row),
                                job->how.gated ? PANEL / 2 : PANEL);
}

void ops_activate(device *self, tensor sums, epilogue how, tensor output) {
    device_each_row(self, sums.rows, activate_row, &(activation_job){self, sums, output, how});
}
