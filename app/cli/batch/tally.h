/* Counting a batch's pages, and telling the user how it goes. */
#ifndef FELSIC_CLI_BATCH_TALLY_H
#define FELSIC_CLI_BATCH_TALLY_H

#include <json-c/json.h>

#include "support.h"

typedef struct {
    int pages, resumed, done; /* `done` by this run */
    int failed, cut, loops;   /* resumed ones too */
    int64_t tokens;           /* written by this run */
    double began, told;
} tally;

/* Tells of a page that failed. */
void tally_add(tally *self, json_object *record, bool is_resumed);
/* A bar on a terminal, or else a line each minute. */
void tally_show(tally *self, double pages_under_way);
void tally_conclude(const tally *self, bool as_json);

#endif
