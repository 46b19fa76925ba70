#include "server/server.h"

#include <stdlib.h>

#include "heap.h"
#include "server/http.h"
#include "server/state.h"

server *server_create(const serve_options *options, felsic_error *error) {
    server *self = must(calloc(1, sizeof *self));
    self->options = options;
    heap_keep_small();
    traffic_init(&self->traffic);
    if (listener_bind(&self->listener, options, error)) return self;
    server_free(self);
    return NULL;
}

bool server_add_model(server *self, const model_offer *offer, felsic_error *error) {
    return models_add(&self->models, offer, self->options, error);
}

bool server_add_adapter(server *self, const adapter_offer *offer, felsic_error *error) {
    return models_add_adapter(&self->models, offer, error);
}

bool server_start(server *self, felsic_error *error) {
    return listener_listen(&self->listener, error) && http_start(self, error);
}

const char *server_url(const server *self) {
    return self->listener.url;
}

int server_drain(server *self) {
    return traffic_drain(&self->traffic);
}

void server_free(server *self) {
    if (!self) return;
    /* To the requests under way this is a disconnect, and the workers see them out. */
    http_stop(self);
    models_free(&self->models);
    listener_close(&self->listener);
    traffic_free(&self->traffic);
    free(self);
}
