/* Which added tokens untrusted text must not produce.
 *
 * An added token is a control token if it is special or begins with a bracket, unless it is a known
 * task tag. So the role, end, image, tool and think markers of a tokenizer never seen before are
 * all protected, while added words and runs of spaces stay ordinary vocabulary. */
#ifndef FELSIC_TEXT_CONTROL_H
#define FELSIC_TEXT_CONTROL_H

#include <stdbool.h>

/* Only in a tokenizer that has such a language are <code>, <text> and the like known to mark up a
 * page, rather than frame a turn. */
typedef struct {
    bool doctags, html;
} markup_languages;

bool is_control_token(const char *content, bool special, markup_languages markup);

#endif
