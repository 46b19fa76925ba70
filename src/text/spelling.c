#include "text/spelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "text/characters.h"

enum { SOFT_HYPHEN = 0xAD };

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
static size_t unspell_byte_level(text_span spelling, char *bytes) {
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

static bool is_byte_token(text_span spelling) {
    const unsigned char *c = (const unsigned char *)spelling.bytes;
    return spelling.length == 6 && memcmp(c, "<0x", 3) == 0 && isxdigit(c[3]) && isxdigit(c[4]) &&
           c[5] == '>';
}

size_t unspell(const spelling_rules *rules, text_span spelling, char *bytes) {
    if (rules->byte_level) return unspell_byte_level(spelling, bytes);
    if (rules->byte_tokens && is_byte_token(spelling)) {
        *bytes = (char)strtol(spelling.bytes + 3, NULL, 16);
        return 1;
    }
    size_t length = 0;
    for (size_t at = 0; at < spelling.length; at++) {
        bytes[length++] = spelling.bytes[at];
        text_span rest = {spelling.bytes + at, spelling.length - at};
        if (!starts_with_marker(rest, &rules->marker)) continue;
        bytes[length - 1] = ' ';
        at += rules->marker.length - 1;
    }
    return length;
}

typedef struct {
    spelling_rules *rules;
    bool fused; /* from here on, a step sees the whole text as one token */
    int steps;
} decoder_reader;

static bool gives_space(const json_object *component) {
    const char *content = json_string_member(component, "content");
    return content && strcmp(content, " ") == 0;
}

static bool read_replace(spelling_rules *rules, const json_object *component, felsic_error *error) {
    if (!gives_space(component) || rules->marker.length)
        return failure(error, FELSIC_UNSUPPORTED, "only one Replace, by a space, is supported");
    return component_marker(json_member(component, "pattern"), "String", &rules->marker, error);
}

static bool read_strip(decoder_reader *reader, const json_object *component, felsic_error *error) {
    int start = json_object_get_int(json_member(component, "start"));
    reader->rules->trimmed = start == 1;
    return (reader->fused && gives_space(component) && (start == 0 || start == 1) &&
            json_object_get_int(json_member(component, "stop")) == 0) ||
           failure(error, FELSIC_UNSUPPORTED,
                   "only a Strip of one leading space, after Fuse, is supported");
}

static bool read_metaspace(spelling_rules *rules, const json_object *component,
                           felsic_error *error) {
    prepend_scheme scheme;
    if (!component_metaspace(component, &rules->marker, &scheme, error)) return false;
    rules->trimmed = scheme == PREPEND_NEVER ? 0 : SIZE_MAX;
    return true;
}

static bool read_decoder(void *target, const char *type, const json_object *component,
                         felsic_error *error) {
    decoder_reader *reader = target;
    spelling_rules *rules = reader->rules;
    reader->steps++;
    if (rules->byte_level || strcmp(type, "ByteLevel") == 0)
        return (rules->byte_level && strcmp(type, "ByteLevel") == 0) ||
               failure(error, FELSIC_UNSUPPORTED,
                       "type %s is not supported %s a ByteLevel pre_tokenizer", type,
                       rules->byte_level ? "with" : "without");
    if (strcmp(type, "Strip") == 0) return read_strip(reader, component, error);
    if (reader->fused)
        return failure(error, FELSIC_UNSUPPORTED, "%s after Fuse is not supported", type);
    if (strcmp(type, "Replace") == 0) return read_replace(rules, component, error);
    if (strcmp(type, "Metaspace") == 0) return read_metaspace(rules, component, error);
    if (strcmp(type, "ByteFallback") == 0) return rules->byte_tokens = true;
    reader->fused = strcmp(type, "Fuse") == 0;
    return reader->fused || unsupported_type(error, type);
}

bool spelling_rules_load(spelling_rules *self, const json_object *root, bool byte_level,
                         felsic_error *error) {
    self->byte_level = byte_level;
    decoder_reader reader = {.rules = self};
    if (!component_read(root, "decoder", "decoders", read_decoder, &reader, error)) return false;
    return byte_level || reader.steps ||
           failure(error, FELSIC_UNSUPPORTED, "a tokenizer with no decoder is not supported");
}
