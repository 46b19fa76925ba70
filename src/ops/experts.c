/* A sparse feed-forward. Each row's choices of expert are sorted into one group for each expert,
 * so that a group is one product on the fast matmul, and one parallel pass covers every group. A
 * row's results are then summed in the order of its own choices, whatever else is in the batch. */
#include "ops/experts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/device.h"

/* An expert's rows: `count` from `first` on, among all the sorted choices. */
struct expert_group {
    int first, count;
};

struct expert_choice {
    int expert, rank; /* within its group */
    float weight;
};

bool experts_allocate(experts_state *self, const experts_shape *shape, int rows, int width,
                      felsic_error *error) {
    static const char what[] = "the experts";
    int choices = rows * shape->chosen;
    *self = (experts_state){.shape = shape};
    return tensor_allocate(&self->scores, rows, shape->count + shape->shared_gate, error) &&
           tensor_allocate(&self->hidden, choices, shape->width, error) &&
           tensor_allocate(&self->results, choices, width, error) &&
           (self->choices = allocate(choices, sizeof *self->choices, what, error)) &&
           (self->groups = allocate(shape->count, sizeof *self->groups, what, error)) &&
           (self->busy = allocate(shape->count, sizeof *self->busy, what, error));
}

void experts_free(experts_state *self) {
    tensor_free(&self->scores);
    tensor_free(&self->hidden);
    tensor_free(&self->results);
    free(self->choices);
    free(self->groups);
    free(self->busy);
}

typedef struct {
    device *device;
    const experts_state *state;
    const experts_input *input;
    tensor x;
    int chosen, busy_count;

    /* The product under way */
    const linear_weights *weights;
    epilogue how;
    tensor output;
    int tasks;
} experts_job;

static struct expert_choice *row_choices(const experts_job *job, int row) {
    return job->state->choices + (size_t)row * job->chosen;
}

/* Keeps the best scores in order, the earlier of equals first, and takes their softmax. */
static void choose_experts(void *context, int row, int thread) {
    (void)thread;
    const experts_job *job = context;
    const experts_shape *shape = job->state->shape;
    const float *scores = tensor_row(job->state->scores, row);
    struct expert_choice *best = row_choices(job, row);
    for (int expert = 0; expert < shape->count; expert++) {
        int place = min_int(expert, job->chosen);
        for (; place > 0 && scores[expert] > best[place - 1].weight; place--)
            if (place < job->chosen) best[place] = best[place - 1];
        if (place < job->chosen) best[place] = (struct expert_choice){expert, 0, scores[expert]};
    }
    float peak = best[0].weight, total = 0;
    for (int i = 0; i < (shape->normalized ? job->chosen : shape->count); i++)
        total += expf((shape->normalized ? best[i].weight : scores[i]) - peak);
    for (int i = 0; i < job->chosen; i++) best[i].weight = expf(best[i].weight - peak) / total;
}

static void form_groups(experts_job *job) {
    const experts_state *state = job->state;
    memset(state->groups, 0, state->shape->count * sizeof *state->groups);
    for (struct expert_choice *each = state->choices; each < row_choices(job, job->x.rows); each++)
        each->rank = state->groups[each->expert].count++;
    for (int expert = 0, first = 0; expert < state->shape->count; expert++) {
        state->groups[expert].first = first;
        first += state->groups[expert].count;
        if (state->groups[expert].count > 0) state->busy[job->busy_count++] = expert;
    }
}

static int sorted_row(const experts_job *job, struct expert_choice choice) {
    return job->state->groups[choice.expert].first + choice.rank;
}

/* Each group's prepared input is a batch of its own, [slab][row]. */
static input_slab *group_slabs(const experts_job *job, int expert) {
    size_t slabs = slab_count(job->weights->format, job->weights->inputs);
    return (input_slab *)job->device->workspace.data + slabs * job->state->groups[expert].first;
}

static void prepare_choice(const experts_job *job, struct expert_choice choice,
                           const float *values) {
    job->device->kernels.matmul[job->weights->format].prepare(
        values, job->weights->inputs, group_slabs(job, choice.expert) + choice.rank,
        job->state->groups[choice.expert].count);
}

/* Converts a row once, and copies that to its other groups. */
static void prepare_input(void *context, int row, int thread) {
    const experts_job *job = context;
    const struct expert_choice *choices = row_choices(job, row);
    const struct expert_group *groups = job->state->groups;
    float *normed = device_scratch(job->device, thread)->row;
    job->device->kernels.normalize(job->input->norm, tensor_row(job->x, row), job->x.width, normed);
    prepare_choice(job, choices[0], normed);
    const input_slab *from = group_slabs(job, choices[0].expert) + choices[0].rank;
    size_t slabs = slab_count(job->weights->format, job->weights->inputs);
    for (int i = 1; i < job->chosen; i++) {
        input_slab *to = group_slabs(job, choices[i].expert) + choices[i].rank;
        for (size_t slab = 0; slab < slabs; slab++)
            to[slab * groups[choices[i].expert].count] =
                from[slab * groups[choices[0].expert].count];
    }
}

static void prepare_hidden(void *context, int index, int thread) {
    (void)thread;
    const experts_job *job = context;
    struct expert_choice choice = job->state->choices[index];
    prepare_choice(job, choice, tensor_row(job->state->hidden, sorted_row(job, choice)));
}

/* A task is a run of the busy experts' panels, laid end to end. */
static void multiply_groups(void *context, int task, int thread) {
    const experts_job *job = context;
    size_t panels = job->weights->panel_count, total = panels * job->busy_count;
    size_t end = (task + 1) * total / job->tasks;
    for (size_t at = task * total / job->tasks; at < end; at += panels - at % panels) {
        int expert = job->state->busy[at / panels];
        struct expert_group group = job->state->groups[expert];
        for (int done = 0; done < group.count; done += LINEAR_TASK_ROWS) {
            panel_range range = {
                .weights = &job->weights[expert],
                .first = at % panels,
                .end = at / panels == end / panels ? end % panels : panels,
                .slabs = group_slabs(job, expert) + done,
                .batch_rows = group.count,
                .how = job->how,
                .output = tensor_rows(job->output, group.first + done,
                                      min_int(LINEAR_TASK_ROWS, group.count - done)),
            };
            device_multiply(job->device, thread, range);
        }
    }
}

static void run_product(experts_job *job, int inputs, pool_task *prepare, double *start) {
    enum { FINEST = 16 }; /* groups differ in size, so more rows call for smaller tasks */
    device *on = job->device;
    int wanted = TASKS_PER_THREAD * pool_threads(on->pool) * min_int(job->x.rows, FINEST);
    job->tasks = min_int(wanted, job->weights->panel_count * job->busy_count);
    device_each_row(on, inputs, prepare, job);
    device_charge(on, FELSIC_QUANTIZE, start, 0);
    pool_run(on->pool, job->tasks, multiply_groups, job);
    device_charge(on, FELSIC_MATMUL, start,
                  (double)job->x.rows * job->chosen * job->weights->inputs * job->output.width *
                      (1 + job->how.gated));
}

static void add_scaled(float *restrict sums, const float *values, float scale, int count) {
    for (int i = 0; i < count; i++) sums[i] += scale * values[i];
}

static void add_results(void *context, int row, int thread) {
    const experts_job *job = context;
    const experts_shape *shape = job->state->shape;
    int width = job->x.width;
    float *sums = memset(device_scratch(job->device, thread)->row, 0, width * sizeof(float));
    const struct expert_choice *choices = row_choices(job, row);
    for (int i = 0; i < job->chosen; i++)
        add_scaled(sums, tensor_row(job->state->results, sorted_row(job, choices[i])),
                   choices[i].weight, width);
    if (shape->shared_width > 0) {
        const float *scores = tensor_row(job->state->scores, row);
        float gate = shape->shared_gate ? 1 / (1 + expf(-scores[shape->count])) : 1;
        add_scaled(sums, tensor_row(job->input->shared, row), gate, width);
    }
    add_scaled(tensor_row(job->x, row), sums, job->input->scale, width);
}

void ops_experts(device *self, const experts_state *state, const experts_input *input, tensor x) {
    if (x.rows == 0) return;
    experts_job job = {
        .device = self, .state = state, .input = input, .x = x, .chosen = state->shape->chosen};
    ops_linear(self, x, input->norm, &input->weights->router, (epilogue){.scale = 1},
               state->scores);
    device_each_row(self, x.rows, choose_experts, &job);
    form_groups(&job);

    double start = system_seconds();
    job.weights = input->weights->up;
    job.how = (epilogue){.activation = input->activation, .gated = true, .scale = 1};
    job.output = state->hidden;
    run_product(&job, x.rows, prepare_input, &start);

    job.weights = input->weights->down;
    job.how = (epilogue){.scale = 1};
    job.output = state->results;
    run_product(&job, x.rows * job.chosen, prepare_hidden, &start);
    device_each_row(self, x.rows, add_results, &job);
}
