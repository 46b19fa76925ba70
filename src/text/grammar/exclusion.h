/* "oneOf" is followed as "anyOf" is, so its branches must be shown to exclude each other. */
#ifndef FELSIC_TEXT_GRAMMAR_EXCLUSION_H
#define FELSIC_TEXT_GRAMMAR_EXCLUSION_H

#include "text/grammar/conjunction.h"

/* Fails unless they differ in type, in listed values, or in a required property. */
void require_exclusive_branches(const conjunction *branches, size_t count);

#endif
