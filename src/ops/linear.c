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
        values = normed;
    }
    input_slab *slabs = (input_slab *)job->device->workspace.data;
    kernels->matmul[job->weights->format].prepare(values, job->input.width, slabs + row,
                                                  job->input.rows);
}

static void multiply_panels(void *context, int task, int thread) {
    const linear_job *job = context;
    const kernel_table *kernels = &job->device->kernels;
    const linear_weights *weights = job->weights;
    int first_row = task % job->row_tasks * job->task_rows;
    int rows = min_int(job->task_rows, job->input.rows - first_row);
    size_t share = task / job->row_tasks, panels = weights->panel_count;
    size_t end = (share + 1) * panels / job->panel_tasks;

    const input_slab *slabs = (const input_slab *)job->device->workspace.data + first_row;
    float *sums = device_scratch(job->device, thread)->sums[0];
    size_t bytes = panel_bytes(weights->format, weights->inputs);
    size_t columns = job->how.gated ? PANEL / 2 : PANEL;
    for (size_t panel = share * panels / job->panel_tasks; panel < end; panel++) {
        kernels->matmul[weights->format].multiply(
            slabs, job->input.rows, rows, weights->panels + panel * bytes, weights->inputs, sums);
        kernels->finish(&job->how, sums, weights->bias ? weights->bias + panel * PANEL : NULL, rows,
                        tensor_row(job->output, first_row) + panel * columns,
                        padded_width(job->output.width));
    }
}

/* A few rows take long runs of panels, so that each thread reads one unbroken stream. Many rows
 * take a panel at a time, and are split only as far as the threads need. */
static void plan_tasks(linear_job *job) {
    int rows = job->input.rows, panels = job->weights->panel_count;
    int wanted = TASKS_PER_THREAD * pool_threads(job->device->pool);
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
