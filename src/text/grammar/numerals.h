/* Rules for the JSON numbers in a range. */
#ifndef FELSIC_TEXT_GRAMMAR_NUMERALS_H
#define FELSIC_TEXT_GRAMMAR_NUMERALS_H

#include "text/grammar/rules.h"

/* A long double holds any of JSON's 64-bit integers and doubles exactly. */
typedef struct {
    long double value; /* infinite for no bound */
    bool exclusive;
} number_bound;

typedef struct {
    number_bound low, high;
} number_range;

bool number_range_holds(number_range range, long double value);
/* Both bounds inclusive, and whole. */
number_range number_range_of_integers(number_range range);

/* Each numeral is in range both as it stands and once rounded to a double. */
const rule *numerals_in(builder *b, number_range range, bool integers);

#endif
