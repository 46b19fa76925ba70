/* The keywords of one schema: which there are, and the values that they take. */
#ifndef FELSIC_TEXT_GRAMMAR_KEYWORDS_H
#define FELSIC_TEXT_GRAMMAR_KEYWORDS_H

#include "base/json.h"
#include "text/grammar/rules.h"

typedef enum {
    TYPE_NULL = 1,
    TYPE_BOOLEAN = 2,
    TYPE_INTEGER = 4,
    TYPE_FRACTION = 8, /* a number that is not an integer */
    TYPE_STRING = 16,
    TYPE_ARRAY = 32,
    TYPE_OBJECT = 64,
    TYPE_NUMBER = TYPE_INTEGER | TYPE_FRACTION,
    TYPE_SCHEMA = TYPE_OBJECT | TYPE_BOOLEAN,
    TYPE_ANY = 127,
} json_types;

json_types json_value_type(json_object *value);
long double json_number(json_object *number);

/* Refuses one that is malformed or not supported. Gives the types that they speak of: TYPE_ANY with
 * a "type", "enum" or "const". */
json_types check_keywords(builder *b, json_object *schema);
/* Of a "type", or of one item in its list. */
json_types named_types(builder *b, json_object *names);
json_object *resolve_reference(builder *b, json_object *root, const char *reference);

#endif
