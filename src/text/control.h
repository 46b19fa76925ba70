/* Which added tokens untrusted text must not produce.
 *
 * An added token is a control token if it is special or begins with a bracket, unless it is a known
 * task tag. So the role, end, image, tool and think markers of a tokenizer never seen before are
 * all protected, while added words and runs of spaces stay ordinary vocabulary. */
#ifndef FELSIC_TEXT_CONTROL_H
#define FELSIC_TEXT_CONTROL_H

#include <stdbool.h>

/* `doctags` tells that the tokenizer has <doctag>. Only then are <code>, <text> and the like known
 * to mark up a page, rather than frame a turn. */
bool is_control_token(const char *content, bool special, bool doctags);

#endif
