/* Many rules to choose from, as a tree in which they share the text that they begin with.
 * Following it costs about the same however many there are. */
#ifndef FELSIC_TEXT_GRAMMAR_PREFIXES_H
#define FELSIC_TEXT_GRAMMAR_PREFIXES_H

#include "text/grammar/rules.h"

/* As rule_choice. */
const rule *choice_by_prefixes(builder *b, rule_list ways);

/* From `least` to `most` members, of which each has its rule and role. Keeps them. */
const rule *members_by_prefixes(builder *b, member *members, int count, const rule *separator,
                                int least, int most);

#endif
