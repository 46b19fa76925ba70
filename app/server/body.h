/* From a request's bytes to JSON, within the limits. */
#ifndef FELSIC_SERVER_BODY_H
#define FELSIC_SERVER_BODY_H

#include "server/bytes.h"
#include "server/problem.h"

/* Returns an object and about how much memory it takes, or NULL and a problem. */
json_object *parse_body(const bytes *body, size_t *footprint, problem *trouble);

#endif
