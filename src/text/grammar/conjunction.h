/* The schemas that one value must satisfy together, and what they ask of it. */
#ifndef FELSIC_TEXT_GRAMMAR_CONJUNCTION_H
#define FELSIC_TEXT_GRAMMAR_CONJUNCTION_H

#include "text/grammar/keywords.h"
#include "text/grammar/names.h"
#include "text/grammar/numerals.h"

typedef struct {
    json_object *schema;
    const char
        *choice; /* "anyOf" or "oneOf" to stand for that list, or NULL for the plain keywords */
} conjunct;

/* With every $ref and allOf followed. */
typedef struct {
    builder *b;
    json_object *root; /* where a $ref points into */
    conjunct *items;
    int count, capacity;
    bool contradictory; /* holds the schema `false` */
} conjunction;

static inline conjunction conjunction_fresh(const conjunction *like) {
    return (conjunction){.b = like->b, .root = like->root};
}

/* Checks the schema's keywords. NULL, for one that is absent, adds nothing. */
void conjunction_add(conjunction *self, json_object *schema);

/* The index of the first anyOf or oneOf, or -1. */
int conjunction_find_choice(const conjunction *self);
json_object *conjunction_branches(const conjunction *self, int choice);
/* With one of its branches in the choice's place. */
conjunction conjunction_take_branch(const conjunction *self, int choice, size_t branch);

/* A plain keyword of the index-th schema. Null counts as absent, as some clients write it so. */
json_object *conjunction_keyword(const conjunction *self, int index, const char *keyword);
bool conjunction_has(const conjunction *self, const char *keyword);
/* The value that the schemas agree on, or NULL. */
json_object *conjunction_only(const conjunction *self, const char *keyword);

json_types conjunction_allowed_types(const conjunction *self);
/* Without a "type", only those that the keywords speak of, if there are any. */
json_types conjunction_meant_types(const conjunction *self);

number_range conjunction_range(const conjunction *self);
int conjunction_least(const conjunction *self, const char *keyword);
int conjunction_most(const conjunction *self, const char *keyword);

/* For the values of one keyword, such as "propertyNames". */
conjunction conjunction_below(const conjunction *self, const char *keyword);
/* A NULL name is for the properties that no schema lists. */
conjunction conjunction_of_property(const conjunction *self, const char *name);
conjunction conjunction_of_item(const conjunction *self, size_t index);
/* From this index on, all items are alike. */
size_t conjunction_leading_items(const conjunction *self);

/* Those listed or required, in the schemas' order. */
name_list conjunction_property_names(const conjunction *self);
name_list conjunction_required_names(const conjunction *self);
/* Whether other properties are wanted: none are listed, or others are expressly allowed. */
bool conjunction_is_open(const conjunction *self);

#endif
