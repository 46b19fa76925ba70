#include "text/vocabulary.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "text/characters.h"

enum { MAX_ID = (1 << 24) - 1, SOFT_HYPHEN = 0xAD };

/* Printable Latin-1 stands for itself. The other bytes take the codes from U+0100 on, in order. */
enum { LOW_CODES = 0x100, HIGH_CODES = LOW_CODES + 0x21, SOFT_HYPHEN_CODE = HIGH_CODES + 0x22 };

static int32_t code_of_byte(int byte) {
    if (byte <= ' ') return LOW_CODES + byte;
    if (byte >= 0x7F && byte <= 0xA0) return HIGH_CODES + byte - 0x7F;
    return byte == SOFT_HYPHEN ? SOFT_HYPHEN_CODE : byte;
}

/* Negative for a character that stands for no byte. */
static int byte_of_code(int32_t code) {
    if (code < LOW_CODES) return code_of_byte(code) == code ? code : -1;
    if (code < HIGH_CODES) return code - LOW_CODES;
    if (code < SOFT_HYPHEN_CODE) return code - HIGH_CODES + 0x7F;
    return code == SOFT_HYPHEN_CODE ? SOFT_HYPHEN : -1;
}

bool spell_bytes(text_span bytes, buffer *spelling) {
    spelling->length = 0;
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t encoded[4];
        int32_t code = code_of_byte((unsigned char)bytes.bytes[i]);
        buffer_append(spelling, encoded, (size_t)utf8proc_encode_char(code, encoded));
    }
    return !spelling->failed;
}

/* A spelling with a character from outside the alphabet stands for itself. */
static size_t unspell(text_span spelling, char *bytes) {
    size_t length = 0;
    for (size_t at = 0; at < spelling.length;) {
        character next = character_first(spelling.bytes + at, spelling.length - at);
        int byte = next.length ? byte_of_code(next.code) : -1;
        if (byte < 0) {
            memcpy(bytes, spelling.bytes, spelling.length);
            return spelling.length;
        }
        bytes[length++] = (char)byte;
        at += next.length;
    }
    return length;
}

int32_t spelling_id(const json_object *spellings, const char *spelling) {
    const json_object *id = json_member(spellings, spelling);
    return id ? json_object_get_int(id) : NO_TOKEN;
}

bool vocabulary_set(vocabulary *self, int32_t id, text_span spelling, felsic_error *error) {
    if (!buffer_reserve(&self->bytes, spelling.length))
        return out_of_memory(error, "the vocabulary");
    size_t length = unspell(spelling, self->bytes.data + self->bytes.length);
    self->entries[id].present = true;
    self->entries[id].offset = (uint32_t)self->bytes.length;
    self->entries[id].length = (uint32_t)length;
    self->bytes.length += length;
    if (id >= self->size) self->size = id + 1;
    return true;
}

static bool find_id_limit(json_object *spellings, int32_t *limit, felsic_error *error) {
    *limit = 0;
    json_object_object_foreach(spellings, spelling, value) {
        int32_t id = json_object_is_type(value, json_type_int) ? json_object_get_int(value) : -1;
        if (id < 0 || id > MAX_ID)
            return failure(error, FELSIC_BAD_INPUT,
                           "model.vocab: the id of \"%s\" is not a whole number from 0 to %d",
                           spelling, MAX_ID);
        if (id >= *limit) *limit = id + 1;
    }
    return true;
}

bool vocabulary_load(vocabulary *self, json_object *spellings, size_t extra, felsic_error *error) {
    if (!json_object_is_type(spellings, json_type_object) || !json_object_object_length(spellings))
        return failure(error, FELSIC_BAD_INPUT, "model.vocab is missing or empty");
    int32_t limit;
    if (!find_id_limit(spellings, &limit, error)) return false;
    self->entries = allocate((size_t)limit + extra, sizeof *self->entries, "the vocabulary", error);
    if (!self->entries) return false;
    json_object_object_foreach(spellings, spelling, value) {
        int32_t id = json_object_get_int(value);
        if (self->entries[id].present)
            return failure(error, FELSIC_BAD_INPUT, "model.vocab: two tokens have the id %d", id);
        if (!vocabulary_set(self, id, (text_span){spelling, strlen(spelling)}, error)) return false;
    }
    return true;
}

void vocabulary_free(vocabulary *self) {
    free(self->entries);
    buffer_free(&self->bytes);
}
