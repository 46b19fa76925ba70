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

/* The character that stands for a space in SentencePiece-style tokens. */
typedef struct {
    char bytes[4];
    size_t length;
} space_marker;

bool component_marker(const json_object *component, const char *key, space_marker *marker,
                      felsic_error *error);
/* False for an empty marker. */
bool starts_with_marker(text_span text, const space_marker *marker);

/* Which stretches of text between added tokens are given a leading space. */
typedef enum { PREPEND_NEVER, PREPEND_FIRST, PREPEND_ALWAYS } prepend_scheme;

/* A Metaspace, as a pre-tokenizer or as a decoder. */
bool component_metaspace(const json_object *component, space_marker *marker, prepend_scheme *scheme,
                         felsic_error *error);

#define unsupported_type(error, type) \
    failure(error, FELSIC_UNSUPPORTED, "type %s is not supported", type)

#endif
