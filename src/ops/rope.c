/* The angles by which attention rotates queries and keys. */
#include <math.h>

#include "ops/attention.h"
#include "ops/device.h"

float rope_frequency(float theta, int pair, int size) {
    return 1 / powf(theta, (float)(2 * pair) / (float)size);
}

int rope_variant(const rope_shape *rope, int length) {
    if (rope->growth == ROPE_STEADY || length <= rope->threshold) return 0;
    return rope->growth == ROPE_SWITCHED ? 1 : length;
}

/* `room` is used if they have to be worked out. */
static const float *frequencies_at(const rope_shape *rope, int length, float *room) {
    if (rope_variant(rope, length) == 0) return rope->frequencies;
    if (rope->growth == ROPE_SWITCHED) return rope->long_frequencies;
    float stretch = rope->factor * (float)length / (float)rope->threshold - (rope->factor - 1);
    float theta = rope->theta * powf(stretch, (float)rope->pairs / (float)(rope->pairs - 1));
    for (int i = 0; i < rope->pairs; i++) room[i] = rope_frequency(theta, i, 2 * rope->pairs);
    return room;
}

typedef struct {
    const rope_shape *rope;
    ragged_batch batch;
    tensor angles;
} angle_job;

static void fill_angles(void *context, int row, int thread) {
    (void)thread;
    const angle_job *job = context;
    const rope_shape *rope = job->rope;
    float *angles = tensor_row(job->angles, row), room[MAX_ROPE_PAIRS];
    const span *owner = job->batch.spans;
    for (; row >= owner->rows; owner++) row -= owner->rows;
    int position = owner->position + row, pairs = rope->pairs;
    const float *frequencies = frequencies_at(rope, max_int(owner->length, position + 1), room);
    for (int i = 0; i < pairs; i++) {
        int place =
            owner->places ? owner->places[row].axes[rope->axes[i]] : position + owner->shift;
        float angle = (float)place * frequencies[i];
        angles[i] = cosf(angle) * rope->amplitude;
        angles[pairs + i] = sinf(angle) * rope->amplitude;
    }
}

void ops_rope_angles(device *self, const rope_shape *rope, ragged_batch batch, tensor angles) {
    if (rope->pairs == 0) return;
    device_each_row(self, batch.rows, fill_angles, &(angle_job){rope, batch, angles});
}
