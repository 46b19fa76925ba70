/* A linear layer in two parallel passes: norm and convert each row, then multiply by panels. */
#include "ops/device.h"

enum {
    ROW_UNIT = 12, /* a multiple of every target's tile height */

    STREAMING_ROWS = 32, /* below this the time goes on reading weights */
};

typedef struct {
    device *device;
    tensor input, output;
    const norm_weights *norm;
    const linear_weights *weights;
    epilogue how;
    int task_rows, row_tasks, panel_tasks;
} linear_job;

static void prepare_row(void *context, int row, int thread) {
    const linear_job *job = context;
    const kernel_table *kernels = &job->device->kernels;
    const float *values = tensor_row(job->input, row);
    if (job->norm) {
        float *normed = device_scratch(job->device, thread)->row;
        kernels->normalize(job->norm, values, job->input.width, normed);
        const float *factors = job->weights->input_factors;
        for (int i = 0; factors && i < job->input.width; i++) normed[i] *= factors[i];
        values = normed;
    }
    input_slab *slabs = (input_slab *)job->device->workspace.data;
    kernels->matmul[job->weights->format].prepare(values, job->input.width, slabs + row,
                                                  job->input.rows);
}

static bool goes_abreast(const device *self, const linear_weights *weights, int batch_rows) {
    return batch_rows <= FEW_ROWS && self->kernels.matmul[weights->format].multiply_abreast;
}

void device_multiply(const device *self, int thread, panel_range range) {
    const linear_weights *weights = range.weights;
    const matmul_kernels *kernels = &self->kernels.matmul[weights->format];
    float *sums = device_scratch(self, thread)->sums[0];
    size_t bytes = panel_bytes(weights->format, weights->inputs);
    size_t columns = range.how.gated ? PANEL / 2 : PANEL, rows = range.output.rows;
    bool abreast = goes_abreast(self, weights, range.batch_rows);
    for (size_t panel = range.first; panel < range.end;) {
        int left = (int)(range.end - panel),
            count = abreast ? divide_up(left, divide_up(left, ABREAST)) : 1;
        const char *panels = weights->panels + panel * bytes;
        if (abreast)
            kernels->multiply_abreast(&(abreast_product){range.slabs, panels, sums,
                                                         range.batch_rows, count, weights->inputs});
        else
            kernels->multiply(range.slabs, range.batch_rows, range.output.rows, panels,
                              weights->inputs, sums);
        for (int i = 0; i < count; i++, panel++)
            self->kernels.finish(&range.how, sums + i * rows * PANEL,
                                 weights->bias ? weights->bias + panel * PANEL : NULL,
                                 range.output.rows, range.output.data + panel * columns,
                                 padded_width(range.output.width));
    }
}

/* Each task has a panel, and a share of the others that shrinks from task to task: long runs keep
 * memory streaming, and short ones let the threads end together. */
static size_t first_panel(const linear_job *job, size_t task) {
    size_t tasks = job->panel_tasks, others = job->weights->panel_count - tasks;
    return task + others * task * (2 * tasks - task) / (tasks * tasks);
}

static void multiply_panels(void *context, int task, int thread) {
    const linear_job *job = context;
    int first_row = task % job->row_tasks * job->task_rows;
    panel_range range = {
        .weights = job->weights,
        .first = first_panel(job, task / job->row_tasks),
        .end = first_panel(job, task / job->row_tasks + 1),
        .slabs = (const input_slab *)job->device->workspace.data + first_row,
        .batch_rows = job->input.rows,
        .how = job->how,
        .output = tensor_rows(job->output, first_row,
                              min_int(job->task_rows, job->input.rows - first_row)),
    };
    device_multiply(job->device, thread, range);
}

/* Few rows take runs of panels. Many take a panel at a time, and are split only as far as the
 * threads need. */
static void plan_tasks(linear_job *job) {
    int rows = job->input.rows, panels = job->weights->panel_count;
    int threads = pool_threads(job->device->pool), wanted = TASKS_PER_THREAD * threads;
    job->panel_tasks = rows < STREAMING_ROWS ? min_int(panels, wanted) : panels;
    int splits = max_int(divide_up(rows, LINEAR_TASK_ROWS),
                         min_int(divide_up(wanted, panels), rows / STREAMING_ROWS));
    job->task_rows = (int)round_up(divide_up(rows, splits), ROW_UNIT);
    job->row_tasks = divide_up(rows, job->task_rows);
}

void ops_linear(device *self, tensor input, const norm_weights *norm, const linear_weights *weights,
                epilogue how, tensor output) {
    if (input.rows == 0) return;
    linear_job job = {.device = self,
                      .input = input,
                      .output = output,
                      .norm = norm,
                      .weights = weights,
                      .how = how};
    plan_tasks(&job);
    double start = system_seconds();
    device_each_row(self, input.rows, prepare_row, &job);
    device_charge(self, FELSIC_QUANTIZE, &start, 0);
    pool_run(self->pool, job.row_tasks * job.panel_tasks, multiply_panels, &job);
    device_charge(self, FELSIC_MATMUL, &start,
                  (double)input.rows * input.width * output.width * (1 + how.gated));
}
