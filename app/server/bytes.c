#include "server/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "support.h"

bool bytes_reserve(bytes *self, size_t extra) {
    if (self->length + extra < self->room) return true;
    size_t room = self->length + self->length / 2 + extra + 1;
    char *data = realloc(self->data, room);
    if (data) *self = (bytes){data, self->length, room};
    return data != NULL;
}

void bytes_add(bytes *self, const void *data, size_t length) {
    if (length == 0) return;
    self->data = must(bytes_reserve(self, length) ? self->data : NULL);
    memcpy(self->data + self->length, data, length);
    self->length += length;
    self->data[self->length] = '\0';
}

void bytes_print(bytes *self, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    bytes_add(self, must(length < 0 ? NULL : text), (size_t)length);
    free(text);
}

void bytes_add_legible(bytes *self, const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text + at,
                                                 (utf8proc_ssize_t)(length - at), &character);
        if (size > 0 && character != 0) {
            bytes_add(self, text + at, (size_t)size);
            at += (size_t)size;
        } else {
            bytes_print(self, "\\x%02x", (unsigned char)text[at++]);
        }
    }
}

void bytes_free(bytes *self) {
    free(self->data);
    *self = (bytes){0};
}

json_object *bytes_to_json(const bytes *self) {
    return must(json_object_new_string_len(self->length ? self->data : "", (int)self->length));
}

json_object *legible_json(const char *text, size_t length) {
    bytes legible = {0};
    bytes_add_legible(&legible, text, length);
    json_object *string = bytes_to_json(&legible);
    bytes_free(&legible);
    return string;
}
