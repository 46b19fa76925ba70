#include "server/reply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "console.h"
#include "server/worker.h"

/* libmicrohttpd does not watch a socket while we wait, so we look this often. */
static const double WATCH_SECONDS = 0.1;

reply *reply_start(const dialect *words, job *prepared) {
    reply *self = must(malloc(sizeof *self));
    *self = (reply){.dialect = words,
                    .job = prepared,
                    .request = &prepared->request,
                    .created = time(NULL),
                    .news = must(calloc((size_t)prepared->answer_count + 1, sizeof(news)))};
    snprintf(self->id, sizeof self->id, "%08x%08x%08x", random_bits(), random_bits(),
             random_bits());
    worker_submit(self->request->model->worker, prepared);
    return self;
}

void reply_stop(reply *self) {
    worker_withdraw(self->request->model->worker, self->job);
    worker_wait(self->request->model->worker, self->job, 0, self->news);
}

void reply_free(reply *self) {
    if (!self) return;
    for (int i = 0; i < self->job->answer_count; i++) news_free(&self->news[i]);
    free(self->news);
    bytes_free(&self->output);
    job_free(self->job);
    free(self);
}

static bool sends_events(const reply *self) {
    return self->request->streams && !self->dialect->is_ollama;
}

void reply_send(reply *self, json_object *record) {
    bytes_print(&self->output, sends_events(self) ? "data: %s\n\n" : "%s\n", compact_json(record));
    json_object_put(record);
}

const char *reply_content_type(const reply *self) {
    if (sends_events(self)) return "text/event-stream; charset=utf-8";
    return self->request->streams ? "application/x-ndjson; charset=utf-8"
                                  : "application/json; charset=utf-8";
}

const problem *reply_failure(const reply *self) {
    return self->ended && self->job->failure.status ? &self->job->failure : NULL;
}

static void write_news(reply *self) {
    for (int i = 0; self->request->streams && i < self->job->answer_count; i++)
        self->dialect->stream_news(self, i);
    if (!self->ended) return;
    if (reply_failure(self))
        reply_send(self, problem_json(reply_failure(self), self->dialect->is_ollama));
    else if (self->request->streams)
        self->dialect->stream_end(self);
    else
        reply_send(self, self->dialect->whole(self));
}

static void write_keep_alive(reply *self) {
    if (self->request->streams)
        self->dialect->stream_keep_alive(self);
    else
        bytes_add(&self->output, " ", 1); /* JSON may begin with any white space */
}

bool peer_has_gone(int socket) {
    char next;
    ssize_t count = recv(socket, &next, 1, MSG_PEEK | MSG_DONTWAIT);
    return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

bool reply_continue(reply *self, int socket, double keep_alive) {
    double deadline = seconds_now() + keep_alive;
    while (!self->output.length && !self->ended) {
        double patience = fmin(WATCH_SECONDS, fmax(0, deadline - seconds_now()));
        job_status status =
            worker_wait(self->request->model->worker, self->job, patience, self->news);
        self->ended = status == JOB_OVER;
        if (!self->ended && peer_has_gone(socket)) return false;
        if (status != JOB_QUIET) write_news(self);
        if (!self->output.length && seconds_now() >= deadline) write_keep_alive(self);
    }
    return true;
}

token_usage reply_usage(const reply *self) {
    token_usage usage = {0};
    for (int i = 0; i < self->job->answer_count; i++) {
        const felsic_state *state = &self->news[i].state;
        usage.generated += state->token_count;
        if (i % self->request->copies) continue;
        int length;
        felsic_prompt_tokens(self->job->prompts[i / self->request->copies], &length);
        usage.prompt += length;
        usage.cached += state->prompt_reused;
    }
    return usage;
}

const char *finish_reason(const news *ended, bool names_calls) {
    if (ended->state.finish == FELSIC_LENGTH) return "length";
    return names_calls && ended->state.call_count ? "tool_calls" : "stop";
}
