/* Rules for the strings that a schema's regular expression or format describes. */
#ifndef FELSIC_TEXT_GRAMMAR_REGEX_H
#define FELSIC_TEXT_GRAMMAR_REGEX_H

#include "text/grammar/spelling.h"

/* Texts of `least` to `most` characters in which `pattern` is found, by JavaScript's reading of it
 * and by Python's. */
const rule *regex_compile(builder *b, const char *pattern, int least, int most, spelling how);

/* NULL for a format that is not enforced. */
const char *regex_of_format(const char *format);

#endif
