/* A growing run of bytes: text, or an array of one type. A zeroed one is empty. */
#ifndef FELSIC_SERVER_BYTES_H
#define FELSIC_SERVER_BYTES_H

#include <json-c/json.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *data; /* followed by a NUL, once anything has been added */
    size_t length, room;
} bytes;

/* False if memory runs out, where adding would end the program. */
bool bytes_reserve(bytes *self, size_t extra);
void bytes_add(bytes *self, const void *data, size_t length);
void bytes_print(bytes *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds text, writing a NUL, or a byte that is no part of a UTF-8 character, as \xNN. */
void bytes_add_legible(bytes *self, const char *text, size_t length);
void bytes_free(bytes *self);

json_object *bytes_to_json(const bytes *self);
/* A string as bytes_add_legible() writes it. */
json_object *legible_json(const char *text, size_t length);

#endif
