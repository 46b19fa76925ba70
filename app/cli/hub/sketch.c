#include "hub/sketch.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_HEADER_BYTES = 100 * 1000 * 1000 };

bool sketch_folder_create(path_name *folder, felsic_error *error) {
    const char *parent = environment("TMPDIR");
    path_name name = format_path("%s/felsic-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(name.text)) return cannot_write(name.text, error);
    *folder = name;
    return true;
}

void sketch_folder_remove(const path_name *folder) {
    DIR *listing = opendir(folder->text);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(folder->text);
}

bool sketch_link(const hub_cache *cache, const char *name, const char *folder,
                 felsic_error *error) {
    path_name cached = hub_cache_snapshot_file(cache, name), target;
    path_name link = format_path("%s/%s", folder, name);
    return (realpath(cached.text, target.text) && symlink(target.text, link.text) == 0) ||
           cannot_write(link.text, error);
}

typedef struct {
    char *bytes;
    int64_t length, wanted;
} file_start;

/* Hangs up on a server that ignores the range. */
static bool keep(void *user, int64_t offset, const char *bytes, size_t length) {
    file_start *start = user;
    if (offset != start->length) return false;
    size_t room = (size_t)(start->wanted - offset), taken = length < room ? length : room;
    memcpy(start->bytes + offset, bytes, taken);
    start->length += (int64_t)taken;
    return taken == length;
}

static bool fetch_start(hub_repository *repository, const char *name, int64_t length,
                        file_start *start, felsic_error *error) {
    *start = (file_start){must(realloc(start->bytes, (size_t)length)), 0, length};
    path_name address = hub_address(repository, name);
    http_get(&repository->client, address.text, 0, length, keep, start);
    return start->length == length ||
           fail(error, "%s: the header of %s did not arrive", repository->id, name);
}

static bool write_sketch(const char *path, const file_start *start, int64_t size,
                         felsic_error *error) {
    int file = open_for_writing(path, O_EXCL, error);
    if (file < 0) return false;
    bool written = (write(file, start->bytes, (size_t)start->length) == start->length &&
                    ftruncate(file, size) == 0) ||
                   cannot_write(path, error);
    close(file);
    return written;
}

file_state sketch_fetch(hub_repository *repository, const char *name, const char *folder,
                        felsic_error *error) {
    http_reply about;
    file_state state = hub_describe(repository, name, &about, error);
    if (state != FILE_PRESENT) return state;
    file_start start = {0};
    uint64_t header = 0;
    bool done = fetch_start(repository, name, sizeof header, &start, error);
    if (done) memcpy(&header, start.bytes, sizeof header);
    /* A length that is out of bounds is left for the loader to refuse. */
    if (done && header <= MAX_HEADER_BYTES && (int64_t)(header + sizeof header) <= about.size)
        done = fetch_start(repository, name, (int64_t)(header + sizeof header), &start, error);
    path_name path = format_path("%s/%s", folder, name);
    done = done && write_sketch(path.text, &start, about.size, error);
    free(start.bytes);
    return done ? FILE_PRESENT : FILE_UNKNOWN;
}
