/* Three parallel passes: prepare each row, scan each block of channels, gate each row. */
#include "ops/mamba.h"

#include <string.h>

#include "ops/device.h"
#include "ops/mamba_layout.h"

bool mamba_buffers_allocate(mamba_buffers *self, const mamba_shape *shape, int rows,
                            felsic_error *error) {
    *self = (mamba_buffers){.shape = shape};
    return tensor_allocate(&self->projected, rows, mamba_projected_width(shape), error) &&
           tensor_allocate(&self->mixed, rows, mamba_width(shape), error) &&
           region_allocate(&self->prepared, sizeof(float) * prepared_floats(shape) * rows,
                           "the activations", error);
}

void mamba_buffers_free(mamba_buffers *self) {
    tensor_free(&self->projected);
    tensor_free(&self->mixed);
    region_free(&self->prepared);
}

typedef struct {
    device *device;
    const mamba_buffers *buffers;
    const mamba_shape *shape;
    mamba_input input;
    int task_blocks;
} mamba_job;

/* A span, and the batch's row at which it starts. */
typedef struct {
    const span *rows;
    int first;
} placed_span;

static float *layer_of(const mamba_job *job, const mamba_state *state) {
    return (float *)state->memory.data + job->input.slot * layer_floats(job->shape);
}

static float *recent_input(const mamba_job *job, const mamba_state *state, int index) {
    return layer_of(job, state) + blocks_floats(job->shape) + index * input_floats(job->shape);
}

static float *prepared_draft(const mamba_job *job, const mamba_state *state, int side, int index) {
    return (float *)state->drafts.data + job->input.slot * draft_floats(job->shape) +
           (side * SCAN_TRIAL_ROWS + index) * prepared_floats(job->shape);
}

static float *draft_input(const mamba_job *job, const mamba_state *state, int index) {
    return prepared_draft(job, state, 2, 0) + index * input_floats(job->shape);
}

static float *prepared_row(const mamba_job *job, placed_span place, int position) {
    size_t row = place.first + position - place.rows->position;
    return (float *)job->buffers->prepared.data + row * prepared_floats(job->shape);
}

static const float *projected_row(const mamba_job *job, placed_span place, int position) {
    return tensor_row(job->buffers->projected, place.first + position - place.rows->position);
}

/* The convolution's input at a position in the span, or not far before it. */
static const float *input_at(const mamba_job *job, placed_span place, int position) {
    const mamba_state *state = place.rows->state;
    int past_state = position - state->position;
    if (past_state < 0) return recent_input(job, state, job->shape->taps - 1 + past_state);
    if (position < place.rows->position) return draft_input(job, state, past_state);
    return projected_row(job, place, position) + mamba_width(job->shape);
}

/* The position of a row of the batch, or with `outputs_only` of an output row. */
static int find_row(const mamba_job *job, int row, bool outputs_only, placed_span *place) {
    for (*place = (placed_span){job->input.batch.spans, 0};; place->first += place->rows++->rows) {
        const span *rows = place->rows;
        row -= outputs_only ? rows->outputs : rows->rows;
        if (row < 0) return rows->position + rows->rows + row;
    }
}

static placed_span find_span(const mamba_job *job, int index) {
    placed_span place = {job->input.batch.spans, 0};
    while (index-- > 0) place.first += place.rows++->rows;
    return place;
}

static void activate(const mamba_job *job, activation kind, const float *row, int width,
                     float *output) {
    job->device->kernels.finish(&(epilogue){.activation = kind, .scale = 1}, row, NULL,
                                divide_up(width, PANEL), output, PANEL);
}

static void prepare_row(void *context, int row, int thread) {
    (void)thread;
    const mamba_job *job = context;
    const mamba_shape *shape = job->shape;
    const mamba_kernels *kernels = &job->device->kernels.mamba;
    placed_span place;
    int position = find_row(job, row, false, &place), width = mamba_convolved_width(shape);
    const float *inputs[MAX_TAPS];
    for (int tap = 0; tap < shape->taps; tap++)
        inputs[tap] = input_at(job, place, position - (shape->taps - 1) + tap);
    float *prepared = prepared_row(job, place, position), *steps = prepared + input_floats(shape);
    kernels->convolve(&job->input.weights->filter, inputs, prepared);
    activate(job, shape->activation, prepared, width, prepared);
    kernels->time_steps(&job->input.weights->steps, input_at(job, place, position) + width, steps,
                        steps + padded_width(shape->heads));
    const mamba_state *state = place.rows->state;
    int draft = position - certain_end(place.rows);
    if (draft >= 0)
        memcpy(prepared_draft(job, state, !state->side, draft), prepared,
               prepared_floats(shape) * sizeof(float));
}

static void scan_rows(const mamba_job *job, const span *owner, int block, float *prepared, int rows,
                      bool trial) {
    if (rows == 0) return;
    const mamba_shape *shape = job->shape;
    size_t group = block / group_blocks(shape), size = shape->state_size;
    int within = block % group_blocks(shape) * SCAN_CHANNELS;
    int channel = (int)group * group_width(shape) + within, head = channel / shape->head_size;
    const float *b = prepared + mamba_width(shape) + group * size;
    const float *steps = prepared + input_floats(shape) + head;
    job->device->kernels.mamba.scan(&(scan_run){
        .state = layer_of(job, owner->state) + block * block_floats(shape),
        .values = prepared + channel,
        .b = b,
        .c = b + shape->groups * size,
        .steps = steps,
        .decays = steps + padded_width(shape->heads),
        .skips = job->input.weights->skips + head,
        .stride = prepared_floats(shape),
        .rows = rows,
        .channels = min_int(SCAN_CHANNELS, group_width(shape) - within),
        .state_size = shape->state_size,
        .head_size = shape->head_size,
        .head_offset = channel % shape->head_size,
        .trial = trial,
    });
}

/* A block stays in the cache from one run to the next, so memory sees it once. */
static void scan_block(const mamba_job *job, placed_span place, int block) {
    const span *rows = place.rows;
    size_t floats = block_floats(job->shape);
    int at = rows->position, end = certain_end(rows);
    scan_rows(job, rows, block, prepared_draft(job, rows->state, rows->state->side, 0),
              at - rows->state->position, false);
    for (int i = 0; i < rows->snapshot_count; i++) {
        const mamba_state *snapshot = &rows->snapshots[i];
        scan_rows(job, rows, block, prepared_row(job, place, at), snapshot->position - at, false);
        memcpy(layer_of(job, snapshot) + block * floats,
               layer_of(job, rows->state) + block * floats, floats * sizeof(float));
        at = snapshot->position;
    }
    scan_rows(job, rows, block, prepared_row(job, place, at), end - at, false);
    scan_rows(job, rows, block, prepared_row(job, place, end), rows->drafts, true);
}

/* Saves the inputs just before `position`. Rising, since they may come from the same list. */
static void save_recent(const mamba_job *job, placed_span place, const mamba_state *into,
                        int position) {
    for (int i = 0, count = job->shape->taps - 1; i < count; i++)
        memmove(recent_input(job, into, i), input_at(job, place, position - count + i),
                mamba_convolved_width(job->shape) * sizeof(float));
}

static void save_inputs(const mamba_job *job, placed_span place) {
    const span *rows = place.rows;
    for (int i = 0; i < rows->snapshot_count; i++)
        save_recent(job, place, &rows->snapshots[i], rows->snapshots[i].position);
    save_recent(job, place, rows->state, certain_end(rows));
    for (int i = 0; i < rows->drafts; i++)
        memcpy(draft_input(job, rows->state, i), input_at(job, place, certain_end(rows) + i),
               mamba_convolved_width(job->shape) * sizeof(float));
}

static int span_tasks(const mamba_job *job) {
    return divide_up(group_blocks(job->shape) * job->shape->groups, job->task_blocks);
}

static void scan_blocks(void *context, int task, int thread) {
    (void)thread;
    const mamba_job *job = context;
    placed_span place = find_span(job, task / span_tasks(job));
    int first = task % span_tasks(job) * job->task_blocks;
    int end = min_int(first + job->task_blocks, group_blocks(job->shape) * job->shape->groups);
    if (first == 0) save_inputs(job, place);
    for (int block = first; block < end; block++) scan_block(job, place, block);
}

/* The scan has put its results in place of x. */
static void gate_row(void *context, int row, int thread) {
    const mamba_job *job = context;
    placed_span place;
    int position = find_row(job, row, job->input.outputs_only, &place);
    int width = mamba_width(job->shape), each = group_width(job->shape);
    float *gates = device_scratch(job->device, thread)->row;
    activate(job, ACTIVATION_SILU, projected_row(job, place, position), width, gates);
    for (int first = 0; first < width; first += each) {
        norm_weights norm = job->input.weights->norm;
        norm.weight += first;
        job->device->kernels.mamba.gated_norm(&norm, prepared_row(job, place, position) + first,
                                              gates + first, each,
                                              tensor_row(job->buffers->mixed, row) + first);
    }
}

void ops_mamba(device *self, const mamba_buffers *buffers, const mamba_input *input) {
    const mamba_shape *shape = buffers->shape;
    ragged_batch batch = input->batch;
    int outputs = 0, wanted = TASKS_PER_THREAD * pool_threads(self->pool);
    for (int i = 0; i < batch.span_count; i++) outputs += batch.spans[i].outputs;
    /* With few rows the time goes on memory, which is fastest in long streams. */
    bool streams = batch.rows <= batch.span_count + SCAN_TRIAL_ROWS;
    mamba_job job = {self, buffers, shape, *input,
                     streams ? divide_up(group_blocks(shape) * shape->groups, wanted) : 1};
    double start = system_seconds();
    device_each_row(self, batch.rows, prepare_row, &job);
    pool_run(self->pool, batch.span_count * span_tasks(&job), scan_blocks, &job);
    device_each_row(self, input->outputs_only ? outputs : batch.rows, gate_row, &job);
    device_charge(self, FELSIC_ATTENTION, &start,
                  2.0 * batch.rows * mamba_width(shape) * shape->state_size);
}
