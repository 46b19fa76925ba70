/* Parsing with json-c, and typed look-ups. Release a parsed value with json_object_put(). */
#ifndef FELSIC_BASE_JSON_H
#define FELSIC_BASE_JSON_H

#include <json-c/json.h>

#include "base/error.h"

/* Parses one whole value of the given type, within the limits of docs/limits.md. */
json_object *json_parse(const char *text, size_t length, json_type type, felsic_error *error);

/* Parses FOLDER/NAME, which must hold an object. */
json_object *json_read_file(const char *folder, const char *name, felsic_error *error);
/* Likewise, but a file that is not there gives true and NULL. */
bool json_read_optional_file(const char *folder, const char *name, json_object **root,
                             felsic_error *error);

/* These give NULL when `object` is not an object, or the key is absent, null or of another type. */
json_object *json_member(const json_object *object, const char *key);
json_object *json_typed_member(const json_object *object, const char *key, json_type type);
const char *json_string_member(const json_object *object, const char *key);

/* Whether it may stand for a longer integer, which json-c clamps to 64 bits. */
bool json_is_clamped(const json_object *value);

/* 0 for anything but a list. */
size_t json_list_length(const json_object *list);

#endif
