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
void tensor_files_close(tensor_files *self);

bool tensor_files_have(const tensor_files *self, const char *name);

typedef struct {
    int rank;
    int sizes[4];
} tensor_shape;

/* The tensor as a matrix whose rows run over its last dimensions; a vector is one row. */
bool tensor_files_find(const tensor_files *self, const char *name, tensor_shape shape,
                       stored_matrix *matrix, felsic_error *error);

/* Drops what has been read from this process's resident memory. It stays mapped. */
void tensor_files_evict(const tensor_files *self);

#endif
