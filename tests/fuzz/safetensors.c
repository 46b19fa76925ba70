/* A safetensors file, alone or as an index's shard. Each tensor that it offers is read. */
#include "checkpoint/safetensors.h"

#include "base/buffer.h"
#include "parts.h"

enum { LONGEST_SIDE = 32 };

/* Shapes come from a config that has been checked, so these are kept small. */
static tensor_shape shape_of(const json_object *entry) {
    json_object *sizes = json_member(entry, "shape");
    tensor_shape shape = {.rank = max_int(1, min_int((int)json_list_length(sizes), 4))};
    for (int i = 0; i < shape.rank; i++) {
        int side =
            json_list_length(sizes) ? json_object_get_int(json_object_array_get_idx(sizes, i)) : 1;
        shape.sizes[i] = max_int(1, min_int(side, LONGEST_SIDE));
    }
    return shape;
}

static void find_each(const tensor_files *files) {
    const tensor_file *file = &files->files[0];
    json_object_object_foreach(file->header, name, entry) {
        felsic_error error = {0};
        stored_matrix matrix;
        if (*name == '_') continue; /* no config implies __metadata__ */
        if (!tensor_files_find(files, name, shape_of(entry), &matrix, &error))
            require_message(&error);
        else
            require(stored_row(&matrix, 0) >= file->data &&
                    stored_row(&matrix, matrix.rows) <= file->file.data + file->file.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const FILES[] = {"model.safetensors.index.json", "shard", NULL};
    const char *folder = parts_as_files(data, size, FILES);
    size_t header_length, values_length;
    char *header = part_copy(data, size, "header", &header_length);
    char *values = part_copy(data, size, "values", &values_length);
    buffer whole = {0};
    if (header) {
        buffer_append(&whole, &(uint64_t){header_length}, sizeof(uint64_t));
        buffer_append(&whole, header, header_length);
        buffer_append(&whole, values, values_length);
    }
    scratch_write("model.safetensors", whole.data, whole.length);

    felsic_error error = {0};
    tensor_files files;
    if (!tensor_files_open(folder, &files, &error))
        require_message(&error);
    else if (files.count)
        find_each(&files);
    tensor_files_close(&files);
    buffer_free(&whole);
    free(header), free(values);
    return 0;
}
