/* The HTTP server, as the `serve` command sees it. */
#ifndef FELSIC_SERVER_SERVER_H
#define FELSIC_SERVER_SERVER_H

#include "arguments.h"

typedef struct server server;

/* Takes the address, so that a port in use is found before any model is loaded. `options` is
 * borrowed for the server's life. */
server *server_create(const serve_options *options, felsic_error *error);

/* `source` is the folder or id that the user gave. The model and the engine are borrowed for the
 * server's life, and only the server may use the engine. A request starts from `defaults`. */
typedef struct {
    const char *source;
    const felsic_model *model;
    felsic_engine *engine;
    felsic_precision precision;
    felsic_request defaults;
} model_offer;

bool server_add_model(server *self, const model_offer *offer, felsic_error *error);

/* To clients it is one more model. The adapter is borrowed for the server's life. */
typedef struct {
    char *name; /* NULL to call it after its source */
    const char *source;
    int base; /* among the models, in the order in which they were added */
    felsic_adapter *adapter;
} adapter_offer;

/* After all of the models. */
bool server_add_adapter(server *self, const adapter_offer *offer, felsic_error *error);

/* Answers requests, on threads of its own, from now on. */
bool server_start(server *self, felsic_error *error);
const char *server_url(const server *self);

/* Refuses new requests from now on. Returns how many are still under way. */
int server_drain(server *self);
/* Breaks off any that are. */
void server_free(server *self);

#endif
