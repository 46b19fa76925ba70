#include "ops/device.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_WORKSPACE = 16 << 20 };

device *device_create(const kernel_table *kernels, int threads, int rows, int width,
                      felsic_error *error) {
    static const char what[] = "the working buffers";
    device *self = allocate(1, sizeof *self, what, error);
    if (!self) return NULL;
    self->kernels = *kernels;
    self->scratch_stride = sizeof(thread_scratch) + padded_width(width) * sizeof(float);
    size_t slabs = sizeof(input_slab) * rows * slab_count(WEIGHTS_F32, width);
    size_t workspace = slabs > LEAST_WORKSPACE ? slabs : LEAST_WORKSPACE;
    if (region_allocate(&self->workspace, workspace, what, error) &&
        region_allocate(&self->scratch, self->scratch_stride * threads, what, error))
        self->pool = pool_create(threads, error);
    if (self->pool) return self;
    device_free(self);
    return NULL;
}

void device_free(device *self) {
    if (!self) return;
    pool_free(self->pool);
    region_free(&self->workspace);
    region_free(&self->scratch);
    free(self);
}

void device_charge(device *self, felsic_operation operation, double *start, double multiply_adds) {
    double now = system_seconds();
    self->costs[operation].seconds += now - *start;
    self->costs[operation].operations += 2 * multiply_adds;
    *start = now;
}

void device_take_costs(device *self, felsic_cost costs[FELSIC_OPERATION_COUNT]) {
    memcpy(costs, self->costs, sizeof self->costs);
    memset(self->costs, 0, sizeof self->costs);
}

typedef struct {
    pool_task *task;
    void *context;
    int rows, per_task;
} row_job;

static void run_rows(void *context, int task, int thread) {
    const row_job *job = context;
    int first = task * job->per_task, end = min_int(job->rows, first + job->per_task);
    for (int row = first; row < end; row++) job->task(job->context, row, thread);
}

void device_each_row(device *self, int rows, pool_task *task, void *context) {
    if (rows == 0) return;
    row_job job = {task, context, rows, divide_up(rows, 8 * pool_threads(self->pool))};
    pool_run(self->pool, divide_up(rows, job.per_task), run_rows, &job);
}

bool tensor_allocate(tensor *self, int rows, int width, felsic_error *error) {
    *self = (tensor){.rows = rows, .width = width};
    size_t bytes = (size_t)rows * padded_width(width) * sizeof(float);
    if (!region_allocate(&self->memory, bytes, "the activations", error)) return false;
    self->data = (float *)self->memory.data;
    return true;
}

void tensor_free(tensor *self) {
    region_free(&self->memory);
    *self = (tensor){0};
}

tensor tensor_rows(tensor whole, int first, int count) {
    return (tensor){.data = tensor_row(whole, first), .rows = count, .width = whole.width};
}

tensor tensor_reuse(tensor room, int rows, int width) {
    return (tensor){.data = room.data, .rows = rows, .width = width};
}
