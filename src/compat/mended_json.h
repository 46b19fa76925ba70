/* json-c's parser and writer, without their faults. This is no layer: like json-c itself, it knows
 * nothing of felsic, and both the library and the front ends may include it. */
#ifndef FELSIC_COMPAT_MENDED_JSON_H
#define FELSIC_COMPAT_MENDED_JSON_H

#include <errno.h>
#include <json-c/json.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    json_object *value;
    bool lacks_memory;
    enum json_tokener_error fault;
    bool has_more; /* after `end` */
    size_t end;
} parsed_json;

enum { ESCAPED_PAIR = 12 };

/* The value of the escape \uXXXX at `text`, or 0. */
static inline uint32_t escaped_unit(const char *text) {
    if (text[0] != '\\' || text[1] != 'u') return 0;
    char digits[5] = {text[2], text[3], text[4], text[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* The next escaped surrogate pair and its code point, or NULL. */
static inline const char *find_escaped_pair(const char *at, const char *end, uint32_t *code) {
    for (; at < end && (at = memchr(at, '\\', end - at)) && end - at >= ESCAPED_PAIR; at += 2) {
        uint32_t high = escaped_unit(at) - 0xd800;
        uint32_t low = escaped_unit(at + ESCAPED_PAIR / 2) - 0xdc00;
        *code = 0x10000 + (high << 10 | low);
        if (high < 0x400 && low < 0x400) return at;
    }
    return NULL;
}

/* json-c 0.16 turns some escaped surrogate pairs, such as CJK Extension F's, into U+FFFD. This
 * copies `text` with pairs as UTF-8, and gives the copy's length. */
static inline size_t copy_without_pairs(const char *text, const char *end, char *copy) {
    char *out = copy;
    uint32_t code;
    for (const char *pair; (pair = find_escaped_pair(text, end, &code));) {
        const uint8_t utf8[] = {0xf0 | code >> 18, 0x80 | (code >> 12 & 63),
                                0x80 | (code >> 6 & 63), 0x80 | (code & 63)};
        out = mempcpy(mempcpy(out, text, pair - text), utf8, sizeof utf8);
        text = pair + ESCAPED_PAIR;
    }
    return (char *)mempcpy(out, text, end - text) - copy;
}

/* Before 0.17, json-c leaves out a string that its buffer cannot grow to hold. */
static inline bool reserve_longest_string(json_tokener *tokener, int size) {
#if JSON_C_VERSION_NUM < 17 << 8
    char *room = realloc(tokener->pb->buf, (size_t)size);
    if (!room) return false;
    *tokener->pb = (printbuf){.buf = room, .size = size};
#endif
    return tokener && size;
}

/* `flags` are json-c's. */
static inline parsed_json parse_json(const char *text, size_t length, int depth, int flags) {
    parsed_json parsed = {.lacks_memory = true};
    char *copy = NULL;
    if (length && find_escaped_pair(text, text + length, &(uint32_t){0})) {
        if (!(copy = malloc(length))) return parsed;
        length = copy_without_pairs(text, text + length, copy);
    }
    json_tokener *tokener = json_tokener_new_ex(depth);
    if (tokener && length < INT_MAX - 2 && reserve_longest_string(tokener, (int)length + 2)) {
        json_tokener_set_flags(tokener, flags);
        errno = 0;
        parsed.value = json_tokener_parse_ex(tokener, copy ? copy : text, (int)length);
        parsed.fault = json_tokener_get_error(tokener);
        parsed.end = json_tokener_get_parse_end(tokener);
        parsed.has_more = parsed.end < length;
        parsed.lacks_memory = errno == ENOMEM && (!parsed.value || parsed.has_more);
    }
    if (tokener) json_tokener_free(tokener);
    free(copy);
    return parsed;
}

/* NULL when memory runs out. json-c leaves out what its buffer cannot grow to hold, and only errno
 * tells. An allocation that succeeds may set that too, but then a second pass needs none. */
static inline const char *serialize_json(json_object *value, int flags) {
    for (int pass = 0; pass < 2; pass++) {
        errno = 0;
        const char *text = json_object_to_json_string_ext(value, flags);
        if (errno != ENOMEM) return text;
    }
    return NULL;
}

#endif
