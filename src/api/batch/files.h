/* Finding the files that a batch is given. */
#ifndef FELSIC_API_BATCH_FILES_H
#define FELSIC_API_BATCH_FILES_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/file.h"

typedef struct {
    const char *path;
    int problem; /* an errno, for a folder that cannot be read */
} found_file;

/* A zeroed list is empty. */
typedef struct {
    buffer files; /* of found_file */
    arena names;
    int passed_over; /* in folders, as being no documents */
    file_path root;  /* the absolute folder that holds them all, with a slash at its end */
} file_list;

/* Adds a file, whether or not it exists, or the documents in and under a folder, by name. */
bool file_list_add(file_list *self, const char *path, felsic_error *error);
void file_list_free(file_list *self);

/* The same for every spelling of a path. A link to a file is a file of its own. */
file_path place_of(const char *path);
/* `extensions` has a space before and after each, in lower case. */
bool has_extension(const char *path, const char *extensions);

#endif
