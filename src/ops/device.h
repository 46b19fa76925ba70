/* The CPU device, as its operations see it. */
#ifndef FELSIC_OPS_DEVICE_H
#define FELSIC_OPS_DEVICE_H

#include "base/pool.h"
#include "base/system.h"
#include "ops/ops.h"

enum {
    TASKS_PER_THREAD = 4, /* enough to even out the threads */
    LINEAR_TASK_ROWS = 528,
};

typedef struct {
    union {
        attention_block attention;
        float sums[LINEAR_TASK_ROWS][PANEL];
    };
    float row[];
} thread_scratch;

struct device {
    kernel_table kernels;
    thread_pool *pool;
    region workspace; /* a linear layer's prepared input, or attention's parts */
    region scratch;
    size_t scratch_stride;
    felsic_cost costs[FELSIC_OPERATION_COUNT];
};

static inline thread_scratch *device_scratch(const device *self, int thread) {
    return (thread_scratch *)(self->scratch.data + self->scratch_stride * thread);
}

static inline float *tensor_row(tensor self, int row) {
    return self.data + (size_t)row * padded_width(self.width);
}

/* Some of a layer's panels, times at most LINEAR_TASK_ROWS rows of a prepared batch. */
typedef struct {
    const linear_weights *weights;
    size_t first, end;
    const input_slab *slabs; /* from the first of those rows on */
    int batch_rows;
    epilogue how;
    tensor output; /* those rows */
} panel_range;

/* On the calling thread. */
void device_multiply(const device *self, int thread, panel_range range);

/* Books the time since `*start` to an operation, and restarts that clock. */
void device_charge(device *self, felsic_operation operation, double *start, double multiply_adds);

/* Calls `task` for each row, handing threads a few at a time. */
void device_each_row(device *self, int rows, pool_task *task, void *context);

#endif
