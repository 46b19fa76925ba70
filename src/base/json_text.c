#include "base/json_text.h"

#include <errno.h>

/* json-c leaves out what its buffer cannot grow to hold, and only errno tells. An allocation that
 * succeeds may set that too, but then a second pass needs none. */
const char *json_text(json_object *value, int flags) {
    for (int pass = 0; pass < 2; pass++) {
        errno = 0;
        const char *text = json_object_to_json_string_ext(value, flags);
        if (errno != ENOMEM) return text;
    }
    return NULL;
}

const char *json_compact(json_object *value) {
    return json_text(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}
