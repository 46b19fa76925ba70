#include "hub/cache.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <json-c/json.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "console.h"

bool is_plain_name(const char *name, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)name[i]) && !strchr("._-", name[i])) return false;
    return length > 0 && length <= 120 && name[0] != '.';
}

bool is_hash(const char *text, size_t digits) {
    return strlen(text) == digits && strspn(text, "0123456789abcdef") == digits;
}

path_name hub_home(void) {
    const char *home = environment("HF_HOME"), *caches = environment("XDG_CACHE_HOME");
    if (home) return expand_home(home);
    path_name parent = expand_home(caches ? caches : "~/.cache");
    return format_path("%s/huggingface", parent.text);
}

void hub_cache_locate(hub_cache *self, const char *id) {
    const char *chosen = environment("HF_HUB_CACHE"), *slash = strchr(id, '/');
    path_name home = hub_home();
    path_name root = chosen ? expand_home(chosen) : format_path("%s/hub", home.text);
    path_name name = format_path("models--%.*s--%s", (int)(slash - id), id, slash + 1);
    *self = (hub_cache){.folder = format_path("%s/%s", root.text, name.text),
                        .locks = format_path("%s/.locks/%s", root.text, name.text)};
}

path_name hub_cache_snapshot(const hub_cache *self) {
    return format_path("%s/snapshots/%s", self->folder.text, self->commit);
}

path_name hub_cache_snapshot_file(const hub_cache *self, const char *name) {
    path_name snapshot = hub_cache_snapshot(self);
    return format_path("%s/%s", snapshot.text, name);
}

path_name hub_cache_blob(const hub_cache *self, const char *hash) {
    return format_path("%s/blobs/%s", self->folder.text, hash);
}

static path_name absence_mark(const hub_cache *self, const char *name) {
    return format_path("%s/.no_exist/%s/%s", self->folder.text, self->commit, name);
}

static path_name main_reference(const hub_cache *self) {
    return format_path("%s/refs/main", self->folder.text);
}

int open_for_writing(const char *path, int flags, felsic_error *error) {
    if (!make_parents(path, error)) return -1;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (descriptor < 0) cannot_write(path, error);
    return descriptor;
}

/* Outside refs/ and snapshots/, where huggingface_hub would take a leftover for an entry. */
static path_name draft_path(const hub_cache *self) {
    path_name draft = format_path("%s/blobs/%d.incomplete", self->folder.text, (int)getpid());
    unlink(draft.text);
    return draft;
}

static bool publish(bool drafted, const char *draft, const char *path, felsic_error *error) {
    if (drafted && rename(draft, path) == 0) return true;
    cannot_write(path, error);
    unlink(draft);
    return false;
}

bool hub_cache_read_main(hub_cache *self) {
    path_name path = main_reference(self);
    FILE *file = fopen(path.text, "r");
    if (!file) return false;
    bool valid = fscanf(file, "%40s", self->commit) == 1 && is_hash(self->commit, SHA1_DIGITS);
    fclose(file);
    if (!valid) self->commit[0] = '\0';
    return valid;
}

bool hub_cache_write_main(const hub_cache *self, felsic_error *error) {
    path_name path = main_reference(self), draft = draft_path(self);
    if (!make_parents(path.text, error)) return false;
    int file = open_for_writing(draft.text, O_TRUNC, error);
    if (file < 0) return false;
    bool written = write(file, self->commit, SHA1_DIGITS) == SHA1_DIGITS;
    return publish(close(file) == 0 && written, draft.text, path.text, error);
}

bool hub_cache_link(const hub_cache *self, const char *name, const char *hash,
                    felsic_error *error) {
    path_name path = hub_cache_snapshot_file(self, name), draft = draft_path(self);
    path_name target = format_path("../../blobs/%s", hash);
    for (; (name = strchr(name, '/')); name++) target = format_path("../%s", target.text);
    return make_parents(path.text, error) &&
           publish(symlink(target.text, draft.text) == 0, draft.text, path.text, error);
}

/* A cache that cannot be written is still of use, so failure only costs a later question. */
void hub_cache_mark_absent(const hub_cache *self, const char *name) {
    felsic_error ignored;
    path_name mark = absence_mark(self, name);
    int file = open_for_writing(mark.text, 0, &ignored);
    if (file >= 0) close(file);
}

static bool listing_lacks(const hub_cache *self, const char *name) {
    path_name path = format_path("%s/trees/%s.json", self->folder.text, self->commit);
    json_object *listing = json_object_from_file(path.text);
    json_object *files = json_object_object_get(listing, "files");
    bool lacks = json_object_is_type(files, json_type_object) &&
                 !json_object_object_get_ex(files, name, NULL);
    json_object_put(listing);
    return lacks;
}

file_state hub_cache_state(const hub_cache *self, const char *name) {
    if (!self->commit[0]) return FILE_UNKNOWN;
    path_name file = hub_cache_snapshot_file(self, name), mark = absence_mark(self, name);
    if (access(file.text, F_OK) == 0) return FILE_PRESENT;
    return access(mark.text, F_OK) == 0 || listing_lacks(self, name) ? FILE_ABSENT : FILE_UNKNOWN;
}

static bool wait_for_lock(int lock) {
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) return false;
    if (isatty(STDERR_FILENO)) tell_user("waiting for another process that has this download");
    return flock(lock, LOCK_EX) == 0;
}

int hub_cache_lock(const hub_cache *self, const char *hash, felsic_error *error) {
    path_name path = format_path("%s/%s.lock", self->locks.text, hash);
    for (;;) {
        int lock = open_for_writing(path.text, 0, error);
        if (lock < 0) return -1;
        struct stat status;
        if (!wait_for_lock(lock) || fstat(lock, &status) != 0) {
            describe_failure(error, "cannot lock %s: %s", path.text, strerror(errno));
            close(lock);
            return -1;
        }
        /* Python's filelock may remove the file as it lets go, and then this lock guards nothing.
         */
        if (status.st_nlink > 0) return lock;
        close(lock);
    }
}
