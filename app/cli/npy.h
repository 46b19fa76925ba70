/* A float32 matrix in NumPy's format, written a block at a time. It gets its name only when it is
 * whole: a failure or a signal leaves nothing behind. One may be open at a time. */
#ifndef FELSIC_CLI_NPY_H
#define FELSIC_CLI_NPY_H

#include <stdio.h>

#include "support.h"

typedef struct {
    const char *path;
    FILE *stream;
} npy_file;

bool npy_create(npy_file *self, const char *path, felsic_error *error);
bool npy_write_shape(npy_file *self, int rows, int columns, felsic_error *error);
bool npy_append(npy_file *self, const float *values, size_t count, felsic_error *error);
bool npy_finish(npy_file *self, felsic_error *error);
/* Removes a file that was not finished. Accepts a zeroed npy_file. */
void npy_discard(npy_file *self);

#endif
