#include "parts.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

void broken_promise(const char *condition) {
    fprintf(stderr, "not true: %s\n", condition);
    abort();
}

void require_message(const felsic_error *error) {
    require(error->status != FELSIC_OK && error->message[0] && !strchr(error->message, '\n'));
}

char *part_copy(const uint8_t *data, size_t size, const char *name, size_t *length) {
    char heading[64];
    size_t skipped = (size_t)snprintf(heading, sizeof heading, "\f%s\n", name);
    const uint8_t *start = memmem(data, size, heading, skipped);
    if (length) *length = 0;
    if (!start) return NULL;
    start += skipped;
    const uint8_t *end = memchr(start, '\f', data + size - start);
    size_t count = (end ? end : data + size) - start;
    char *copy = calloc(count + 1, 1);
    require(copy);
    if (length) *length = count;
    return memcpy(copy, start, count);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch_folder(), remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void) {
    static char folder[32];
    if (folder[0]) return folder;
    snprintf(folder, sizeof folder, "scratch-XXXXXX");
    require(mkdtemp(folder) && atexit(remove_scratch) == 0);
    return folder;
}

void scratch_write(const char *name, const void *bytes, size_t length) {
    file_path path = path_join(scratch_folder(), name);
    unlink(path.text);
    if (!bytes) return;
    int file = open(path.text, O_WRONLY | O_CREAT, 0600);
    require(write(file, bytes, length) == (ssize_t)length && close(file) == 0);
}

const char *parts_as_files(const uint8_t *data, size_t size, const char *const *names) {
    for (; *names; names++) {
        size_t length;
        char *content = part_copy(data, size, *names, &length);
        scratch_write(*names, content, length);
        free(content);
    }
    return scratch_folder();
}
