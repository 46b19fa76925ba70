/* Puts a chat, as clients send it, into the form that one template reads. */
#ifndef FELSIC_TEXT_TEMPLATE_HISTORY_H
#define FELSIC_TEXT_TEMPLATE_HISTORY_H

#include "base/json.h"
#include "text/template/dialect.h"

/* Rewrites `chat`, an object of "messages" and variables. Refuses tools, documents and calls that
 * the template would leave out. */
bool history_adapt(const dialect *speech, json_object *chat, felsic_error *error);

/* A tool or a call holds its fields under "function", or else directly. */
json_object *function_of(json_object *entry);

#endif
