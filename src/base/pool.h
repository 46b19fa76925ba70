/* A fixed team of threads that claim tasks from a counter. */
#ifndef FELSIC_BASE_POOL_H
#define FELSIC_BASE_POOL_H

#include "base/error.h"

enum { POOL_MAX_THREADS = 1024 };

typedef struct thread_pool thread_pool;

/* `thread` is below pool_threads(), and picks per-thread scratch. */
typedef void pool_task(void *context, int task, int thread);

/* The caller of pool_run counts as one of the threads. */
thread_pool *pool_create(int threads, felsic_error *error);
void pool_free(thread_pool *pool);
int pool_threads(const thread_pool *pool);

/* Returns when tasks 0 to count - 1 have run. They start in that order. One caller at a time. */
void pool_run(thread_pool *pool, int count, pool_task *task, void *context);

#endif
