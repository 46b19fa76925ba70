#include "base/json_text.h"

#include "compat/mended_json.h"

const char *json_text(json_object *value, int flags) {
    return serialize_json(value, flags);
}

const char *json_compact(json_object *value) {
    return json_text(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}
