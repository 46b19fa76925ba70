#include "api/batch/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "image/image.h"

file_path place_of(const char *path) {
    file_path given, folder;
    snprintf(given.text, sizeof given.text, "%s", path);
    const char *slash = strrchr(path, '/');
    if (realpath(dirname(given.text), folder.text))
        return path_join(folder.text[1] ? folder.text : "", slash ? slash + 1 : path);
    snprintf(given.text, sizeof given.text, "%s", path);
    return given;
}

bool has_extension(const char *path, const char *extensions) {
    const char *dot = strrchr(path, '.');
    char word[16];
    return dot && snprintf(word, sizeof word, " %s ", dot + 1) < (int)sizeof word &&
           strcasestr(extensions, word);
}

/* By name as well as by content, so that a damaged or unsupported one is reported. */
static bool is_document(const FTSENT *entry) {
    if (has_extension(entry->fts_name, " pdf png jpg jpeg tif tiff webp gif bmp heic heif avif "))
        return true;
    if (entry->fts_info != FTS_F) return false;
    uint8_t start[32];
    int file = open(entry->fts_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = file < 0 ? 0 : read(file, start, sizeof start);
    if (file >= 0) close(file);
    return size > 0 && image_file_kind(start, (size_t)size) != FILE_UNKNOWN;
}

static void add_file(file_list *self, const char *path, int problem) {
    found_file file = {arena_copy(&self->names, path, strlen(path)), problem};
    self->files.failed |= !file.path;
    buffer_append(&self->files, &file, sizeof file);
}

/* As people count: page2 comes before page10. */
static int by_name(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void add_folder(file_list *self, const char *path) {
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) add_file(self, path, errno);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (entry->fts_level > 0 && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR)
            add_file(self, entry->fts_path, entry->fts_errno);
        else if (kind == FTS_D || kind == FTS_DP || kind == FTS_DC)
            continue;
        else if (is_document(entry))
            add_file(self, entry->fts_path, 0);
        else
            self->passed_over++;
    }
    if (walk) fts_close(walk);
}

static void widen_root(file_path *root, file_path place) {
    if (place.text[0] != '/') return;
    if (!root->text[0]) *root = place;
    size_t common = 0;
    for (size_t i = 0; root->text[i] && root->text[i] == place.text[i]; i++)
        if (place.text[i] == '/') common = i + 1;
    root->text[common] = '\0';
}

bool file_list_add(file_list *self, const char *path, felsic_error *error) {
    struct stat status;
    bool exists = stat(path, &status) == 0, is_folder = exists && S_ISDIR(status.st_mode);
    if (exists) widen_root(&self->root, place_of(is_folder ? path_join(path, "x").text : path));
    if (is_folder)
        add_folder(self, path);
    else
        add_file(self, path, 0);
    return !self->files.failed || out_of_memory(error, "the list of files");
}

void file_list_free(file_list *self) {
    buffer_free(&self->files);
    arena_free(&self->names);
}
