/* The patterns that split text, which are written for Oniguruma, run by PCRE2. */
#ifndef FELSIC_TEXT_PATTERN_H
#define FELSIC_TEXT_PATTERN_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/buffer.h"
#include "text/component.h"

typedef struct {
    pcre2_code *code;
    bool literal;
} split_pattern;

/* Refuses syntax to which the two engines give different meanings. */
bool pattern_compile(split_pattern *self, text_span source, bool literal, felsic_error *error);
void pattern_free(split_pattern *self);

/* One thread's walk over the matches in a text. It starts zeroed, and may be begun many times. */
typedef struct {
    size_t start, end; /* of the latest match */
    bool found;        /* false when there are no more */

    const pcre2_code *code;
    text_span subject;
    buffer stand_ins; /* a copy of the text, when it needs any */
    pcre2_match_data *match;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
} pattern_search;

/* The text must be valid UTF-8. */
bool pattern_search_begin(pattern_search *search, const split_pattern *pattern, text_span text,
                          felsic_error *error);
bool pattern_search_next(pattern_search *search, felsic_error *error);
void pattern_search_free(pattern_search *search);

#endif
