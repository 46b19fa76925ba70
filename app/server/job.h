/* A request made ready for a worker. Everything that can be wrong with it is found in making it,
 * on the connection's thread, while the status can still say so. */
#ifndef FELSIC_SERVER_JOB_H
#define FELSIC_SERVER_JOB_H

#include <pthread.h>

#include "server/news.h"
#include "server/request.h"

typedef struct {
    felsic_sequence *sequence; /* while it runs */
    news_mark mark;
    news pending;
} job_answer;

typedef struct job {
    request request;
    double began;
    felsic_prompt *prompts[MAX_ANSWERS];
    felsic_grammar *grammar;
    int answer_count; /* the request's copies for the first prompt, then for the second... */

    /* Once the job is submitted, the rest is under the worker's lock. */
    job_answer *answers;
    int started, running; /* answers */
    bool has_news, withdrawn, over;
    problem failure;
    pthread_cond_t changed;
    struct job *next;
} job;

/* Its request is then to be filled in. `began` is when the request came. */
job *job_create(const served_model *model, double began);
/* Makes the prompts and the grammar from the request's source and its decoded images. */
bool job_prepare(job *self, felsic_image *const *images, int image_count, problem *trouble);
void job_free(job *self);

#endif
