/* Building nested JSON. The calls that add an object or a list return it, to be filled. */
#ifndef FELSIC_SERVER_WRITING_H
#define FELSIC_SERVER_WRITING_H

#include <string.h>
#include <time.h>

#include "console.h"

static inline json_object *new_object(void) {
    return must(json_object_new_object());
}

static inline json_object *new_list(void) {
    return must(json_object_new_array_ext(2));
}

static inline json_object *put_object(json_object *parent, const char *key) {
    json_object *child = new_object();
    put_value(parent, key, child);
    return child;
}

static inline json_object *put_list(json_object *parent, const char *key) {
    json_object *child = new_list();
    put_value(parent, key, child);
    return child;
}

static inline void put_flag(json_object *parent, const char *key, bool value) {
    put_value(parent, key, json_object_new_boolean(value));
}

static inline void put_string_or_null(json_object *parent, const char *key, const char *value) {
    if (value)
        put_string(parent, key, value);
    else
        put_null(parent, key);
}

static inline json_object *append_object(json_object *list) {
    json_object *child = new_object();
    append_value(list, child);
    return child;
}

/* A value that is written as `text`, which is JSON already, but on one line. */
static inline json_object *verbatim_json(const char *text) {
    char *line = must(strdup(text));
    for (char *c = line; (c = strpbrk(c, "\r\n"));) *c = ' ';
    json_object *value = must(json_object_new_boolean(false));
    json_object_set_serializer(value, json_object_userdata_to_json_string, line,
                               json_object_free_userdata);
    return value;
}

typedef struct {
    char text[32];
} date;

/* In UTC, as RFC 3339 has it. */
static inline date date_of(time_t when) {
    date written;
    strftime(written.text, sizeof written.text, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&when, &(struct tm){0}));
    return written;
}

#endif
