/* A cache file is the packed weights and then a trailer. Its name is a hash of the source files'
 * identities and of the plan, so a changed checkpoint simply has another name. */
#include "checkpoint/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

enum {
    LAYOUT_VERSION = 4, /* raise it with any change to what packing writes */
    KEY_DIGITS = 16,
    SAMPLES = 64,
    ABANDONED_SECONDS = 3600,
    DEFAULT_LIMIT_GB = 32,
};

static const char SUFFIX[] = ".packed";

typedef struct {
    uint64_t key, sample;
} trailer;

static uint64_t hash_numbers(uint64_t hash, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) hash = mix_bits(hash ^ numbers[i]) + i;
    return hash;
}

#define HASH(hash, ...) \
    hash_numbers(hash, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) hash = HASH(hash, (unsigned char)*text);
    return hash;
}

static uint64_t plan_key(const packing_plan *plan) {
    uint64_t hash = hash_text(HASH(0, LAYOUT_VERSION, plan->bytes), plan->kernels->name);
    for (int i = 0; i < plan->files->count; i++) {
        const struct stat *file = &plan->files->files[i].file.status;
        hash = HASH(hash, file->st_ino, file->st_size, file->st_mtim.tv_sec, file->st_mtim.tv_nsec,
                    file->st_ctim.tv_sec, file->st_ctim.tv_nsec);
    }
    for (const fused_matrix *m = plan->matrices; m < plan->matrices + plan->count; m++) {
        hash = HASH(hash, m->target->format, m->target->inputs, m->target->panel_count, m->gated);
        for (int part = 0; part < m->part_count; part++) hash = hash_text(hash, m->names[part]);
    }
    return hash;
}

/* Reading it all would undo a quick start; samples catch a file that was overwritten or zeroed. */
static uint64_t sample_hash(const char *packed, size_t bytes) {
    uint64_t hash = 0, line[PANEL_ROW_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < SAMPLES; i++) {
        memcpy(line, packed + (bytes - sizeof line) * i / (SAMPLES - 1), sizeof line);
        hash = hash_numbers(hash, line, COUNT_OF(line));
    }
    return hash;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Empty when there is nowhere to keep a cache. */
static file_path cache_folder(void) {
    const char *folder = variable("FELSIC_CACHE");
    if (folder) return path_join(folder, "");
    if ((folder = variable("XDG_CACHE_HOME"))) return path_join(folder, "felsic/");
    if ((folder = variable("HOME"))) return path_join(folder, ".cache/felsic/");
    return (file_path){""};
}

static uint64_t size_limit(void) {
    const char *text = variable("FELSIC_CACHE_GB");
    uint64_t gigabytes = text ? strtoull(text, NULL, 10) : DEFAULT_LIMIT_GB;
    return (gigabytes < INT32_MAX ? gigabytes : INT32_MAX) * 1000 * 1000 * 1000;
}

static file_path entry_path(const file_path *folder, uint64_t key, const char *ending) {
    char name[64];
    snprintf(name, sizeof name, "%016" PRIx64 "%s%s", key, SUFFIX, ending);
    return path_join(folder->text, name);
}

bool cache_open(const packing_plan *plan, region *packed) {
    trailer expected = {.key = plan_key(plan)};
    file_path folder = cache_folder(), path = entry_path(&folder, expected.key, "");
    mapped_file file;
    if (!*folder.text || !file_map(path.text, &file, &(felsic_error){0})) return false;
    prefer_huge_pages(file.data, file.size);
    bool whole = file.size == plan->bytes + sizeof expected;
    if (whole) expected.sample = sample_hash(file.data, plan->bytes);
    if (!whole || memcmp(file.data + plan->bytes, &expected, sizeof expected) != 0) {
        file_unmap(&file);
        return false;
    }
    utimensat(AT_FDCWD, path.text, NULL, 0); /* the least recently used file is evicted first */
    *packed = (region){(char *)file.data, file.size};
    return true;
}

static void make_folders(file_path folder) {
    for (char *slash = folder.text; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(folder.text, 0700);
        *slash = '/';
    }
}

/* A writer holds a lock on its draft. Where there are no locks, only age tells. */
static bool is_abandoned(const char *draft, const struct stat *status) {
    int descriptor = open(draft, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_free = descriptor >= 0 && flock(descriptor, LOCK_SH | LOCK_NB) == 0;
    if (descriptor >= 0) close(descriptor);
    return (is_free && status->st_size > 0) || time(NULL) - status->st_mtime > ABANDONED_SECONDS;
}

/* Removes what a killed writer left. Gives the entries' total size and the oldest one's path. */
static uint64_t survey(const file_path *folder, file_path *oldest) {
    DIR *listing = opendir(folder->text);
    if (!listing) return 0;
    uint64_t total = 0;
    time_t oldest_time = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        file_path path = path_join(folder->text, name);
        struct stat status;
        if (strspn(name, "0123456789abcdef") != KEY_DIGITS ||
            strncmp(name + KEY_DIGITS, SUFFIX, strlen(SUFFIX)) != 0 ||
            stat(path.text, &status) != 0)
            continue;
        if (strcmp(name + KEY_DIGITS, SUFFIX) != 0) {
            if (is_abandoned(path.text, &status)) unlink(path.text);
            continue;
        }
        if (total == 0 || status.st_mtime < oldest_time) {
            *oldest = path;
            oldest_time = status.st_mtime;
        }
        total += (uint64_t)status.st_size;
    }
    closedir(listing);
    return total;
}

/* A cache must not be what fills the disk, so it leaves as much free again as it takes. */
static bool make_room(const file_path *folder, uint64_t bytes) {
    struct rlimit largest_file;
    if (bytes > size_limit() ||
        (getrlimit(RLIMIT_FSIZE, &largest_file) == 0 && bytes > largest_file.rlim_cur))
        return false;
    make_folders(*folder);
    file_path oldest = {""};
    while (survey(folder, &oldest) + bytes > size_limit())
        if (unlink(oldest.text) != 0) return false;
    struct statvfs disk;
    return statvfs(folder->text, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize > 2 * bytes;
}

static bool write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(descriptor, bytes, size);
        if (written <= 0) return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

void cache_save(const packing_plan *plan, const region *packed) {
    trailer end = {plan_key(plan), sample_hash(packed->data, plan->bytes)};
    file_path folder = cache_folder();
    if (!*folder.text || !make_room(&folder, plan->bytes + sizeof end)) return;
    file_path path = entry_path(&folder, end.key, ""),
              draft = entry_path(&folder, end.key, ".XXXXXX");
    int descriptor = mkostemp(draft.text, O_CLOEXEC);
    if (descriptor < 0) return;
    flock(descriptor, LOCK_EX);
    bool written = write_all(descriptor, packed->data, plan->bytes) &&
                   write_all(descriptor, (const char *)&end, sizeof end) && fsync(descriptor) == 0;
    if (!written || rename(draft.text, path.text) != 0) unlink(draft.text);
    close(descriptor);
}
