/* From a JSON Schema to a rule that only valid values match. */
#ifndef FELSIC_TEXT_GRAMMAR_SCHEMA_H
#define FELSIC_TEXT_GRAMMAR_SCHEMA_H

#include "base/json.h"
#include "text/grammar/rules.h"

/* Where a value stands, which settles its types and how it is written. */
typedef enum {
    AS_JSON,
    AS_JSON_OBJECT,
    AS_JSON_KEY,
    AS_ELEMENTS, /* an object, as a <parameter=NAME> for each property */
    AS_BARE_STRING,
    AS_BARE_OTHER, /* such an element's value, when it is not a string */
} value_form;

const rule *schema_compile(builder *b, json_object *schema, value_form form);

#endif
