/* Writing JSON. */
#ifndef FELSIC_BASE_JSON_TEXT_H
#define FELSIC_BASE_JSON_TEXT_H

#include <json-c/json.h>

/* With json-c's `flags`. It lasts as long as the value, and is NULL when memory runs out. */
const char *json_text(json_object *value, int flags);
/* On one line, without spaces. */
const char *json_compact(json_object *value);

#endif
