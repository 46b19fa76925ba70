#include "text/grammar/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { FIRST_SURROGATE = 0xD800, LAST_SURROGATE = 0xDFFF, LONGEST_INDENT = 32 };

void character_set_add(builder *b, character_set *self, int32_t first, int32_t last) {
    self->ranges =
        builder_grow(b, self->ranges, self->count, &self->capacity, sizeof *self->ranges);
    self->ranges[self->count++] = (code_range){first, last};
}

static int compare_ranges(const void *a, const void *b) {
    return ((const code_range *)a)->first - ((const code_range *)b)->first;
}

character_set character_set_complement(builder *b, character_set self) {
    if (self.count) qsort(self.ranges, self.count, sizeof *self.ranges, compare_ranges);
    character_set rest = {0};
    int32_t next = 0;
    for (int i = 0; i < self.count; i++) {
        if (self.ranges[i].first > next)
            character_set_add(b, &rest, next, self.ranges[i].first - 1);
        next = max_int(next, self.ranges[i].last + 1);
    }
    if (next <= LAST_CODE_POINT) character_set_add(b, &rest, next, LAST_CODE_POINT);
    return rest;
}

/* The end of the longest run from `first` whose encodings are a range of values in each byte. */
static int32_t end_of_run(int32_t first, int32_t last) {
    static const int32_t borders[] = {0x7FF, FIRST_SURROGATE - 1, 0xFFFF};
    for (size_t i = 0; i < COUNT_OF(borders); i++)
        if (first <= borders[i]) last = min_int(last, borders[i]);
    for (int32_t low = 0x3F; (first & ~low) != (last & ~low); low = low << 6 | 0x3F) {
        if (first & low) return first | low;
        if ((last & low) != low) last = (last & ~low) - 1;
    }
    return last;
}

static void add_multibyte(builder *b, rule_list *ways, int32_t first, int32_t last) {
    while (first <= last) {
        if (first >= FIRST_SURROGATE && first <= LAST_SURROGATE) {
            first = LAST_SURROGATE + 1;
            continue;
        }
        int32_t end = end_of_run(first, last);
        uint8_t low[4], high[4];
        int length = (int)utf8proc_encode_char(first, low);
        utf8proc_encode_char(end, high);
        const rule *bytes[4] = {0};
        for (int i = 0; i < length; i++) bytes[i] = rule_byte_range(b, low[i], high[i]);
        rule_list_add(b, ways, rule_sequence(b, bytes, length));
        first = end + 1;
    }
}

/* The letter that follows the backslash, or 0 for a byte that needs no escape. */
static char escape_letter(uint8_t byte) {
    static const char specials[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    const char *special = memchr(specials, byte, sizeof specials - 1);
    if (special) return letters[special - specials];
    return byte < ' ' ? 'u' : '\0';
}

/* Writes up to 6 bytes. */
static size_t escape_byte(uint8_t byte, char *out) {
    char letter = escape_letter(byte);
    const char escape[] = {
        '\\', letter, '0', '0', (char)('0' + byte / 16), "0123456789abcdef"[byte % 16]};
    size_t length = !letter ? 1 : letter == 'u' ? sizeof escape : 2;
    memcpy(out, letter ? escape : (const char *)&byte, length);
    return length;
}

void append_json_string(buffer *json, const char *text, size_t length) {
    char escape[6];
    buffer_append(json, "\"", 1);
    for (size_t i = 0; i < length; i++) buffer_append(json, escape, escape_byte(text[i], escape));
    buffer_append(json, "\"", 1);
}

static const rule *spell_between(builder *b, const char *quote, const char *text, size_t length,
                                 spelling how) {
    if (how == SPELLED_BARE) return rule_bytes(b, text, length);
    char *escaped = builder_allocate(b, length + 1, 6), *end = stpcpy(escaped, quote);
    for (size_t i = 0; i < length; i++) end += escape_byte(text[i], end);
    return rule_bytes(b, escaped, stpcpy(end, quote) - escaped);
}

const rule *spell_known_string(builder *b, const char *text, size_t length, spelling how) {
    return spell_between(b, "\"", text, length, how);
}

const rule *spell_character(builder *b, character_set set, spelling how) {
    rule_list ways = {0}, escapes = {0};
    byte_set plain = {0};
    for (const code_range *range = set.ranges; range && range < set.ranges + set.count; range++) {
        builder_spend(b, 16);
        for (int32_t code = range->first; code <= min_int(range->last, 0x7F); code++) {
            char escape[6];
            size_t length = how == SPELLED_BARE ? 1 : escape_byte(code, escape);
            if (length == 1)
                byte_set_add(&plain, code);
            else
                rule_list_add(b, &escapes, rule_bytes(b, escape + 1, length - 1));
        }
        add_multibyte(b, &ways, max_int(range->first, 0x80), range->last);
    }
    rule_list_add(b, &ways, rule_byte_set(b, plain));
    if (escapes.count)
        rule_list_add(
            b, &ways,
            SEQUENCE(b, rule_text(b, "\\"), rule_choice(b, escapes.items, escapes.count)));
    return rule_choice(b, ways.items, ways.count);
}

/* A surrogate comes only in a pair, which counts as one character. */
static const rule *unicode_escape(builder *b) {
    const rule *hex = rule_one_of(b, "0123456789abcdefABCDEF"), *d = rule_one_of(b, "dD");
    const rule *u = rule_text(b, "\\u");
    const rule *high_byte = CHOICE(
        b, SEQUENCE(b, rule_one_of(b, "0123456789abcefABCEF"), hex),
        SEQUENCE(b, d, rule_byte_range(b, '0', '7')),
        SEQUENCE(b, d, rule_one_of(b, "89abAB"), hex, hex, u, d, rule_one_of(b, "cdefCDEF")));
    return SEQUENCE(b, u, high_byte, hex, hex);
}

const rule *spell_any_character(builder *b, spelling how) {
    if (b->any_character[how]) return b->any_character[how];
    const rule *any = spell_character(b, character_set_complement(b, (character_set){0}), how);
    if (how == SPELLED_IN_JSON) any = CHOICE(b, any, unicode_escape(b), rule_text(b, "\\/"));
    return b->any_character[how] = any;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The texts are sorted, and agree before `offset`. */
static const rule *other_ending(builder *b, const char **texts, int count, size_t offset,
                                spelling how) {
    builder_enter(b);
    rule_list ways = {0};
    character_set taken = {0};
    if (count == 0 || texts[0][offset]) rule_list_add(b, &ways, rule_empty(b));
    for (int first = 0, end; first < count; first = end) {
        const char *rest = texts[first] + offset;
        end = first + 1;
        if (!*rest) continue;
        character next = character_first(rest, strlen(rest));
        while (end < count && strncmp(texts[end] + offset, rest, next.length) == 0) end++;
        character_set_add(b, &taken, next.code, next.code);
        rule_list_add(
            b, &ways,
            SEQUENCE(b, spell_between(b, "", rest, next.length, how),
                     other_ending(b, texts + first, end - first, offset + next.length, how)));
    }
    rule_list_add(b, &ways,
                  SEQUENCE(b, spell_character(b, character_set_complement(b, taken), how),
                           rule_repeat(b, spell_any_character(b, how), 0, UNBOUNDED)));
    builder_leave(b);
    return rule_choice(b, ways.items, ways.count);
}

const rule *spell_text_other_than(builder *b, const char **texts, int count, spelling how) {
    qsort(texts, count, sizeof *texts, compare_texts);
    return other_ending(b, texts, count, 0, how);
}

const rule *spell_string(builder *b, const rule *text, spelling how) {
    if (how == SPELLED_BARE) return text;
    const rule *quote = rule_text(b, "\"");
    return SEQUENCE(b, quote, text, quote);
}

const rule *spell_gap(builder *b) {
    if (b->gap) return b->gap;
    const rule *indent = rule_repeat(b, rule_one_of(b, " \t"), 0, LONGEST_INDENT);
    return b->gap =
               CHOICE(b, rule_empty(b), rule_text(b, " "), SEQUENCE(b, rule_text(b, "\n"), indent));
}

const rule *spell_comma(builder *b) {
    if (!b->comma) b->comma = SEQUENCE(b, rule_text(b, ","), spell_gap(b));
    return b->comma;
}

const rule *spell_colon(builder *b) {
    if (!b->colon) b->colon = SEQUENCE(b, rule_text(b, ":"), rule_optional(b, rule_text(b, " ")));
    return b->colon;
}

const rule *spell_brackets(builder *b, const char pair[2], const rule *contents,
                           bool may_be_empty) {
    const rule *inside = SEQUENCE(b, contents, spell_gap(b));
    return SEQUENCE(b, rule_bytes(b, pair, 1), spell_gap(b),
                    may_be_empty ? rule_optional(b, inside) : inside, rule_bytes(b, pair + 1, 1));
}
