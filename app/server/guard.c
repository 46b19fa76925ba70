#include "server/guard.h"

#include <nettle/memops.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { HOST_SIZE = 256 };

static bool is_listed(const string_list *list, const char *name) {
    for (int i = 0; i < list->count; i++)
        if (strcasecmp(list->items[i], name) == 0) return true;
    return false;
}

/* Drops the port and an IPv6 address's brackets. False if the header has any other form. */
static bool name_in(const char *host, char name[HOST_SIZE]) {
    bool bracketed = host[0] == '[';
    size_t length = strcspn(host + bracketed, bracketed ? "]" : ":");
    const char *rest = host + bracketed + length;
    if (length >= HOST_SIZE || (bracketed && *rest++ != ']')) return false;
    snprintf(name, HOST_SIZE, "%.*s", (int)length, host + bracketed);
    return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static bool is_own_name(const server *self, const char *name) {
    address_kind kind = classify_address(name);
    if (kind == LOOPBACK_ADDRESS || strcasecmp(name, "localhost") == 0) return true;
    if (self->listener.is_loopback) return false;
    /* Port forwarding hides which addresses are ours, and only a name can be rebound. */
    char machine[HOST_SIZE] = "";
    return kind == OTHER_ADDRESS ||
           (gethostname(machine, sizeof machine - 1) == 0 && strcasecmp(name, machine) == 0);
}

/* A page whose own name has been pointed at this machine still sends that name. */
void guard_host(const server *self, const char *host, problem *trouble) {
    char name[HOST_SIZE];
    if (!host) return; /* not a browser */
    if (name_in(host, name) && (is_own_name(self, name) || is_listed(&self->options->hosts, name)))
        return;
    refuse(trouble, 403, "foreign_host",
           "the Host '%.100s' is not this server's (see --allow-host)", host);
}

bool origin_is_listed(const server *self, const char *origin) {
    return origin && is_listed(&self->options->origins, origin);
}

static bool is_same_origin(const char *origin, const char *host) {
    static const char *const SCHEMES[] = {"http://", "https://"};
    for (size_t i = 0; host && i < COUNT_OF(SCHEMES); i++) {
        size_t length = strlen(SCHEMES[i]);
        if (strncmp(origin, SCHEMES[i], length) == 0) return strcasecmp(origin + length, host) == 0;
    }
    return false;
}

void guard_origin(const server *self, const char *origin, const char *host, problem *trouble) {
    if (!origin || is_same_origin(origin, host) || origin_is_listed(self, origin)) return;
    refuse(trouble, 403, "foreign_origin",
           "pages from the Origin '%.100s' may not call this server (see --allow-origin)", origin);
}

void guard_key(const server *self, const char *authorization, problem *trouble) {
    static const char SCHEME[] = "Bearer ";
    const char *key = self->options->api_key;
    if (!key) return;
    if (authorization && strncasecmp(authorization, SCHEME, strlen(SCHEME)) == 0) {
        const char *given = authorization + strlen(SCHEME);
        if (strlen(given) == strlen(key) && memeql_sec(given, key, strlen(key))) return;
    }
    refuse(trouble, 401, "invalid_api_key", "%s",
           authorization ? "the API key is wrong"
                         : "this server needs its API key, as 'Authorization: Bearer KEY'");
}
