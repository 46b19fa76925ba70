/* A folder's safetensors files, mapped. A zeroed set is empty. */
#ifndef FELSIC_CHECKPOINT_SAFETENSORS_H
#define FELSIC_CHECKPOINT_SAFETENSORS_H

#include "base/file.h"
#include "base/json.h"
#include "ops/ops.h"

typedef struct {
    file_path path;
    mapped_file file;
    json_object *header;
    const char *data; /* what follows the header */
} tensor_file;

typedef struct {
    tensor_file *files;
    int count;
} tensor_files;

/* model.safetensors, or else the shards that its index names. */
bool tensor_files_open(const char *folder, tensor_files *self, felsic_error *error);
bool tensor_files_add(tensor_files *self, const char *folder, const char *name,
                      felsic_error *error);
void tensor_files_close(tensor_files *self);

bool tensor_files_have(const tensor_files *self, const char *name);

typedef struct {
    int rank;
    int sizes[5];
} tensor_shape;

/* A tensor is a matrix whose rows run over all but its first dimension. A vector is one row, and
 * a tensor of rank 3 is matrices one after another. */
stored_matrix matrix_of_shape(tensor_shape shape);
bool tensor_files_find(const tensor_files *self, const char *name, tensor_shape shape,
                       stored_matrix *matrix, felsic_error *error);

/* Returns false if a value is not finite. */
bool stored_widen_row(const kernel_table *kernels, const stored_matrix *matrix, int row,
                      float *values);

/* Drops what has been read from this process's resident memory. It stays mapped. */
void tensor_files_evict(const tensor_files *self);
/* Likewise around one matrix, at a cost that does not grow with the files. */
void tensor_files_evict_matrix(const tensor_files *self, const stored_matrix *matrix);

#endif
