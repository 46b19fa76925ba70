#include "server/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

address_kind classify_address(const char *text) {
    struct in6_addr address;
    if (inet_pton(AF_INET, text, &address) == 1)
        return address.s6_addr[0] == IN_LOOPBACKNET ? LOOPBACK_ADDRESS : OTHER_ADDRESS;
    if (inet_pton(AF_INET6, text, &address) == 1)
        return IN6_IS_ADDR_LOOPBACK(&address) ? LOOPBACK_ADDRESS : OTHER_ADDRESS;
    return NOT_AN_ADDRESS;
}

/* With the port that the system chose, if it was asked to. */
static void write_url(listener *self, const char *host) {
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[8] = "";
    if (getsockname(self->socket, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    snprintf(self->url, sizeof self->url, strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s",
             host, port);
}

static bool bind_to(listener *self, const struct addrinfo *address) {
    int on = 1;
    self->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return self->socket >= 0 &&
           setsockopt(self->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           bind(self->socket, address->ai_addr, address->ai_addrlen) == 0;
}

bool listener_bind(listener *self, const serve_options *options, felsic_error *error) {
    const char *host = strcmp(options->host, "localhost") == 0 ? "127.0.0.1" : options->host;
    address_kind kind = classify_address(host);
    *self = (listener){.socket = -1, .is_loopback = kind == LOOPBACK_ADDRESS};
    if (kind == NOT_AN_ADDRESS)
        return fail(error, "--host takes an address such as 0.0.0.0 or ::1, not '%s'", host);
    if (!self->is_loopback && !options->api_key)
        return fail(error, "other machines could reach %s: give --api-key, or set FELSIC_API_KEY",
                    host);
    char port[16];
    snprintf(port, sizeof port, "%d", options->port);
    struct addrinfo *address, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    int fault = getaddrinfo(host, port, &hints, &address);
    if (fault) return fail(error, "cannot listen on %s: %s", host, gai_strerror(fault));
    bool bound = bind_to(self, address) ||
                 fail(error, "cannot listen on %s port %s: %s", host, port, strerror(errno));
    freeaddrinfo(address);
    if (bound) write_url(self, host);
    return bound;
}

bool listener_listen(const listener *self, felsic_error *error) {
    return listen(self->socket, SOMAXCONN) == 0 ||
           fail(error, "cannot listen on %s: %s", self->url, strerror(errno));
}

void listener_close(listener *self) {
    if (self->socket >= 0) close(self->socket);
    self->socket = -1;
}
