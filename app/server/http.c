#include "server/http.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>

#include "heap.h"
#include "server/body.h"
#include "server/guard.h"
#include "server/log.h"
#include "server/routes.h"

static const size_t MAX_BODY_BYTES = (size_t)MAX_BODY_MIB << 20;
static const double LINGER_SECONDS = 2;

static void check_size(exchange *self, unsigned long long size) {
    if (size > MAX_BODY_BYTES)
        refuse(&self->trouble, 413, "request_too_large", "the body is over %d MiB", MAX_BODY_MIB);
}

static void check_headers(exchange *self, const char *method) {
    problem *trouble = &self->trouble;
    const char *host = exchange_header(self, "Host"), *origin = exchange_header(self, "Origin");
    guard_host(self->server, host, trouble);
    guard_origin(self->server, origin, host, trouble);
    if (origin_is_listed(self->server, origin)) self->listed_origin = origin;
    self->route = find_route(method, self->path);
    if (!self->route || !self->route->needs_no_key)
        guard_key(self->server, exchange_header(self, "Authorization"), trouble);
    if (!self->route)
        refuse(trouble, 404, NULL, "this server has no %.100s", self->path);
    else if (!route_takes(self->route, method))
        refuse(trouble, 405, NULL, "%.100s takes %s", self->path, self->route->method);
    const char *length = exchange_header(self, "Content-Length");
    if (length) check_size(self, strtoull(length, NULL, 10));
}

static exchange *begin(server *owner, struct MHD_Connection *connection, const char *method,
                       const char *path) {
    exchange *self = must(malloc(sizeof *self));
    *self = (exchange){
        .server = owner,
        .connection = connection,
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .began = seconds_now(),
        .path = path};
    bool open = traffic_enter(&owner->traffic);
    check_headers(self, method);
    if (!open) refuse(&self->trouble, 503, "draining", "the server is shutting down");
    return self;
}

static void drop_body(exchange *self) {
    traffic_release_bytes(&self->server->traffic, self->body.length);
    bytes_free(&self->body);
}

/* No response can be sent in the middle of a body, so a refused one is read on, up to a point. */
static bool receive(exchange *self, const char *data, size_t size) {
    self->received += size;
    check_size(self, self->received);
    if (!self->trouble.status && !bytes_reserve(&self->body, size))
        refuse(&self->trouble, 503, NULL, "not enough memory for the body");
    if (!self->trouble.status) exchange_hold_bytes(self, size);
    if (self->trouble.status)
        drop_body(self);
    else
        bytes_add(&self->body, data, size);
    return self->received <= 2 * MAX_BODY_BYTES;
}

static void handle_post(exchange *self) {
    self->lane = &self->server->traffic.main_lane;
    traffic_begin_reading(&self->server->traffic, self->lane);
    fields body = {parse_body(&self->body, &self->parsed_bytes, &self->trouble), &self->trouble,
                   ""};
    drop_body(self);
    if (body.object) self->route->handle(self, &body);
    json_object_put(body.object);
    traffic_end_reading(&self->server->traffic, self->lane);
}

static void respond(exchange *self) {
    self->body_is_whole = true;
    /* Our own work is not the client's idleness. */
    MHD_set_connection_option(self->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    if (!self->trouble.status && route_takes(self->route, "POST"))
        handle_post(self);
    else if (!self->trouble.status)
        self->route->handle(self, &(fields){.trouble = &self->trouble});
    if (self->trouble.status)
        exchange_send_problem(self);
    else if (self->reply)
        exchange_send_reply(self);
    MHD_set_connection_option(self->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)IDLE_SECONDS);
}

/* Called with the headers, then with each piece of the body, then once more. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **slot) {
    (void)version;
    exchange *self = *slot;
    if (!self) {
        *slot = self = begin(user, connection, method, path);
        if (!self->trouble.status) return MHD_YES;
        exchange_send_problem(self);
    } else if (*size) {
        bool goes_on = receive(self, data, *size);
        *size = 0;
        return goes_on ? MHD_YES : MHD_NO;
    } else {
        respond(self);
    }
    return self->status ? MHD_YES : MHD_NO;
}

/* Closing on a client that is still sending would reset the connection, and lose it the refusal. */
static void linger(int socket) {
    shutdown(socket, SHUT_WR);
    char unwanted[16 << 10];
    for (double end = seconds_now() + LINGER_SECONDS; seconds_now() < end;) {
        struct pollfd watched = {.fd = socket, .events = POLLIN};
        if (poll(&watched, 1, 100) > 0 && recv(socket, unwanted, sizeof unwanted, 0) <= 0) return;
    }
}

/* The status that the client ought to have seen, had it been known in time. */
static int outcome(const exchange *self, bool completed) {
    if (self->reply && reply_failure(self->reply)) return reply_failure(self->reply)->status;
    if (self->trouble.status) return self->trouble.status;
    return completed && self->status ? self->status : STATUS_CLIENT_GONE;
}

static void on_end(void *user, struct MHD_Connection *connection, void **slot,
                   enum MHD_RequestTerminationCode how) {
    (void)connection;
    server *owner = user;
    exchange *self = *slot;
    if (!self) return;
    *slot = NULL;
    bool completed = how == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    int status = outcome(self, completed);
    if (self->reply) reply_stop(self->reply);
    log_request(self, status);
    reply_free(self->reply);
    drop_body(self);
    if (self->received) heap_trim();
    traffic_leave(&owner->traffic, route_name(self->route), status);
    if (completed && !self->body_is_whole) linger(self->socket);
    free(self);
}

bool http_start(server *self, felsic_error *error) {
    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, self->listener.socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_KIB << 10, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    self->daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
                         0, NULL, NULL, on_request, self, MHD_OPTION_NOTIFY_COMPLETED, on_end, self,
                         MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (!self->daemon) return fail(error, "cannot start the HTTP server on %s", self->listener.url);
    self->listener.socket = -1;
    return true;
}

void http_stop(server *self) {
    if (self->daemon) MHD_stop_daemon(self->daemon);
}
