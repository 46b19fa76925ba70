#include "api/batch/loop.h"

#include <stdbool.h>

/* Blank rows of a form and dotted leaders really do repeat, so they are given longer. */
enum { LEAST_TURNS = 5, LEAST_BYTES = 1024, LEAST_BLANK_BYTES = 4096 };

static bool is_word_byte(unsigned char c) {
    return c >= 0x80 || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

/* Outside tags. The turn may begin inside one, so it is read twice. */
static bool has_words(const char *turn, size_t period) {
    bool in_tag = false;
    for (size_t i = 0; i < 2 * period; i++) {
        char c = turn[i % period];
        in_tag = c == '<' || (in_tag && c != '>');
        if (i >= period && !in_tag && is_word_byte((unsigned char)c)) return true;
    }
    return false;
}

size_t loop_find(loop_watch *self, const char *text, size_t length) {
    while (self->seen < length) {
        size_t at = self->seen++;
        for (size_t period = 1; period <= LOOP_MOST_PERIOD && period <= at; period++) {
            self->runs[period] = text[at] == text[at - period] ? self->runs[period] + 1 : 0;
            size_t span = self->runs[period] + period, least = LEAST_TURNS * period;
            size_t worded = least > LEAST_BYTES ? least : LEAST_BYTES;
            size_t blank = least > LEAST_BLANK_BYTES ? least : LEAST_BLANK_BYTES;
            const char *first = text + self->seen - span;
            if (span != blank && (span != worded || !has_words(first, period))) continue;
            size_t end = self->seen - span + period;
            while ((text[end] & 0xc0) == 0x80) end++;
            return end;
        }
    }
    return 0;
}
