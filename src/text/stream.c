#include "text/stream.h"

#include <string.h>

#include "text/characters.h"

static const char REPLACEMENT[] = "\xEF\xBF\xBD";

bool text_stream_reset(text_stream *stream, const char *const *stop, int stop_count,
                       felsic_error *error) {
    *stream = (text_stream){
        .text = {.data = stream->text.data, .capacity = stream->text.capacity},
        .stops = {.data = stream->stops.data, .capacity = stream->stops.capacity},
    };
    buffer_append(&stream->text, "", 0);
    for (int i = 0; i < stop_count; i++) {
        size_t length = stop[i] ? strlen(stop[i]) : 0;
        if (!length) return failure(error, FELSIC_BAD_INPUT, "a stop string is empty");
        if (characters_valid_length(stop[i], length) < length)
            return failure(error, FELSIC_BAD_INPUT, "a stop string is not valid UTF-8");
        buffer_append(&stream->stops, stop[i], length + 1);
    }
    return !(stream->text.failed || stream->stops.failed) || out_of_memory(error, "the answer");
}

/* Whether the pending bytes and one more are a character or the start of one. */
static bool continues_character(const text_stream *stream, char byte) {
    size_t count = stream->pending_length;
    if (!count)
        return (unsigned char)byte < 0x80 ||
               ((unsigned char)byte >= 0xC2 && (unsigned char)byte <= 0xF4);
    /* Past the second byte, any continuation byte is as good as another. */
    char padded[4] = "\x80\x80\x80\x80";
    memcpy(padded, stream->pending, count);
    padded[count] = byte;
    return character_first(padded, sizeof padded).length != 0;
}

static void replace_pending(text_stream *stream) {
    buffer_append(&stream->text, REPLACEMENT, sizeof REPLACEMENT - 1);
    stream->pending_length = 0;
}

/* One U+FFFD replaces each longest run of bytes that began a character, or else a single byte. */
static void add_byte(text_stream *stream, char byte) {
    if (stream->pending_length && !continues_character(stream, byte)) replace_pending(stream);
    if (!continues_character(stream, byte)) {
        replace_pending(stream);
        return;
    }
    stream->pending[stream->pending_length++] = byte;
    if (!character_first(stream->pending, stream->pending_length).length) return;
    buffer_append(&stream->text, stream->pending, stream->pending_length);
    stream->pending_length = 0;
}

typedef enum { STOP_ABSENT, STOP_POSSIBLE, STOP_FOUND } stop_match;

static stop_match stop_at_ready(const text_stream *stream) {
    const char *text = stream->text.data + stream->ready;
    size_t rest = stream->text.length - stream->ready;
    stop_match match = STOP_ABSENT;
    for (size_t at = 0, length; at < stream->stops.length; at += length + 1) {
        const char *stop = stream->stops.data + at;
        length = strlen(stop);
        if (memcmp(text, stop, length < rest ? length : rest) != 0) continue;
        if (length <= rest) return STOP_FOUND;
        match = STOP_POSSIBLE;
    }
    return match;
}

static bool release(text_stream *stream, bool finished, felsic_error *error) {
    if (stream->text.failed) return out_of_memory(error, "the answer");
    for (; stream->ready < stream->text.length; stream->ready++) {
        stop_match match = stop_at_ready(stream);
        stream->stopped = match == STOP_FOUND;
        if (stream->stopped || (match == STOP_POSSIBLE && !finished)) break;
    }
    if (stream->stopped) {
        stream->text.length = stream->ready;
        stream->text.data[stream->ready] = '\0';
    }
    return true;
}

bool text_stream_push(text_stream *stream, const char *bytes, size_t length, felsic_error *error) {
    if (stream->stopped) return true;
    for (size_t i = 0; i < length; i++) add_byte(stream, bytes[i]);
    return release(stream, false, error);
}

bool text_stream_finish(text_stream *stream, felsic_error *error) {
    if (stream->stopped) return true;
    if (stream->pending_length) replace_pending(stream);
    return release(stream, true, error);
}

void text_stream_free(text_stream *stream) {
    buffer_free(&stream->text);
    buffer_free(&stream->stops);
    *stream = (text_stream){0};
}
