/* Python's ways to cut a string into a list of strings. */
#ifndef FELSIC_TEXT_TEMPLATE_SPLIT_H
#define FELSIC_TEXT_TEMPLATE_SPLIT_H

#include "text/template/value.h"

/* At runs of whitespace when `separator` is NULL. A negative `limit` allows any number of cuts. */
list split_from_left(jinja *j, str text, const str *separator, int64_t limit);
list split_from_right(jinja *j, str text, const str *separator, int64_t limit);
list split_lines(jinja *j, str text, bool keep_ends);

#endif
