#include "api/batch/line.h"

#include <nettle/base16.h>
#include <stdio.h>
#include <string.h>

#include "text/characters.h"

/* Some readers also end a line at these. */
static bool ends_a_line(int32_t code) {
    return code == 0x85 || code == 0x2028 || code == 0x2029;
}

static void append_characters(buffer *to, const char *text, bool is_json) {
    for (const char *end = text + strlen(text); text < end;) {
        character next = character_first(text, (size_t)(end - text));
        if (next.length == 0)
            buffer_printf(to, "%%%02X", (unsigned char)*text);
        else if (is_json && ends_a_line(next.code))
            buffer_printf(to, "\\u%04x", (unsigned)next.code);
        else
            buffer_append(to, is_json && next.code < ' ' ? " " : text, next.length);
        text += next.length ? next.length : 1;
    }
}

void append_utf8(buffer *to, const char *text) {
    append_characters(to, text, false);
}

bool json_same_string(const json_object *a, const json_object *b, const char *key) {
    const char *first = json_string_member(a, key), *second = json_string_member(b, key);
    return first && second && strcmp(first, second) == 0;
}

bool line_can_hold(const char *json, felsic_error *error) {
    buffer list = {0};
    out_of_memory(error, "a line");
    json_object *parsed = json && buffer_printf(&list, "[%s]", json)
                              ? json_parse(list.data, list.length, json_type_array, error)
                              : NULL;
    json_object_put(parsed);
    buffer_free(&list);
    if (parsed || error->status == FELSIC_NO_MEMORY) return parsed != NULL;
    return failure(error, FELSIC_TOO_LARGE, "the request is nested too deeply");
}

void line_add_json(buffer *line, const char *key, const char *json) {
    buffer_printf(line, "%c\"%s\":", line->length ? ',' : '{', key);
    if (json)
        append_characters(line, json, true);
    else
        line->failed = true;
}

void line_add_value(buffer *line, const char *key, json_object *value) {
    if (value) line_add_json(line, key, json_compact(value));
}

void line_add_text(buffer *line, const char *key, const char *text, size_t length) {
    json_object *value = json_object_new_string_len(text ? text : "", (int)length);
    line_add_json(line, key, value ? json_compact(value) : NULL);
    json_object_put(value);
}

void line_add_string(buffer *line, const char *key, const char *text) {
    line_add_text(line, key, text, strlen(text));
}

void line_add_integer(buffer *line, const char *key, int value) {
    char digits[16];
    snprintf(digits, sizeof digits, "%d", value);
    line_add_json(line, key, digits);
}

short_digest digest_finish(struct sha256_ctx *hash) {
    short_digest digest = {0};
    uint8_t bytes[sizeof digest.text / 2];
    sha256_digest(hash, sizeof bytes, bytes);
    base16_encode_update(digest.text, sizeof bytes, bytes);
    return digest;
}

char *buffer_release(buffer *text, const char *what, felsic_error *error) {
    if (buffer_reserve(text, 0)) return text->data;
    buffer_free(text);
    out_of_memory(error, what);
    return NULL;
}
