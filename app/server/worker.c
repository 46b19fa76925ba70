#include "server/worker.h"

#include <stdlib.h>

struct worker {
    felsic_engine *engine;
    int parallel;
    pthread_t thread;

    pthread_mutex_t lock; /* over the rest; the thread lets go of it while the engine steps */
    pthread_cond_t has_work;
    job *jobs; /* oldest first */
    int free_places;
    bool closing;
    worker_figures figures;
};

static void announce(job *each) {
    each->has_news = true;
    if (each->request.streams || each->over) pthread_cond_signal(&each->changed);
}

static bool is_wanted(const job *each) {
    return !each->withdrawn && !each->failure.status;
}

static void start_answer(worker *self, job *each) {
    int index = each->started++, copies = each->request.copies;
    felsic_request asked = each->request.answer;
    asked.sampling.seed += (uint64_t)(index % copies);
    felsic_error error;
    felsic_sequence *sequence = felsic_sequence_create(self->engine, &error);
    self->figures.waiting--;
    if (!sequence ||
        !felsic_sequence_start(sequence, each->prompts[index / copies], &asked, &error)) {
        felsic_sequence_free(sequence);
        refuse_as_library(&each->failure, &error);
        return;
    }
    each->answers[index].sequence = sequence;
    each->running++;
    self->figures.running++;
}

static void end_answer(worker *self, job *each, job_answer *answer) {
    felsic_sequence_free(answer->sequence);
    answer->sequence = NULL;
    each->running--;
    self->figures.running--;
}

static void count_progress(worker_figures *figures, const felsic_state *before,
                           const felsic_state *now) {
    figures->prompt_tokens += (uint64_t)(now->prompt_done - before->prompt_done);
    figures->cached_tokens += (uint64_t)(now->prompt_reused - before->prompt_reused);
    figures->generated_tokens += (uint64_t)(now->token_count - before->token_count);
    figures->image_tiles += (uint64_t)(now->tiles_done - before->tiles_done);
}

static bool has_advanced(const felsic_state *before, const felsic_state *now) {
    return now->token_count != before->token_count || now->prompt_done != before->prompt_done ||
           now->tiles_done != before->tiles_done || now->finish != FELSIC_RUNNING;
}

static void follow_answer(worker *self, job *each, job_answer *answer) {
    felsic_state state = felsic_sequence_state(answer->sequence);
    news *pending = &answer->pending;
    if (state.finish == FELSIC_FAILED) {
        refuse_as_library(&each->failure, state.error);
        return;
    }
    if (!has_advanced(&pending->state, &state)) return;
    double elapsed = seconds_now() - each->began;
    if (state.token_count && !pending->state.token_count) {
        pending->first_token_s = elapsed;
        histogram_add(&self->figures.first_token, elapsed);
    }
    count_progress(&self->figures, &pending->state, &state);
    news_gather(pending, &answer->mark, &state, &each->request.answer, each->request.whole_calls);
    announce(each);
    if (state.finish == FELSIC_RUNNING) return;
    histogram_add(&self->figures.whole_answer, elapsed);
    end_answer(self, each, answer);
}

static void retire(worker *self, job *each) {
    for (int i = 0; i < each->started; i++)
        if (each->answers[i].sequence) end_answer(self, each, &each->answers[i]);
    self->figures.waiting -= (uint64_t)(each->answer_count - each->started);
    self->free_places++;
    each->over = true;
    announce(each);
}

/* Between two steps: passes on what the last one gave, and settles who is in the next. Older jobs
 * come first, so those that end make room before any other starts. */
static void attend(worker *self) {
    for (job **link = &self->jobs, *each; (each = *link);) {
        for (int i = 0; i < each->started && is_wanted(each); i++)
            if (each->answers[i].sequence) follow_answer(self, each, &each->answers[i]);
        while (is_wanted(each) && each->started < each->answer_count &&
               self->figures.running < (uint64_t)self->parallel)
            start_answer(self, each);
        if (is_wanted(each) && (each->running || each->started < each->answer_count)) {
            link = &each->next;
        } else {
            *link = each->next;
            retire(self, each);
        }
    }
}

static void *work(void *argument) {
    worker *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->closing) {
        attend(self);
        if (!self->jobs) {
            pthread_cond_wait(&self->has_work, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        felsic_engine_step(self->engine);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void release(worker *self) {
    pthread_cond_destroy(&self->has_work);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

worker *worker_create(felsic_engine *engine, int parallel, int queue, felsic_error *error) {
    worker *self = must(malloc(sizeof *self));
    *self = (worker){.engine = engine, .parallel = parallel, .free_places = parallel + queue};
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->has_work, NULL);
    int fault = pthread_create(&self->thread, NULL, work, self);
    if (!fault) return self;
    describe_failure(error, "cannot start a thread: %s", strerror(fault));
    release(self);
    return NULL;
}

void worker_free(worker *self) {
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_signal(&self->has_work);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    release(self);
}

bool worker_reserve(worker *self) {
    pthread_mutex_lock(&self->lock);
    bool has_place = self->free_places > 0;
    self->free_places -= has_place;
    pthread_mutex_unlock(&self->lock);
    return has_place;
}

void worker_unreserve(worker *self) {
    pthread_mutex_lock(&self->lock);
    self->free_places++;
    pthread_mutex_unlock(&self->lock);
}

void worker_submit(worker *self, job *submitted) {
    pthread_mutex_lock(&self->lock);
    job **end = &self->jobs;
    while (*end) end = &(*end)->next;
    *end = submitted;
    self->figures.waiting += (uint64_t)submitted->answer_count;
    pthread_cond_signal(&self->has_work);
    pthread_mutex_unlock(&self->lock);
}

void worker_withdraw(worker *self, job *submitted) {
    pthread_mutex_lock(&self->lock);
    submitted->withdrawn = true;
    while (!submitted->over) pthread_cond_wait(&submitted->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

static job_status status_of(const job *each) {
    if (each->over) return JOB_OVER;
    return each->has_news && each->request.streams ? JOB_HAS_NEWS : JOB_QUIET;
}

job_status worker_wait(worker *self, job *submitted, double seconds, news *taken) {
    double whole, fraction = modf(seconds_now() + seconds, &whole);
    struct timespec deadline = {(time_t)whole, (long)(fraction * 1e9)};
    pthread_mutex_lock(&self->lock);
    if (status_of(submitted) == JOB_QUIET)
        pthread_cond_timedwait(&submitted->changed, &self->lock, &deadline);
    job_status status = status_of(submitted);
    if (status != JOB_QUIET) {
        for (int i = 0; i < submitted->answer_count; i++)
            news_take(&submitted->answers[i].pending, &taken[i]);
        submitted->has_news = false;
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

worker_figures worker_measure(worker *self) {
    pthread_mutex_lock(&self->lock);
    worker_figures figures = self->figures;
    pthread_mutex_unlock(&self->lock);
    return figures;
}
