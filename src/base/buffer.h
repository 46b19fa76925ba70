/* A growing run of bytes, always followed by a NUL once it has any. A zeroed buffer is empty.
 * A failed append is remembered and later ones do nothing, so a writer may check once. */
#ifndef FELSIC_BASE_BUFFER_H
#define FELSIC_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} buffer;

/* Makes room for `extra` more bytes. */
bool buffer_reserve(buffer *self, size_t extra);
bool buffer_append(buffer *self, const void *bytes, size_t length);
bool buffer_printf(buffer *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
void buffer_free(buffer *self);

#endif
