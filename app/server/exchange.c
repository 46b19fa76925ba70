#include "server/exchange.h"

#include <microhttpd.h>
#include <stdio.h>

#include "console.h"

enum { BLOCK_BYTES = 16 << 10 };
static const char JSON_TYPE[] = "application/json; charset=utf-8";

const char *exchange_header(const exchange *self, const char *name) {
    return MHD_lookup_connection_value(self->connection, MHD_HEADER_KIND, name);
}

const served_model *exchange_model(const exchange *self, const fields *body) {
    const char *name = word_field(body, "model");
    /* `name` is the field's older name in Ollama's API. */
    if (!name && is_string(any_field(body, "name"))) name = word_field(body, "name");
    return models_find(&self->server->models, name, body->trouble);
}

bool exchange_hold_bytes(exchange *self, size_t size) {
    if (traffic_hold_bytes(&self->server->traffic, size)) return true;
    refuse(&self->trouble, 429, "server_busy", "the server is receiving over %d MiB at once",
           MAX_ALL_BODIES_MIB);
    return false;
}

static void add_header(struct MHD_Response *response, const char *name, const char *value) {
    if (value) MHD_add_response_header(response, name, value);
}

static void add_cross_origin_headers(const exchange *self, struct MHD_Response *response) {
    add_header(response, "Access-Control-Allow-Origin", self->listed_origin);
    add_header(response, "Access-Control-Allow-Methods", "GET, POST");
    add_header(response, "Access-Control-Allow-Headers",
               exchange_header(self, "Access-Control-Request-Headers"));
    add_header(response, "Access-Control-Expose-Headers", "Retry-After");
}

static void add_status_headers(const exchange *self, int status, struct MHD_Response *response) {
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%d", RETRY_SECONDS);
    if (status == 401) add_header(response, "WWW-Authenticate", "Bearer");
    if (status == 405) add_header(response, "Allow", self->route->method);
    if (status == 429 || status == 503) add_header(response, "Retry-After", seconds);
}

/* If this fails, the status stays 0 and the connection is closed. */
static void queue(exchange *self, int status, const char *type, struct MHD_Response *response) {
    if (!response) return;
    add_header(response, "Content-Type", type);
    add_header(response, "Cache-Control", "no-store");
    add_header(response, "X-Content-Type-Options", "nosniff");
    add_header(response, "X-Accel-Buffering", "no"); /* for nginx, which would hold a stream back */
    add_header(response, "Content-Security-Policy",
               "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
               "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
               "require-trusted-types-for 'script'");
    add_status_headers(self, status, response);
    if (self->listed_origin) add_cross_origin_headers(self, response);
    if (MHD_queue_response(self->connection, (unsigned)status, response) == MHD_YES)
        self->status = status;
    MHD_destroy_response(response);
}

void exchange_send(exchange *self, int status, const char *type, const void *data, size_t length) {
    queue(self, status, type,
          MHD_create_response_from_buffer(length, (void *)data, MHD_RESPMEM_MUST_COPY));
}

static void send_json(exchange *self, int status, json_object *value) {
    bytes line = {0};
    bytes_print(&line, "%s\n", compact_json(value));
    exchange_send(self, status, JSON_TYPE, line.data, line.length);
    bytes_free(&line);
    json_object_put(value);
}

void exchange_send_json(exchange *self, json_object *value) {
    send_json(self, 200, value);
}

void exchange_send_problem(exchange *self) {
    if (self->trouble.status == STATUS_CLIENT_GONE) return;
    bool for_ollama = strncmp(self->path, "/api/", 5) == 0;
    send_json(self, self->trouble.status, problem_json(&self->trouble, for_ollama));
}

static bool await_output(const exchange *self) {
    return reply_continue(self->reply, self->socket, self->server->options->keep_alive);
}

static ssize_t read_output(void *user, uint64_t position, char *block, size_t room) {
    (void)position;
    exchange *self = user;
    bytes *output = &self->reply->output;
    if (self->output_sent == output->length) {
        self->output_sent = output->length = 0;
        if (!await_output(self)) return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    /* A stream has told of its failure. A plain body is broken off, or it would pass for a 200. */
    if (output->length == 0)
        return reply_failure(self->reply) && !self->reply->request->streams
                   ? MHD_CONTENT_READER_END_WITH_ERROR
                   : MHD_CONTENT_READER_END_OF_STREAM;
    size_t count = output->length - self->output_sent;
    if (count > room) count = room;
    memcpy(block, output->data + self->output_sent, count);
    self->output_sent += count;
    return (ssize_t)count;
}

void exchange_send_reply(exchange *self) {
    const reply *begun = self->reply;
    if (!await_output(self)) return;
    if (reply_failure(begun)) {
        self->trouble = *reply_failure(begun);
        exchange_send_problem(self);
        return;
    }
    bool is_whole = begun->ended && !begun->request->streams;
    queue(self, 200, reply_content_type(begun),
          MHD_create_response_from_callback(is_whole ? begun->output.length : MHD_SIZE_UNKNOWN,
                                            BLOCK_BYTES, read_output, self, NULL));
}
