/* Typed reading of a request's JSON. A member that is absent or null changes nothing; one of the
 * wrong type or range changes nothing either, and is recorded as a 400 that names it. */
#ifndef FELSIC_SERVER_FIELDS_H
#define FELSIC_SERVER_FIELDS_H

#include <string.h>

#include "server/problem.h"

typedef struct {
    json_object *object; /* or NULL, which has no members */
    problem *trouble;
    char path[FIELD_NAME_SIZE]; /* "messages[2]." */
} fields;

/* The message is "NAME " and then the rest. */
void refuse_field(const fields *self, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

json_object *any_field(const fields *self, const char *key);
json_object *typed_field(const fields *self, const char *key, json_type type);
/* NULL for an empty list too. */
json_object *list_field(const fields *self, const char *key);
/* NULL for an empty string too. One that holds a NUL is refused. */
const char *word_field(const fields *self, const char *key);

fields object_field(const fields *self, const char *key);
/* An item, which must be an object, of the list at `key`. */
fields item_fields(const fields *self, const char *key, size_t index);

void read_flag(const fields *self, const char *key, bool *value);
void read_integer(const fields *self, const char *key, int least, int most, int *value);
void read_real(const fields *self, const char *key, double least, double most, float *value);

/* A field that clients know and felsic cannot honour. */
typedef struct {
    const char *key;
    const char *neutral; /* as JSON, the value that asks for nothing; NULL for any empty one */
} unsupported_field;

/* `table` ends with a zeroed row. */
void refuse_unsupported(const fields *self, const unsupported_field *table);

static inline size_t length_of(const json_object *list) {
    return list ? json_object_array_length(list) : 0;
}

static inline bool is_string(const json_object *value) {
    return json_object_is_type(value, json_type_string);
}

static inline bool has_nul(json_object *string) {
    return memchr(json_object_get_string(string), 0, (size_t)json_object_get_string_len(string));
}

#endif
