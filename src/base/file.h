/* Reading the files of a model's folder. */
#ifndef FELSIC_BASE_FILE_H
#define FELSIC_BASE_FILE_H

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

typedef struct {
    char text[PATH_MAX];
} file_path;

/* A path that does not fit comes back empty, and so fails to open. */
file_path path_join(const char *folder, const char *name);

bool file_exists(const char *path);

typedef struct {
    const char *data; /* not NUL-terminated */
    size_t size;
    struct stat status;
} mapped_file;

/* Maps a regular file, read-only. Refuses a Git LFS pointer that stands in for it. */
bool file_map(const char *path, mapped_file *file, felsic_error *error);
void file_unmap(mapped_file *file);
/* Lets go of the pages that have been read. They come back when they are next touched. */
void file_release_pages(const mapped_file *file);

/* The length of the UTF-8 byte-order mark that starts the file, or 0. */
size_t file_bom_length(const mapped_file *file);

#endif
