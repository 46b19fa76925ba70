/* The angles by which attention rotates queries and keys. */
#include <math.h>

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
