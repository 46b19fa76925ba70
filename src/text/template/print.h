/* Values as text, spelled as Python spells them. An escape keeps its character's origin. */
#ifndef FELSIC_TEXT_TEMPLATE_PRINT_H
#define FELSIC_TEXT_TEMPLATE_PRINT_H

#include "text/template/value.h"

/* str(v) */
str print_value(jinja *j, value v);
str print_joined(jinja *j, list items, str separator);

/* The options of json.dumps. */
typedef struct {
    bool ensure_ascii, sort_keys;
    const str *indent; /* NULL for one line */
    str item_separator, key_separator;
} json_style;

str print_json(jinja *j, value v, const json_style *style);

/* Marked as markup, and HTML-escaped unless it already was. */
value print_markup(jinja *j, value v);

/* `pattern % arguments`, with %s, %d and %%. */
str print_percent_format(jinja *j, str pattern, list arguments);
/* `pattern.format(...)`, with {}, {0} and {name}. */
str print_brace_format(jinja *j, str pattern, list positional, const dict *named);

#endif
