/* Writing items and records: JSON objects on one line, always valid UTF-8. */
#ifndef FELSIC_API_BATCH_LINE_H
#define FELSIC_API_BATCH_LINE_H

#include <nettle/sha2.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/json_text.h"

/* These add a member, and open the object if `line` is empty. Bytes that are not UTF-8, as in an
 * old file's name, are written as %XX. */
void line_add_json(buffer *line, const char *key, const char *json);
/* Adds nothing for NULL. */
void line_add_value(buffer *line, const char *key, json_object *value);
void line_add_text(buffer *line, const char *key, const char *text, size_t length);
void line_add_string(buffer *line, const char *key, const char *text);
void line_add_integer(buffer *line, const char *key, int value);

/* Fails for JSON that is nested too deeply to be read back from within a line. */
bool line_can_hold(const char *json, felsic_error *error);

/* Appends `text`, spelt as a line spells a name. */
void append_utf8(buffer *to, const char *text);
/* True if both have that string. */
bool json_same_string(const json_object *a, const json_object *b, const char *key);

typedef struct {
    char text[17];
} short_digest;

short_digest digest_finish(struct sha256_ctx *hash);

/* Hands a buffer's text to the caller, or frees it and gives NULL if it failed. */
char *buffer_release(buffer *text, const char *what, felsic_error *error);

#endif
