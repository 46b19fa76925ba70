/* Attention over a ragged batch in two parallel passes: write the cache, then read it. */
#include <math.h>
#include <string.h>

#include "ops/device.h"

typedef struct {
    const attention_shape *shape;
    ragged_batch batch;
    tensor angles;
    float frequencies[MAX_HEAD_SIZE / 2];
} angle_job;

static void fill_angles(void *context, int row, int thread) {
    (void)thread;
    const angle_job *job = context;
    float *angles = tensor_row(job->angles, row);
    const span *owner = job->batch.spans;
    for (; row >= owner->rows; owner++) row -= owner->rows;
    int half = job->shape->head_size / 2;
    for (int i = 0; i < half; i++) {
        float angle = (float)(owner->position + row) * job->frequencies[i];
        angles[i] = cosf(angle);
        angles[half + i] = sinf(angle);
    }
}

/* In f32 throughout, as the reference rounds them. */
void ops_rope_angles(device *self, const attention_shape *shape, ragged_batch batch,
                     tensor angles) {
    if (shape->rope_theta == 0) return;
    angle_job job = {.shape = shape, .batch = batch, .angles = angles};
    for (int i = 0; i < shape->head_size / 2; i++)
        job.frequencies[i] = 1 / powf(shape->rope_theta, (float)(2 * i) / (float)shape->head_size);
    device_each_row(self, batch.rows, fill_angles, &job);
}

typedef struct {
    device *device;
    attention_input input;
    attention_shape shape;
    kv_layout layout;
    tensor output;
} attention_job;

/* Copies one head of a row of qkv, rotated if asked, and pads it with zeros. */
static void take_head(const attention_job *job, int row, int head, bool positioned,
                      float *restrict vector) {
    int size = job->shape.head_size, half = size / 2;
    const float *source = tensor_row(job->input.qkv, row) + (size_t)head * size;
    if (positioned && job->shape.rope_theta != 0) {
        const float *cosines = tensor_row(job->input.angles, row), *sines = cosines + half;
        for (int i = 0; i < half; i++) {
            vector[i] = source[i] * cosines[i] - source[half + i] * sines[i];
            vector[half + i] = source[half + i] * cosines[i] + source[i] * sines[i];
        }
    } else {
        memcpy(vector, source, size * sizeof(float));
    }
    for (int i = size; i < job->layout.padded_size; i++) vector[i] = 0;
}

static size_t head_offset(const attention_job *job, int kv_head) {
    return ((size_t)job->input.layer * job->shape.kv_heads + kv_head) * job->layout.bytes;
}

static int query_rows(const attention_job *job, const span *rows) {
    return job->input.outputs_only ? rows->outputs : rows->rows;
}

/* Both passes have a task for each span, each KV head, and each of the span's pieces. */
typedef int piece_counter(const attention_job *job, const span *rows);

typedef struct {
    const span *span;
    int kv_head, piece, first_row, first_output;
} task_place;

static int count_tasks(const attention_job *job, piece_counter *pieces) {
    int count = 0;
    for (int i = 0; i < job->input.batch.span_count; i++)
        count += pieces(job, &job->input.batch.spans[i]) * job->shape.kv_heads;
    return count;
}

static task_place find_task(const attention_job *job, piece_counter *pieces, int task) {
    for (task_place place = {.span = job->input.batch.spans};; place.span++) {
        int count = pieces(job, place.span);
        if (task < count * job->shape.kv_heads) {
            place.kv_head = task / count;
            place.piece = count - 1 - task % count; /* the latest queries are the slowest */
            return place;
        }
        task -= count * job->shape.kv_heads;
        place.first_row += place.span->rows;
        place.first_output += query_rows(job, place.span);
    }
}

/* Slots of a page share words, so one task writes all that a span puts in a page. */
static int count_pages(const attention_job *job, const span *rows) {
    (void)job;
    return divide_up(rows->position + rows->rows, KV_PAGE) - rows->position / KV_PAGE;
}

static void store_page(void *context, int task, int thread) {
    (void)thread;
    const attention_job *job = context;
    task_place place = find_task(job, count_pages, task);
    const span *rows = place.span;
    int page = rows->position / KV_PAGE + place.piece;
    int end = min_int(rows->position + rows->rows, (page + 1) * KV_PAGE);
    char *head = rows->cache->pages[page] + head_offset(job, place.kv_head);
    int key_head = job->shape.heads + place.kv_head;
    for (int position = max_int(rows->position, page * KV_PAGE); position < end; position++) {
        _Alignas(64) float key[MAX_HEAD_SIZE], value[MAX_HEAD_SIZE];
        int row = place.first_row + position - rows->position;
        take_head(job, row, key_head, true, key);
        take_head(job, row, key_head + job->shape.kv_heads, false, value);
        job->device->kernels.attention[job->shape.format].store(key, value, job->shape.head_size,
                                                                head, position % KV_PAGE);
    }
}

static int group_size(const attention_job *job) {
    return job->shape.heads / job->shape.kv_heads;
}

/* A KV head's queries are numbered by position, then by the heads that share it. */
static int count_blocks(const attention_job *job, const span *rows) {
    return divide_up(query_rows(job, rows) * group_size(job), QUERY_BLOCK);
}

static void attend_block(void *context, int task, int thread) {
    const attention_job *job = context;
    task_place place = find_task(job, count_blocks, task);
    const span *rows = place.span;
    int group = group_size(job), first = place.piece * QUERY_BLOCK;
    int skipped = rows->rows - query_rows(job, rows);

    attention_block *block = &device_scratch(job->device, thread)->attention;
    block->count = min_int(QUERY_BLOCK, query_rows(job, rows) * group - first);
    block->head_size = job->shape.head_size;
    block->scale = job->shape.scale;
    block->pages = rows->cache->pages;
    block->offset = head_offset(job, place.kv_head);
    for (int q = 0; q < block->count; q++) {
        int row = skipped + (first + q) / group, head = place.kv_head * group + (first + q) % group;
        take_head(job, place.first_row + row, head, true, block->queries[q]);
        block->visible[q] = rows->position + (job->shape.causal ? row + 1 : rows->rows);
    }
    job->device->kernels.attention[job->shape.format].attend(block);
    for (int q = 0; q < block->count; q++) {
        size_t head = (size_t)place.kv_head * group + (first + q) % group;
        float *output = tensor_row(job->output, place.first_output + (first + q) / group);
        memcpy(output + head * block->head_size, block->outputs[q],
               block->head_size * sizeof(float));
    }
}

void ops_attention(device *self, const attention_input *input, tensor output) {
    const attention_shape *shape = input->shape;
    attention_job job = {self, *input, *shape, kv_layout_of(shape->format, shape->head_size),
                         output};
    pool_run(self->pool, count_tasks(&job, count_pages), store_page, &job);
    pool_run(self->pool, count_tasks(&job, count_blocks), attend_block, &job);
}
