#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Jobs of a decode step are microseconds apart, so a thread spins, then yields, before it sleeps.
 */
enum { SPINS = 256, YIELDS = 2048 };

typedef struct {
    thread_pool *pool;
    pthread_t handle;
    int index;
} worker;

struct thread_pool {
    pool_task *task;
    void *context;
    int count;
    /* The caller waits for tasks, never for threads, so one that the system has put aside delays
     * nobody unless it holds a task. A claim that succeeds keeps the three fields above valid. */
    atomic_int unclaimed;
    char apart[64];
    atomic_int unfinished;
    atomic_int sleepers;
    atomic_bool closing;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    int threads;
    worker workers[];
};

static void wait_briefly(int attempt) {
    if (attempt >= SPINS) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void run_tasks(thread_pool *pool, int thread) {
    int left = atomic_load(&pool->unclaimed);
    while (left > 0) {
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1)) continue;
        pool->task(pool->context, pool->count - left, thread);
        atomic_fetch_sub(&pool->unfinished, 1);
        left = atomic_load(&pool->unclaimed);
    }
}

static bool is_idle(thread_pool *pool) {
    return atomic_load(&pool->unclaimed) == 0 && !atomic_load(&pool->closing);
}

static void wait_for_work(thread_pool *pool) {
    for (int attempt = 0; attempt < SPINS + YIELDS; attempt++) {
        if (!is_idle(pool)) return;
        wait_briefly(attempt);
    }
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    if (is_idle(pool)) pthread_cond_wait(&pool->wake, &pool->lock);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->lock);
}

static void wake_sleepers(thread_pool *pool) {
    if (atomic_load(&pool->sleepers) == 0) return;
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
    worker *self = argument;
    while (!atomic_load(&self->pool->closing)) {
        run_tasks(self->pool, self->index);
        wait_for_work(self->pool);
    }
    return NULL;
}

thread_pool *pool_create(int threads, felsic_error *error) {
    thread_pool *pool =
        allocate(1, sizeof *pool + (size_t)threads * sizeof(worker), "the threads", error);
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);

    /* Signals belong to the program's own threads; workers inherit this mask. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int problem = 0;
    for (pool->threads = 1; pool->threads < threads; pool->threads++) {
        worker *next = &pool->workers[pool->threads];
        *next = (worker){.pool = pool, .index = pool->threads};
        problem = pthread_create(&next->handle, NULL, work, next);
        if (problem) break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!problem) return pool;
    error_set(error, FELSIC_NO_MEMORY, "not enough memory or processes for %d threads: %s", threads,
              strerror(problem));
    pool_free(pool);
    return NULL;
}

void pool_free(thread_pool *pool) {
    if (!pool) return;
    atomic_store(&pool->closing, true);
    wake_sleepers(pool);
    for (int i = 1; i < pool->threads; i++) pthread_join(pool->workers[i].handle, NULL);
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->wake);
    free(pool);
}

int pool_threads(const thread_pool *pool) {
    return pool->threads;
}

void pool_run(thread_pool *pool, int count, pool_task *task, void *context) {
    if (count == 1) {
        task(context, 0, 0);
        return;
    }
    pool->task = task;
    pool->context = context;
    pool->count = count;
    atomic_store(&pool->unfinished, count);
    atomic_store(&pool->unclaimed, count);
    wake_sleepers(pool);
    run_tasks(pool, 0);
    for (int attempt = 0; atomic_load(&pool->unfinished) > 0; attempt += attempt < SPINS)
        wait_briefly(attempt);
}
