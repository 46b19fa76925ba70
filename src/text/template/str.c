#include "text/template/str.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "text/characters.h"

str str_literal(const char *text) {
    return (str){.bytes = text, .length = strlen(text)};
}

str str_part(str text, size_t start, size_t end) {
    return (str){.bytes = text.bytes + start,
                 .origins = text.origins ? text.origins + start : NULL,
                 .length = end - start};
}

/* Doubling keeps a template's repeated `x = x + y` linear. */
static void reserve(jinja *j, str *self, size_t extra) {
    if (extra <= self->spare) return;
    size_t capacity = 2 * (self->length + extra) + 16;
    char *bytes = jinja_allocate(j, capacity, 2);
    uint8_t *origins = (uint8_t *)bytes + capacity;
    memcpy(bytes, self->bytes, self->length);
    if (self->origins) memcpy(origins, self->origins, self->length);
    *self = (str){bytes, origins, self->length, capacity - self->length};
}

void str_append_bytes(jinja *j, str *self, const char *bytes, size_t length, uint8_t origin) {
    if (!length) return;
    reserve(j, self, length);
    memcpy((char *)self->bytes + self->length, bytes, length);
    memset((uint8_t *)self->origins + self->length, origin, length);
    self->length += length;
    self->spare -= length;
}

void str_append(jinja *j, str *self, str tail) {
    size_t start = self->length;
    str_append_bytes(j, self, tail.bytes, tail.length, ORIGIN_TRUSTED);
    if (tail.length && tail.origins)
        memcpy((uint8_t *)self->origins + start, tail.origins, tail.length);
}

void str_append_literal(jinja *j, str *self, const char *text) {
    str_append(j, self, str_literal(text));
}

void str_append_code_point(jinja *j, str *self, int32_t code_point, uint8_t origin) {
    uint8_t bytes[4];
    size_t length = (size_t)utf8proc_encode_char(code_point, bytes);
    str_append_bytes(j, self, (const char *)bytes, length, origin);
}

void str_printf(jinja *j, str *self, uint8_t origin, const char *format, ...) {
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    jinja_spend(j, 4);
    str_append_bytes(j, self, text, strlen(text), origin);
}

const char *str_terminated(jinja *j, str text) {
    return memcpy(jinja_allocate(j, text.length + 1, 1), text.bytes, text.length);
}

uint8_t str_origin(str text, size_t offset) {
    return text.origins ? text.origins[offset] : ORIGIN_TRUSTED;
}

bool str_is_utf8(str text) {
    return characters_valid_length(text.bytes, text.length) == text.length;
}

bool str_equals(str text, const char *literal) {
    return text.length == strlen(literal) && memcmp(text.bytes, literal, text.length) == 0;
}

bool str_has_at(str text, size_t offset, str part) {
    return offset <= text.length && part.length <= text.length - offset &&
           memcmp(text.bytes + offset, part.bytes, part.length) == 0;
}

size_t str_find(jinja *j, str text, size_t from, str part) {
    const char *found = memmem(text.bytes + from, text.length - from, part.bytes, part.length);
    size_t end = found ? (size_t)(found - text.bytes) : text.length;
    jinja_spend_bytes(j, end - from + part.length);
    return found ? end : STR_NOT_FOUND;
}

size_t str_find_last(jinja *j, str text, str part) {
    for (size_t end = text.length + 1; end-- > part.length;) {
        jinja_spend_bytes(j, part.length);
        if (str_has_at(text, end - part.length, part)) return end - part.length;
    }
    return STR_NOT_FOUND;
}

int32_t str_next(str text, size_t *offset) {
    int32_t code_point;
    utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text.bytes + *offset,
                         (utf8proc_ssize_t)(text.length - *offset), &code_point);
    *offset += length > 0 ? (size_t)length : 1;
    return code_point;
}

static bool starts_code_point(char byte) {
    return (byte & 0xc0) != 0x80;
}

int32_t str_previous(str text, size_t *offset) {
    do --*offset;
    while (!starts_code_point(text.bytes[*offset]));
    size_t start = *offset;
    return str_next(text, &start);
}

size_t str_count_code_points(jinja *j, str text) {
    jinja_spend_bytes(j, text.length);
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++) count += starts_code_point(text.bytes[i]);
    return count;
}

size_t str_skip(jinja *j, str text, size_t offset, size_t count) {
    size_t end = offset;
    for (; end < text.length; end++)
        if (starts_code_point(text.bytes[end]) && count-- == 0) break;
    jinja_spend_bytes(j, end - offset);
    return end;
}

bool code_point_is_space(int32_t code_point) {
    const utf8proc_property_t *property = utf8proc_get_property(code_point);
    return property->category == UTF8PROC_CATEGORY_ZS ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_B ||
           property->bidi_class == UTF8PROC_BIDI_CLASS_S;
}

static bool is_stripped(jinja *j, int32_t code_point, const str *characters) {
    jinja_spend(j, 1 + (characters ? characters->length : 0));
    if (!characters) return code_point_is_space(code_point);
    for (size_t offset = 0; offset < characters->length;)
        if (str_next(*characters, &offset) == code_point) return true;
    return false;
}

str str_strip(jinja *j, str text, const str *characters, strip_sides sides) {
    size_t start = 0, end = text.length;
    for (size_t next = start; (sides & STRIP_LEFT) && start < end; start = next)
        if (!is_stripped(j, str_next(text, &next), characters)) break;
    for (size_t next = end; (sides & STRIP_RIGHT) && start < end; end = next)
        if (!is_stripped(j, str_previous(text, &next), characters)) break;
    return str_part(text, start, end);
}

str str_replace(jinja *j, str text, str old, str replacement, int64_t limit) {
    str result = STR_EMPTY;
    size_t copied = 0, from = 0;
    for (int64_t count = 0; count != limit && from <= text.length; count++) {
        size_t found = str_find(j, text, from, old);
        if (found == STR_NOT_FOUND) break;
        str_append(j, &result, str_part(text, copied, found));
        str_append(j, &result, replacement);
        copied = from = found + old.length;
        if (!old.length) str_next(text, &from);
    }
    str_append(j, &result, str_part(text, copied, text.length));
    return result;
}

static bool is_cased(int32_t code_point) {
    utf8proc_category_t category = utf8proc_category(code_point);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

/* `previous` is negative at the start of the text. */
static bool is_raised(letter_case wanted, int32_t previous) {
    if (wanted == CASE_LOWER) return false;
    if (wanted == CASE_UPPER || previous < 0) return true;
    if (wanted == CASE_TITLE_METHOD) return !is_cased(previous);
    return wanted == CASE_TITLE_FILTER &&
           (code_point_is_space(previous) ||
            (previous > 0 && previous < 128 && strchr("-({[<", previous)));
}

str str_change_case(jinja *j, str text, letter_case wanted) {
    enum { SHARP_S = 0xdf, SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2 };
    jinja_spend(j, text.length);
    bool titled = wanted == CASE_CAPITALIZE || wanted == CASE_TITLE_METHOD;
    str result = STR_EMPTY;
    int32_t previous = -1;
    for (size_t offset = 0; offset < text.length;) {
        uint8_t origin = str_origin(text, offset);
        int32_t letter = str_next(text, &offset), changed = utf8proc_tolower(letter);
        size_t after = offset;
        if (is_raised(wanted, previous)) {
            changed = titled ? utf8proc_totitle(letter) : utf8proc_toupper(letter);
            if (letter == SHARP_S) {
                str_append_code_point(j, &result, 'S', origin);
                changed = titled ? 's' : 'S';
            }
        } else if (letter == SIGMA && is_cased(previous) && !is_cased(str_next(text, &after))) {
            changed = FINAL_SIGMA;
        }
        str_append_code_point(j, &result, changed, origin);
        previous = letter;
    }
    return result;
}
