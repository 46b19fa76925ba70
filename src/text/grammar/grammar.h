/* The grammar of a whole answer: its reasoning, then text, JSON or tool calls in the model's own
 * dialect. It never changes once made. */
#ifndef FELSIC_TEXT_GRAMMAR_GRAMMAR_H
#define FELSIC_TEXT_GRAMMAR_GRAMMAR_H

#include "text/grammar/rules.h"
#include "text/template/dialect.h"

struct felsic_grammar {
    arena memory;
    const dialect *speech;
    const rule *starts[THINKING_START_COUNT];
    bool constrains; /* otherwise any bytes match, and it only tells the parts apart */
    bool has_schema;
};

/* Borrows `speech` for its whole life. */
felsic_grammar *grammar_create(const dialect *speech, const felsic_rules *rules,
                               felsic_error *error);
void grammar_free(felsic_grammar *self);

#endif
