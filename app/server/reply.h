/* From a job's news to the bytes of a response, in any API's words. */
#ifndef FELSIC_SERVER_REPLY_H
#define FELSIC_SERVER_REPLY_H

#include "server/job.h"

typedef struct reply reply;

/* One endpoint's way of asking and of answering. */
typedef struct {
    bool is_ollama; /* streams lines of JSON, not server-sent events */
    void (*read)(request *into, const fields *body);
    json_object *(*whole)(reply *self);
    /* A stream's records, each given to reply_send(). */
    void (*stream_news)(reply *self, int answer);
    void (*stream_end)(reply *self);
    void (*stream_keep_alive)(reply *self);
} dialect;

struct reply {
    const dialect *dialect;
    job *job;
    const request *request;
    char id[25];
    time_t created;
    news *news; /* the latest, for each answer */
    struct {
        bool begun;
        size_t characters;
    } told[MAX_ANSWERS];
    bytes output; /* that the connection has yet to send */
    bool ended;
};

/* Takes over a prepared job, with its place in the queue, and submits it. */
reply *reply_start(const dialect *words, job *prepared);
/* Stops the job if it is not over, and takes its last counts. It comes before reply_free(). */
void reply_stop(reply *self);
void reply_free(reply *self);

/* Waits until there is output or the reply has ended, at most `keep_alive` seconds, after which the
 * output is something that says nothing. False if the peer of `socket` has gone. */
bool reply_continue(reply *self, int socket, double keep_alive);
/* Once it has ended: why it failed, or NULL. */
const problem *reply_failure(const reply *self);
const char *reply_content_type(const reply *self);

/* Adds a record to the stream, and releases it. */
void reply_send(reply *self, json_object *record);

typedef struct {
    int prompt, cached, generated;
} token_usage;

/* A prompt counts once, however many answers it has. */
token_usage reply_usage(const reply *self);
/* "stop" or "length", or with `names_calls` also "tool_calls". */
const char *finish_reason(const news *ended, bool names_calls);

/* Whether the peer has closed the connection. */
bool peer_has_gone(int socket);

#endif
