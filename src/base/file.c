#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

file_path path_join(const char *folder, const char *name) {
    file_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

static bool starts_with(const mapped_file *file, const char *prefix) {
    return file->size >= strlen(prefix) && memcmp(file->data, prefix, strlen(prefix)) == 0;
}

static bool map_descriptor(int descriptor, mapped_file *file, felsic_error *error) {
    if (descriptor < 0 || fstat(descriptor, &file->status) != 0)
        return failure(error, FELSIC_IO, "%s", strerror(errno));
    if (!S_ISREG(file->status.st_mode)) return failure(error, FELSIC_IO, "not a regular file");
    size_t size = (size_t)file->status.st_size;
    if (size == 0) return true;
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED)
        return errno == ENOMEM ? out_of_memory(error, "mapping it")
                               : failure(error, FELSIC_IO, "%s", strerror(errno));
    file->data = data;
    file->size = size;
    if (starts_with(file, "version https://git-lfs"))
        return failure(error, FELSIC_BAD_INPUT,
                       "this is a Git LFS pointer, not the file itself; run `git lfs pull`");
    return true;
}

bool file_map(const char *path, mapped_file *file, felsic_error *error) {
    *file = (mapped_file){.data = ""};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool mapped = map_descriptor(descriptor, file, error);
    if (descriptor >= 0) close(descriptor);
    if (mapped) return true;
    file_unmap(file);
    error_prefix(error, path);
    return false;
}

void file_unmap(mapped_file *file) {
    if (file->size) munmap((void *)file->data, file->size);
    *file = (mapped_file){.data = ""};
}

void file_release_pages(const mapped_file *file) {
    if (file->size) madvise((void *)file->data, file->size, MADV_DONTNEED);
}

size_t file_bom_length(const mapped_file *file) {
    return starts_with(file, "\xef\xbb\xbf") ? 3 : 0;
}
