/* An inspection's report, laid out for reading. */
#ifndef FELSIC_CLI_EXPLANATION_H
#define FELSIC_CLI_EXPLANATION_H

#include <json-c/json.h>

void print_explanation(json_object *report);

#endif
