/* Turns tokens' bytes into text that is safe to show: whole UTF-8, with U+FFFD for invalid bytes,
 * and nothing that may yet prove to be a stop string. A zeroed stream may be reset or freed. */
#ifndef FELSIC_TEXT_STREAM_H
#define FELSIC_TEXT_STREAM_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    buffer text;
    size_t ready;    /* bytes of `text` that are final */
    bool stopped;    /* a stop string was met; `ready` ends before it */
    buffer stops;    /* each followed by a NUL */
    char pending[4]; /* the start of a character */
    size_t pending_length;
} text_stream;

/* Begins an answer. Copies the stop strings. The one that starts first in the text wins, however
 * the text is cut into pushes. */
bool text_stream_reset(text_stream *stream, const char *const *stop, int stop_count,
                       felsic_error *error);
bool text_stream_push(text_stream *stream, const char *bytes, size_t length, felsic_error *error);
/* Releases what was held back, up to a stop string if that holds one. */
bool text_stream_finish(text_stream *stream, felsic_error *error);
void text_stream_free(text_stream *stream);

#endif
