/* Valid UTF-8 in which each byte remembers where it came from. Offsets are in bytes. */
#ifndef FELSIC_TEXT_TEMPLATE_STR_H
#define FELSIC_TEXT_TEMPLATE_STR_H

#include "text/template/jinja.h"

enum {
    ORIGIN_TRUSTED = 0,
    ORIGIN_UNTRUSTED = 1, /* a bit; the others are free for the caller's own marks */
};

typedef struct {
    const char *bytes;      /* not NUL-terminated */
    const uint8_t *origins; /* NULL when all are ORIGIN_TRUSTED */
    size_t length;
    size_t spare; /* room to append in place; only one copy of a str may use it */
} str;

#define STR_EMPTY ((str){.bytes = ""})
#define STR_NOT_FOUND SIZE_MAX
/* The arguments of a "%.*s" in a message. */
#define STR_SHOWN(text) (int)((text).length < 400 ? (text).length : 400), (text).bytes

/* These borrow their bytes. */
str str_literal(const char *text);
str str_part(str text, size_t start, size_t end);

void str_append(jinja *j, str *self, str tail);
void str_append_bytes(jinja *j, str *self, const char *bytes, size_t length, uint8_t origin);
void str_append_literal(jinja *j, str *self, const char *text);
void str_append_code_point(jinja *j, str *self, int32_t code_point, uint8_t origin);
/* For short pieces, such as a number or an escape. */
void str_printf(jinja *j, str *self, uint8_t origin, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
const char *str_terminated(jinja *j, str text);

uint8_t str_origin(str text, size_t offset);
bool str_is_utf8(str text);
bool str_equals(str text, const char *literal);
bool str_has_at(str text, size_t offset, str part);
size_t str_find(jinja *j, str text, size_t from, str part);
size_t str_find_last(jinja *j, str text, str part);

/* Read the code point after or before `*offset`, and step over it. */
int32_t str_next(str text, size_t *offset);
int32_t str_previous(str text, size_t *offset);
size_t str_count_code_points(jinja *j, str text);
/* The offset `count` code points after `offset`, or the end. */
size_t str_skip(jinja *j, str text, size_t offset, size_t count);

/* As Python's str.isspace. */
bool code_point_is_space(int32_t code_point);

typedef enum { STRIP_LEFT = 1, STRIP_RIGHT = 2, STRIP_BOTH = 3 } strip_sides;
/* Strips whitespace when `characters` is NULL. */
str str_strip(jinja *j, str text, const str *characters, strip_sides sides);
/* A negative `limit` replaces them all. */
str str_replace(jinja *j, str text, str old, str replacement, int64_t limit);

typedef enum {
    CASE_LOWER,
    CASE_UPPER,
    CASE_CAPITALIZE,
    CASE_TITLE_METHOD, /* a word starts after anything but a letter */
    CASE_TITLE_FILTER, /* a word starts after a space, a hyphen or an opening bracket */
} letter_case;
str str_change_case(jinja *j, str text, letter_case wanted);

#endif
