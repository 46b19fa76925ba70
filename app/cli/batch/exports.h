/* A file for each input, made from its records. */
#ifndef FELSIC_CLI_BATCH_EXPORTS_H
#define FELSIC_CLI_BATCH_EXPORTS_H

#include "arguments.h"
#include "batch/journal.h"

/* Writes the file of the input that item `index` belongs to, if --export was given and all its
 * pages have their records. `end` gets the index after that input's last item. */
bool export_input(const arguments *args, const felsic_inputs *inputs, journal *records, int index,
                  int *end, felsic_error *error);

#endif
