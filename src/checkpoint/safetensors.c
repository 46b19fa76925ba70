#include "checkpoint/safetensors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_HEADER_BYTES = 100 * 1000 * 1000, MAX_SHARDS = 4096 };

static const char SINGLE_FILE[] = "model.safetensors";
static const char INDEX_FILE[] = "model.safetensors.index.json";

static bool read_offsets(const json_object *entry, int64_t offsets[2]) {
    json_object *list = json_member(entry, "data_offsets");
    if (json_list_length(list) != 2) return false;
    for (size_t i = 0; i < 2; i++)
        offsets[i] = json_object_get_int64(json_object_array_get_idx(list, i));
    return offsets[0] >= 0 && offsets[0] <= offsets[1];
}

static bool check_extent(const tensor_file *self, felsic_error *error) {
    uint64_t start = (uint64_t)(self->data - self->file.data), needed = start;
    json_object_object_foreach(self->header, name, entry) {
        int64_t offsets[2];
        if (strcmp(name, "__metadata__") == 0) continue;
        if (!read_offsets(entry, offsets))
            return failure(error, FELSIC_BAD_INPUT, "tensor %s has invalid data_offsets", name);
        if (start + offsets[1] > needed) needed = start + offsets[1];
    }
    return needed == self->file.size ||
           failure(error, FELSIC_BAD_INPUT,
                   "the file %s: it has %zu bytes and its tensors need %ju",
                   needed > self->file.size ? "is cut short" : "does not match its header",
                   self->file.size, (uintmax_t)needed);
}

static bool read_header(tensor_file *self, felsic_error *error) {
    uint64_t length = 0;
    if (self->file.size >= sizeof length) memcpy(&length, self->file.data, sizeof length);
    if (length > MAX_HEADER_BYTES)
        return failure(error, FELSIC_BAD_INPUT, "not a safetensors file");
    if (sizeof length + length > self->file.size)
        return failure(error, FELSIC_BAD_INPUT, "the file is cut short: it ends inside its header");
    const char *header = self->file.data + sizeof length;
    self->data = header + length;
    self->header = json_parse(header, length, json_type_object, error);
    return self->header && check_extent(self, error);
}

bool tensor_files_add(tensor_files *self, const char *folder, const char *name,
                      felsic_error *error) {
    file_path path = path_join(folder, name);
    for (int i = 0; i < self->count; i++)
        if (strcmp(self->files[i].path.text, path.text) == 0) return true;
    if (self->count == MAX_SHARDS)
        return failure(error, FELSIC_TOO_LARGE, "%s names over %d files", INDEX_FILE, MAX_SHARDS);
    tensor_file *files = reallocarray(self->files, self->count + 1, sizeof *files);
    if (!files) return out_of_memory(error, "the list of tensor files");
    self->files = files;
    tensor_file *added = &files[self->count++];
    *added = (tensor_file){.path = path};
    if (!file_map(path.text, &added->file, error)) return false;
    if (read_header(added, error)) return true;
    error_prefix(error, path.text);
    return false;
}

static bool add_shards(tensor_files *self, const char *folder, const json_object *index,
                       felsic_error *error) {
    json_object *map = json_typed_member(index, "weight_map", json_type_object);
    if (!map)
        return failure(error, FELSIC_BAD_INPUT, "%s/%s has no weight_map", folder, INDEX_FILE);
    json_object_object_foreach(map, tensor_name, value) {
        const char *name = json_object_get_string(value);
        if (!name || strchr(name, '/'))
            return failure(error, FELSIC_BAD_INPUT, "%s/%s: %s is not in a file of this folder",
                           folder, INDEX_FILE, tensor_name);
        if (!tensor_files_add(self, folder, name, error)) return false;
    }
    return true;
}

bool tensor_files_open(const char *folder, tensor_files *self, felsic_error *error) {
    *self = (tensor_files){0};
    file_path single = path_join(folder, SINGLE_FILE);
    if (file_exists(single.text)) return tensor_files_add(self, folder, SINGLE_FILE, error);
    json_object *index;
    if (!json_read_optional_file(folder, INDEX_FILE, &index, error)) return false;
    if (!index)
        return failure(error, FELSIC_IO, "%s has no weights: neither %s nor %s", folder,
                       SINGLE_FILE, INDEX_FILE);
    bool added = add_shards(self, folder, index, error);
    json_object_put(index);
    return added;
}

void tensor_files_close(tensor_files *self) {
    for (int i = 0; i < self->count; i++) {
        json_object_put(self->files[i].header);
        file_unmap(&self->files[i].file);
    }
    free(self->files);
    *self = (tensor_files){0};
}

static const tensor_file *holder_of(const tensor_files *self, const char *name) {
    for (int i = 0; i < self->count; i++)
        if (json_member(self->files[i].header, name)) return &self->files[i];
    return NULL;
}

bool tensor_files_have(const tensor_files *self, const char *name) {
    return holder_of(self, name) != NULL;
}

static bool read_type(const json_object *entry, element_type *type) {
    static const char *const names[] = {
        [ELEMENT_F32] = "F32", [ELEMENT_BF16] = "BF16", [ELEMENT_F16] = "F16"};
    const char *name = json_string_member(entry, "dtype");
    for (*type = 0; name && *type < COUNT_OF(names); ++*type)
        if (strcmp(name, names[*type]) == 0) return true;
    return false;
}

stored_matrix matrix_of_shape(tensor_shape shape) {
    stored_matrix matrix = {.rows = shape.rank > 1 ? shape.sizes[0] : 1, .width = 1};
    if (shape.rank == 3) matrix.rows *= shape.sizes[1];
    for (int i = shape.rank == 3 ? 2 : shape.rank > 1; i < shape.rank; i++)
        matrix.width *= shape.sizes[i];
    return matrix;
}

bool tensor_files_find(const tensor_files *self, const char *name, tensor_shape shape,
                       stored_matrix *matrix, felsic_error *error) {
    const tensor_file *holder = holder_of(self, name);
    if (!holder)
        return failure(error, FELSIC_BAD_INPUT,
                       "the weights lack tensor %s, which config.json implies", name);
    json_object *entry = json_member(holder->header, name);
    *matrix = matrix_of_shape(shape);
    if (!read_type(entry, &matrix->type))
        return failure(error, FELSIC_UNSUPPORTED,
                       "%s: tensor %s has dtype %s, but only BF16, F16 and F32 are supported",
                       holder->path.text, name,
                       json_object_to_json_string(json_member(entry, "dtype")));

    char expected[64];
    int length = 0;
    for (int i = 0; i < shape.rank; i++)
        length += snprintf(expected + length, sizeof expected - length, "%c%d%s", i ? ',' : '[',
                           shape.sizes[i], i + 1 == shape.rank ? "]" : "");

    const char *found =
        json_object_to_json_string_ext(json_member(entry, "shape"), JSON_C_TO_STRING_PLAIN);
    if (!found) return out_of_memory(error, name);
    if (strcmp(found, expected) != 0)
        return failure(error, FELSIC_BAD_INPUT,
                       "%s: tensor %s has shape %s, but config.json implies %s", holder->path.text,
                       name, found, expected);

    int64_t offsets[2] = {0};
    read_offsets(entry, offsets);
    size_t bytes = stored_row_bytes(matrix) * matrix->rows;
    if ((uint64_t)(offsets[1] - offsets[0]) != bytes)
        return failure(error, FELSIC_BAD_INPUT,
                       "%s: tensor %s has %jd bytes, but its shape needs %zu", holder->path.text,
                       name, (intmax_t)(offsets[1] - offsets[0]), bytes);
    matrix->data = holder->data + offsets[0];
    return true;
}

bool stored_widen_row(const kernel_table *kernels, const stored_matrix *matrix, int row,
                      float *values) {
    const char *source = stored_row(matrix, row);
    if (!matrix->stride) return kernels->widen(matrix->type, source, matrix->width, values);
    size_t size = element_bytes(matrix->type), step = size * matrix->stride;
    bool finite = true;
    for (int first = 0; first < matrix->width; first += BLOCK) {
        char gathered[sizeof(float[BLOCK])];
        int count = min_int(BLOCK, matrix->width - first);
        for (int i = 0; i < count; i++, source += step) {
            if (size == sizeof(float))
                memcpy(gathered + i * size, source, sizeof(float));
            else
                memcpy(gathered + i * size, source, sizeof(uint16_t));
        }
        finite &= kernels->widen(matrix->type, gathered, count, values + first);
    }
    return finite;
}

void tensor_files_evict(const tensor_files *self) {
    for (int i = 0; i < self->count; i++)
        madvise((void *)self->files[i].file.data, self->files[i].file.size, MADV_DONTNEED);
}

void tensor_files_evict_matrix(const tensor_files *self, const stored_matrix *matrix) {
    enum { MARGIN = 2 << 20 }; /* the system maps a page's neighbours with it */
    for (const tensor_file *each = self->files; each < self->files + self->count; each++) {
        size_t offset = (uintptr_t)matrix->data - (uintptr_t)each->file.data;
        if (offset >= each->file.size) continue;
        size_t start = offset < MARGIN ? 0 : (offset / MARGIN - 1) * MARGIN;
        size_t end = offset + matrix->rows * stored_row_bytes(matrix) + MARGIN;
        madvise((void *)(each->file.data + start),
                (end < each->file.size ? end : each->file.size) - start, MADV_DONTNEED);
    }
}
