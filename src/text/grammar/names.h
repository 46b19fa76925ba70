/* A set of names, in the order that they came. A zeroed list is empty. */
#ifndef FELSIC_TEXT_GRAMMAR_NAMES_H
#define FELSIC_TEXT_GRAMMAR_NAMES_H

#include "text/grammar/rules.h"

typedef struct {
    const char **items;
    int count, capacity;
    const char **slots; /* [2 * capacity], a hash table of the items */
} name_list;

bool name_list_has(builder *b, const name_list *names, const char *name);
void name_list_add(builder *b, name_list *names, const char *name);

#endif
