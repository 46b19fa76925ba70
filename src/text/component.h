/* Reading the parts of tokenizer.json, each an object with a "type". */
#ifndef FELSIC_TEXT_COMPONENT_H
#define FELSIC_TEXT_COMPONENT_H

#include "base/json.h"

typedef struct {
    const char *bytes;
    size_t length;
} text_span;

typedef bool component_reader(void *target, const char *type, const json_object *component,
                              felsic_error *error);

/* Reads parent[key], or each item of its `list_key` if it is a Sequence. Null reads nothing. */
bool component_read(const json_object *parent, const char *key, const char *list_key,
                    component_reader *read, void *target, felsic_error *error);

/* Leaves `value` as it is when the key is absent or null. */
bool component_flag(const json_object *component, const char *key, bool *value,
                    felsic_error *error);

/* The bytes are NULL unless `value` is a string. */
text_span component_text(json_object *value);

#define unsupported_type(error, type) \
    failure(error, FELSIC_UNSUPPORTED, "type %s is not supported", type)

#endif
