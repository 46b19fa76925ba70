/* libmicrohttpd's side of a request: the guards, the body, the handler and the log line. */
#ifndef FELSIC_SERVER_HTTP_H
#define FELSIC_SERVER_HTTP_H

#include "server/state.h"

/* Takes over the listener's socket. */
bool http_start(server *self, felsic_error *error);
/* Closes every connection, and waits for their threads. */
void http_stop(server *self);

#endif
