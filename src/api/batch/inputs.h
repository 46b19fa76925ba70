/* The pages of a batch. An item has these members:
 *   input, page   what its record is known by
 *   name          a relative path for the input's export
 *   first, count  the input's items
 *   id, file      from a line of requests
 *   request       that line
 *   path          the document, if there is one: absolute, with %XX for % and for bytes not UTF-8
 *   source        a digest of the line and of the document's bytes
 *   error         in place of the last three */
#ifndef FELSIC_API_BATCH_INPUTS_H
#define FELSIC_API_BATCH_INPUTS_H

#include "base/file.h"
#include "base/json.h"
#include "felsic.h"

/* The index of an input's first item, or -1. */
int inputs_find_first(const felsic_inputs *self, const char *input);
/* True for "FILE:LINE" or "FILE", where FILE is among the files of requests, and could be read. */
bool inputs_has_file_of(const felsic_inputs *self, const char *input);

/* Empty if it has none. */
file_path item_path(const json_object *item);

#endif
