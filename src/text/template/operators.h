/* Python's arithmetic, and Jinja's ways to reach into a value. */
#ifndef FELSIC_TEXT_TEMPLATE_OPERATORS_H
#define FELSIC_TEXT_TEMPLATE_OPERATORS_H

#include "text/template/value.h"

/* `symbol` is one of + - * / // % ** ~ */
value apply_operator(jinja *j, str symbol, value a, value b);
value negate_number(jinja *j, value number);

/* object.name looks for a method first, and object[key] for an item. */
value get_attribute(jinja *j, value object, value name);
value get_item(jinja *j, value object, value key);
value get_slice(jinja *j, value object, value start, value stop, value step);

#endif
