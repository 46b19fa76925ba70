/* From a request's bytes to JSON, within the limits. */
#ifndef FELSIC_SERVER_BODY_H
#define FELSIC_SERVER_BODY_H

#include "server/bytes.h"
#include "server/problem.h"

/* Returns an object, or NULL and a problem. It may rewrite `body`. */
json_object *parse_body(bytes *body, problem *trouble);

#endif
