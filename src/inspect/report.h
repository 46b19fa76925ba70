/* The JSON that an inspection builds. A failed allocation is remembered, so a writer need not
 * check. Text from a model's files is made into one line of valid UTF-8. */
#ifndef FELSIC_INSPECT_REPORT_H
#define FELSIC_INSPECT_REPORT_H

#include "base/json.h"

typedef struct {
    json_object *root, *checklist, *findings;
    bool refused; /* some finding is an error */
    bool failed;
} report;

/* Each adds a member to `parent`, or with a NULL key an item to that list. */
json_object *report_object(report *self, json_object *parent, const char *key);
json_object *report_list(report *self, json_object *parent, const char *key);
void report_flag(report *self, json_object *parent, const char *key, bool value);
/* These three give null for what is not known: a value that is not finite, 0 and "". */
void report_number(report *self, json_object *parent, const char *key, double value);
void report_count(report *self, json_object *parent, const char *key, double count);
void report_text(report *self, json_object *parent, const char *key, const char *text);

/* What one item of the checklist comes to. */
void report_check(report *self, const char *item, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A reason why felsic would not load the model. */
void report_error(report *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
void report_warning(report *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Whether a finding mentions `words` already. */
bool report_mentions(const report *self, const char *words);

#endif
