/* The file of records. Each is appended as it comes, and the file is only ever replaced whole, so a
 * kill at any moment leaves whole records and at most one torn line. */
#ifndef FELSIC_CLI_BATCH_JOURNAL_H
#define FELSIC_CLI_BATCH_JOURNAL_H

#include <json-c/json.h>
#include <stdio.h>
#include <sys/types.h>

#include "support.h"

typedef struct {
    const char *name;
    path_name path; /* behind any links; empty if the records only stream */
    FILE *file;     /* a temporary one if they do */
    FILE *stream;
    bool is_new;
    /* Where each record begins, or -1: those of other inputs, and then one for each item. */
    off_t *offsets;
    size_t other_count, item_count;
    char *line;
    size_t line_room;
} journal;

/* A record or an item; NULL if it is not JSON. */
json_object *parse_line(const char *line);

/* Keeps other runs out. "-", a pipe or a device only streams. Close it even on failure. */
bool journal_open(journal *self, const char *name, felsic_error *error);
void journal_close(journal *self);

/* Keeps the records that still hold, and drops the rest. */
bool journal_resume(journal *self, const felsic_batch *batch, const felsic_inputs *inputs,
                    felsic_error *error);
bool journal_has(const journal *self, int index);
/* It lasts until the next call. */
const char *journal_read(journal *self, int index, felsic_error *error);
bool journal_append(journal *self, int index, const char *record, felsic_error *error);
/* Puts the records in the order of the inputs. */
bool journal_sort(journal *self, felsic_error *error);

#endif
