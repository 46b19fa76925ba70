#include "base/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool buffer_reserve(buffer *self, size_t extra) {
    if (self->failed) return false;
    if (extra < self->capacity - self->length) return true;
    size_t capacity = self->capacity + (extra > self->capacity ? extra : self->capacity) + 64;
    char *data = extra < SIZE_MAX / 4 ? realloc(self->data, capacity) : NULL;
    self->failed = !data;
    if (!data) return false;
    data[self->length] = '\0';
    self->data = data;
    self->capacity = capacity;
    return true;
}

bool buffer_append(buffer *self, const void *bytes, size_t length) {
    if (!buffer_reserve(self, length)) return false;
    if (length) memcpy(self->data + self->length, bytes, length);
    self->length += length;
    self->data[self->length] = '\0';
    return true;
}

bool buffer_printf(buffer *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        self->failed = true;
        return false;
    }
    bool appended = buffer_append(self, text, (size_t)length);
    free(text);
    return appended;
}

void buffer_free(buffer *self) {
    free(self->data);
    *self = (buffer){0};
}
