/* Results go to stdout; messages and progress go to stderr. */
#ifndef FELSIC_CLI_CONSOLE_H
#define FELSIC_CLI_CONSOLE_H

#include "mended_json.h"
#include "support.h"

/* Writes "felsic: MESSAGE" as one line. */
void tell_user(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Draws a bar in place, if stderr is a terminal, and erases it once done reaches total. */
void progress_bytes(const char *label, uint64_t done, uint64_t total);
void progress_count(const char *label, int done, int total);
void progress_noted(const char *label, int done, int total, const char *note);
void progress_erase(void);

/* Sends what stdout holds. If its reader has gone, the program ends quietly. */
bool flush_output(felsic_error *error);

/* Add a member to a result. A number that is not finite becomes null. */
void put_value(json_object *result, const char *key, json_object *value);
void put_null(json_object *result, const char *key);
void put_integer(json_object *result, const char *key, int64_t value);
void put_number(json_object *result, const char *key, double value);
void put_string(json_object *result, const char *key, const char *value);
void put_ids(json_object *result, const char *key, const int32_t *ids, size_t count);
void append_value(json_object *list, json_object *value);

/* One line, which lasts as long as the value. */
const char *compact_json(json_object *value);
/* Prints one line of JSON, or else a line for each member, and releases the result. */
void print_result(json_object *result, bool as_json);

#endif
