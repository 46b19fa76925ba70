/* The socket that the server listens on. */
#ifndef FELSIC_SERVER_LISTENER_H
#define FELSIC_SERVER_LISTENER_H

#include "arguments.h"

typedef struct {
    int socket; /* negative when closed, or handed on */
    bool is_loopback;
    char url[128];
} listener;

/* Refuses any but a loopback address unless there is a key. Close the listener even on failure. */
bool listener_bind(listener *self, const serve_options *options, felsic_error *error);
bool listener_listen(const listener *self, felsic_error *error);
void listener_close(listener *self);

typedef enum { NOT_AN_ADDRESS, LOOPBACK_ADDRESS, OTHER_ADDRESS } address_kind;

/* Of an IPv4 or IPv6 address in numbers. It looks up no name. */
address_kind classify_address(const char *text);

#endif
