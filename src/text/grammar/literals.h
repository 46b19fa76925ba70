/* The values that "enum" and "const" list. */
#ifndef FELSIC_TEXT_GRAMMAR_LITERALS_H
#define FELSIC_TEXT_GRAMMAR_LITERALS_H

#include "text/grammar/conjunction.h"
#include "text/grammar/spelling.h"

typedef struct {
    bool listed; /* false if the schemas have neither keyword */
    json_object **items;
    int count, capacity;
} literal_list;

/* Those that the other keywords allow too. */
literal_list literals_of(const conjunction *schemas);
bool literals_hold(builder *b, const literal_list *self, json_object *value);

/* `how` is for a string; any inside a list or an object are in JSON. Bare, a boolean or null may
 * also be written as Python does, since that is how templates show them to the model. */
const rule *literal_rule(builder *b, json_object *value, spelling how);
const rule *literal_word(builder *b, json_types type, bool truth, spelling how);

#endif
