/* One HTTP request and its response. Each connection has a thread, so a handler may wait. */
#ifndef FELSIC_SERVER_EXCHANGE_H
#define FELSIC_SERVER_EXCHANGE_H

#include "server/reply.h"
#include "server/state.h"

typedef struct exchange exchange;

typedef struct {
    const char *method;
    const char *path; /* one that ends in '*' takes any rest */
    /* Sends a response, starts `reply`, or records a problem. `body` is empty for a GET. */
    void (*handle)(exchange *self, const fields *body);
    const dialect *dialect;
    bool needs_no_key;
} route;

struct exchange {
    server *server;
    struct MHD_Connection *connection;
    int socket;
    double began;
    const route *route; /* or NULL */
    const char *path;
    const char *listed_origin; /* that of a foreign page which is allowed, or NULL */
    bytes body;
    size_t received;
    size_t parsed_bytes;
    lane *lane; /* while it is read */
    bool body_is_whole;
    problem trouble;
    reply *reply;
    size_t output_sent;
    int status; /* 0 until a response is queued */
};

const char *exchange_header(const exchange *self, const char *name);
/* The model that the body names. */
const served_model *exchange_model(const exchange *self, const fields *body);

/* Counts `size` among all bodies, or records a problem. */
bool exchange_hold_bytes(exchange *self, size_t size);

/* `data` is copied. */
void exchange_send(exchange *self, int status, const char *type, const void *data, size_t length);
/* Releases `value`. */
void exchange_send_json(exchange *self, json_object *value);
void exchange_send_problem(exchange *self);
/* Waits for the reply's first output, so that an early failure still gets its status. */
void exchange_send_reply(exchange *self);

#endif
