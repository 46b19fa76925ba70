/* A choice among many texts, as a tree in which they share their beginnings. */
#ifndef FELSIC_TEXT_GRAMMAR_PREFIXES_H
#define FELSIC_TEXT_GRAMMAR_PREFIXES_H

#include "text/grammar/rules.h"

/* As rule_choice, but following it costs the same however many of `ways` are texts. None of them
 * may be a marker. Reorders them. */
const rule *choice_by_prefixes(builder *b, rule_list ways);

#endif
