/* The one thread that uses a model's engine, and the queue before it. It never waits for a client:
 * news piles up in a job until its connection takes it. Any thread may call these. */
#ifndef FELSIC_SERVER_WORKER_H
#define FELSIC_SERVER_WORKER_H

#include "server/histogram.h"
#include "server/job.h"

typedef struct worker worker;

/* It runs `parallel` answers at once, and holds `parallel + queue` requests. */
worker *worker_create(felsic_engine *engine, int parallel, int queue, felsic_error *error);
/* Every job must have been withdrawn. */
void worker_free(worker *self);

/* Takes a place in the queue, before the work of preparing a job. False if there is none. */
bool worker_reserve(worker *self);
/* A place is either given back, or given to a job, which is borrowed until it is withdrawn. */
void worker_unreserve(worker *self);
void worker_submit(worker *self, job *submitted);
/* Stops the job if it is not over, which takes at most one step. */
void worker_withdraw(worker *self, job *submitted);

/* Waits up to `seconds` for a streamed job to have news, or for any job to be over. If it does, its
 * news moves into `taken`, one for each answer. A job's failure may be read once it is over. */
typedef enum { JOB_QUIET, JOB_HAS_NEWS, JOB_OVER } job_status;
job_status worker_wait(worker *self, job *submitted, double seconds, news *taken);

typedef struct {
    uint64_t running, waiting; /* answers */
    uint64_t prompt_tokens, cached_tokens, generated_tokens, image_tiles;
    histogram first_token, whole_answer;
} worker_figures;

worker_figures worker_measure(worker *self);

#endif
