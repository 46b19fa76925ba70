/* One line of a JSON Lines file of requests. docs/batch.md has the keys. */
#ifndef FELSIC_API_BATCH_REQUEST_LINE_H
#define FELSIC_API_BATCH_REQUEST_LINE_H

#include "api/batch/markup.h"
#include "base/json.h"

/* NULL unless it is a JSON object in UTF-8. */
json_object *request_line_parse(passage line, felsic_error *error);
bool request_line_check(json_object *request, felsic_error *error);
/* NULL if it has none that a record can carry. */
json_object *request_line_id(const json_object *request);

#endif
