/* Prints, as JSON, what no engine can beat on this machine: the rate of reading memory, and that of
 * the kernels' multiply-add instructions with nothing else in the way. */
#include <stdio.h>

#include "base/pool.h"
#include "base/region.h"
#include "base/system.h"
#include "kernels/generic/vector.h"

enum { RUNS = 5, CHAINS = 12, STEPS = 1 << 24, MOST_STREAMS = 8 };
#define MEMORY_BYTES ((size_t)2 << 30)

typedef struct {
    region memory;
    size_t threads, streams;
} reading;

static void keep(vint value) {
    __asm__ volatile("" : : "m"(value));
}

static void read_share(void *context, int task, int thread) {
    (void)thread;
    const reading *job = context;
    size_t share = job->memory.size / job->threads / CACHE_LINE * CACHE_LINE;
    size_t length = (share / job->streams / CACHE_LINE - 33) * CACHE_LINE; /* apart in the sets */
    const char *start = job->memory.data + share * task;
    vint seen = {0};
    for (size_t at = 0; at < length; at += CACHE_LINE)
        for (size_t stream = 0; stream < job->streams; stream++)
            seen |= (vint)vec_load(start + stream * length + at);
    keep(seen);
}

INLINE void multiply_forever(int bits) {
    static volatile int32_t unknown;
    vint sums[CHAINS], operand = unknown + (vint){0};
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = unknown + (vint){0};
    for (int step = 0; step < STEPS; step++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) {
            sums[i] = bits == 8 ? vec_dot_q8(sums[i], operand, operand)
                                : vec_dot_i16(sums[i], operand, operand);
        }
    }
    UNROLLED for (int i = 0; i < CHAINS; i++) keep(sums[i]);
}

static void multiply(void *bits, int task, int thread) {
    (void)task, (void)thread;
    if (*(const int *)bits == 8)
        multiply_forever(8);
    else
        multiply_forever(16);
}

static double least_seconds(thread_pool *pool, pool_task *task, void *context) {
    double least = INFINITY;
    for (int run = 0; run < RUNS; run++) {
        double start = system_seconds();
        pool_run(pool, pool_threads(pool), task, context);
        least = fmin(least, system_seconds() - start);
    }
    return least;
}

static double operations_per_second(thread_pool *pool, int bits) {
    double operations = 2.0 * pool_threads(pool) * STEPS * CHAINS * LANES * 32 / bits;
    return operations / least_seconds(pool, multiply, &bits);
}

int main(void) {
    felsic_error error;
    thread_pool *pool = pool_create(system_processors(), &error);
    reading job = {.threads = (size_t)system_processors()};
    if (!pool || !region_allocate(&job.memory, MEMORY_BYTES, "reading", &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    memset(job.memory.data, 1, job.memory.size);
    double seconds = INFINITY;
    for (job.streams = 1; job.streams <= MOST_STREAMS; job.streams *= 2)
        seconds = fmin(seconds, least_seconds(pool, read_share, &job));
    printf("{\"bytes\": %.4g, \"int8\": %.4g, \"int16\": %.4g}\n", (double)MEMORY_BYTES / seconds,
           operations_per_second(pool, 8), operations_per_second(pool, 16));
    region_free(&job.memory);
    pool_free(pool);
    return 0;
}
