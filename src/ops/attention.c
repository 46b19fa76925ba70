/* Attention over a ragged batch in two parallel passes: write the cache, then read it. */
#include "ops/attention.h"

#include <string.h>

#include "ops/device.h"

typedef struct {
    device *device;
    attention_input input;
    const attention_shape *shape;
    int window; /* this layer's, or 0 */
    kv_layout layout;
    tensor output;
    int shares;          /* tasks for each block of queries */
    size_t block_floats; /* of its parts, when there are several */
} attention_job;

static const float *head_source(const attention_job *job, int row, int head) {
    return tensor_row(job->input.qkv, row) + (size_t)head * job->shape->head_size;
}

/* Copies a head's values from `first` on, and pads them with zeros up to `end`. */
static void copy_head(const attention_job *job, const float *source, int first, int end,
                      float *restrict vector) {
    int size = job->shape->head_size;
    if (first < size) memcpy(vector + first, source + first, (size - first) * sizeof(float));
    for (int i = size; i < end; i++) vector[i] = 0;
}

/* Copies a query or a key out of a row of qkv, normalised and rotated. */
static void take_head(const attention_job *job, int row, int head, const norm_weights *norm,
                      float *restrict vector) {
    _Alignas(64) float normed[MAX_HEAD_SIZE];
    int size = job->shape->head_size, pairs = job->shape->rope.pairs;
    const float *source = head_source(job, row, head);
    if (norm) {
        copy_head(job, source, 0, padded_width(size), normed);
        job->device->kernels.normalize(norm, normed, size, normed);
        source = normed;
    }
    const float *cosines = tensor_row(job->input.angles, row), *sines = cosines + pairs;
    for (int i = 0; i < pairs; i++) {
        vector[i] = source[i] * cosines[i] - source[pairs + i] * sines[i];
        vector[pairs + i] = source[pairs + i] * cosines[i] + source[i] * sines[i];
    }
    copy_head(job, source, 2 * pairs, job->layout.padded_size, vector);
}

static char *const *span_pages(const attention_job *job, const span *rows) {
    return rows->cache->reaches[job->input.layer.reach].pages;
}

static size_t head_offset(const attention_job *job, int kv_head) {
    return ((size_t)job->input.layer.slot * job->shape->kv_heads + kv_head) * job->layout.bytes;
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
        count += pieces(job, &job->input.batch.spans[i]) * job->shape->kv_heads;
    return count;
}

static task_place find_task(const attention_job *job, piece_counter *pieces, int task) {
    for (task_place place = {.span = job->input.batch.spans};; place.span++) {
        int count = pieces(job, place.span);
        if (task < count * job->shape->kv_heads) {
            place.kv_head = task / count;
            place.piece = count - 1 - task % count; /* the latest queries are the slowest */
            return place;
        }
        task -= count * job->shape->kv_heads;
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
    char *head = span_pages(job, rows)[page] + head_offset(job, place.kv_head);
    int key_head = job->shape->heads + place.kv_head;
    for (int position = max_int(rows->position, page * KV_PAGE); position < end; position++) {
        _Alignas(64) float key[MAX_HEAD_SIZE], value[MAX_HEAD_SIZE];
        int row = place.first_row + position - rows->position;
        take_head(job, row, key_head, job->input.key_norm, key);
        copy_head(job, head_source(job, row, key_head + job->shape->kv_heads), 0,
                  job->layout.padded_size, value);
        job->device->kernels.attention[job->shape->format].store(key, value, job->shape->head_size,
                                                                 head, position % KV_PAGE);
    }
}

static int group_size(const attention_job *job) {
    return job->shape->heads / job->shape->kv_heads;
}

/* A KV head's queries are numbered by position, then by the heads that share it. */
static int count_blocks(const attention_job *job, const span *rows) {
    return divide_up(query_rows(job, rows) * group_size(job), QUERY_BLOCK);
}

static attention_block *load_block(const attention_job *job, task_place place, int thread) {
    const span *rows = place.span;
    int group = group_size(job), first = place.piece * QUERY_BLOCK;
    int skipped = rows->rows - query_rows(job, rows);
    attention_block *block = &device_scratch(job->device, thread)->attention;
    block->count = min_int(QUERY_BLOCK, query_rows(job, rows) * group - first);
    block->head_size = job->shape->head_size;
    block->window = job->window;
    block->scale = job->input.layer.scale;
    block->soft_cap = job->shape->soft_cap;
    block->pages = span_pages(job, rows);
    block->offset = head_offset(job, place.kv_head);
    for (int q = 0; q < block->count; q++) {
        int row = skipped + (first + q) / group, head = place.kv_head * group + (first + q) % group;
        take_head(job, place.first_row + row, head, job->input.query_norm, block->queries[q]);
        block->visible[q] = rows->position + (job->shape->causal ? row + 1 : rows->rows);
    }
    return block;
}

static float *block_parts(const attention_job *job, int block) {
    return (float *)job->device->workspace.data + block * job->block_floats;
}

static void attend_share(void *context, int task, int thread) {
    const attention_job *job = context;
    int index = task / job->shares, share = task % job->shares;
    attention_block *block = load_block(job, find_task(job, count_blocks, index), thread);
    int segments = segment_count(block);
    job->device->kernels.attention[job->shape->format].attend(block, segments * share / job->shares,
                                                              segments * (share + 1) / job->shares,
                                                              block_parts(job, index));
}

static void finish_block(void *context, int task, int thread) {
    const attention_job *job = context;
    const kernel_table *kernels = &job->device->kernels;
    task_place place = find_task(job, count_blocks, task);
    attention_block *block = load_block(job, place, thread);
    if (job->shares > 1)
        kernels->merge_parts(block, block_parts(job, task));
    else
        kernels->attention[job->shape->format].attend(block, 0, segment_count(block), NULL);

    int group = group_size(job), first = place.piece * QUERY_BLOCK;
    for (int q = 0; q < block->count; q++) {
        size_t head = (size_t)place.kv_head * group + (first + q) % group;
        float *output = tensor_row(job->output, place.first_output + (first + q) / group);
        memcpy(output + head * block->head_size, block->outputs[q],
               block->head_size * sizeof(float));
    }
}

/* With too few blocks to go round, as in decoding, threads share each block's segments. */
static void plan_shares(attention_job *job, int blocks) {
    int segments = 0, queries = 0, threads = pool_threads(job->device->pool);
    for (int i = 0; i < job->input.batch.span_count; i++) {
        const span *rows = &job->input.batch.spans[i];
        int passed = window_start(job->window, rows->position + 1) / SEGMENT;
        segments = max_int(segments, divide_up(rows->position + rows->rows, SEGMENT) - passed);
        queries = max_int(queries, query_rows(job, rows) * group_size(job));
    }
    job->block_floats =
        part_floats(job->shape->head_size) * min_int(queries, QUERY_BLOCK) * segments;
    bool fits = job->block_floats * blocks * sizeof(float) <= job->device->workspace.size;
    bool helps = threads > 1 && blocks > 0;
    job->shares =
        fits && helps ? min_int(segments, divide_up(TASKS_PER_THREAD * threads, blocks)) : 1;
}

static double count_multiply_adds(const attention_job *job) {
    double pairs = 0;
    for (int i = 0; i < job->input.batch.span_count; i++) {
        const span *rows = &job->input.batch.spans[i];
        double queries = query_rows(job, rows);
        double seen = rows->position + rows->rows - (job->shape->causal ? (queries - 1) / 2 : 0);
        pairs += queries * (job->window > 0 && seen > job->window ? job->window : seen);
    }
    return 2 * pairs * job->shape->heads * job->shape->head_size;
}

void ops_attention(device *self, const attention_input *input, tensor output) {
    const attention_shape *shape = input->shape;
    attention_job job = {.device = self, .input = *input, .shape = shape, .output = output};
    job.window = input->layer.reach == REACH_WINDOW ? shape->window : 0;
    job.layout = kv_layout_of(shape->format, shape->head_size);
    double start = system_seconds();
    pool_run(self->pool, count_tasks(&job, count_pages), store_page, &job);
    device_charge(self, FELSIC_KV_WRITE, &start, 0);

    int blocks = count_tasks(&job, count_blocks);
    plan_shares(&job, blocks);
    if (job.shares > 1) pool_run(self->pool, blocks * job.shares, attend_share, &job);
    pool_run(self->pool, blocks, finish_block, &job);
    device_charge(self, FELSIC_ATTENTION, &start, count_multiply_adds(&job));
}
