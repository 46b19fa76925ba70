/* A cache file is the packed weights and then a trailer. Its name is a hash of the source files'
 * identities and of the plan, so a changed checkpoint simply has another name. Reading it all at
 * each start would be slow, so it is checked only when its own identity has changed. */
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

#include "checkpoint/checksum.h"

enum {
    LAYOUT_VERSION = 4, /* raise it with any change to what packing writes */
    KEY_DIGITS = 16,
    ABANDONED_SECONDS = 3600,
    DEFAULT_LIMIT_GB = 32,
};

static const char SUFFIX[] = ".packed";
static const char NOTES[] = "checksums";

typedef struct {
    uint64_t key, checksum;
} trailer;

static uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++) hash = HASH(hash, (unsigned char)*text);
    return hash;
}

static uint64_t plan_key(const packing_plan *plan) {
    uint64_t hash = hash_text(HASH(0, LAYOUT_VERSION, plan->bytes), plan->kernels->name);
    for (int i = 0; i < plan->files->count; i++)
        hash = HASH(hash, file_identity(&plan->files->files[i].file.status));
    for (const fused_matrix *m = plan->matrices; m < plan->matrices + plan->count; m++) {
        hash = HASH(hash, m->target->format, m->target->inputs, m->target->panel_count, m->gated);
        for (int part = 0; part < m->part_count; part++) hash = hash_text(hash, m->names[part]);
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

static void make_folders(file_path folder) {
    for (char *slash = folder.text; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(folder.text, 0700);
        *slash = '/';
    }
}

/* Writing past the process's limit on a file's size would end it with a signal. */
static bool prepare_to_save(const file_path *folder, uint64_t bytes) {
    struct rlimit largest_file;
    if (!*folder->text || bytes > size_limit() ||
        (getrlimit(RLIMIT_FSIZE, &largest_file) == 0 && bytes > largest_file.rlim_cur))
        return false;
    make_folders(*folder);
    return true;
}

static bool recall(const file_path *folder, const struct stat *file, uint64_t *checksum) {
    return *folder->text && checksum_recall(path_join(folder->text, NOTES).text, file, checksum);
}

static void remember(const file_path *folder, const struct stat *file, uint64_t checksum) {
    if (prepare_to_save(folder, NOTES_BYTES))
        checksum_remember(path_join(folder->text, NOTES).text, file, checksum);
}

uint64_t cache_checksum_sources(const tensor_files *files, int threads) {
    file_path folder = cache_folder();
    uint64_t all = 0, checksum;
    for (const tensor_file *each = files->files; each < files->files + files->count; each++) {
        if (!recall(&folder, &each->file.status, &checksum)) {
            checksum = checksum_file(&each->file, each->file.size, threads);
            remember(&folder, &each->file.status, checksum);
        }
        all += checksum;
    }
    return all;
}

/* The least recently used file is evicted first. Its time is set a little back, so that a write
 * within the same tick of the file system's clock still changes it. */
static void mark_sound(const file_path *folder, const char *path, ino_t inode, uint64_t checksum) {
    struct timespec used = {.tv_sec = time(NULL) - 2};
    struct stat status;
    utimensat(AT_FDCWD, path, (struct timespec[]){used, used}, 0);
    if (stat(path, &status) == 0 && status.st_ino == inode) remember(folder, &status, checksum);
}

bool cache_open(const packing_plan *plan, int threads, region *packed) {
    trailer expected = {.key = plan_key(plan)};
    file_path folder = cache_folder(), path = entry_path(&folder, expected.key, "");
    mapped_file file;
    if (!*folder.text || !file_map(path.text, &file, &(felsic_error){0})) return false;
    prefer_huge_pages(file.data, file.size);
    bool whole = file.size == plan->bytes + sizeof expected;
    if (whole && !recall(&folder, &file.status, &expected.checksum))
        expected.checksum = checksum_file(&file, plan->bytes, threads);
    if (!whole || memcmp(file.data + plan->bytes, &expected, sizeof expected) != 0) {
        file_unmap(&file);
        return false;
    }
    mark_sound(&folder, path.text, file.status.st_ino, expected.checksum);
    *packed = (region){(char *)file.data, file.size};
    return true;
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
    if (!prepare_to_save(folder, bytes)) return false;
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

void cache_save(const packing_plan *plan, int threads, const region *packed) {
    file_path folder = cache_folder();
    if (!make_room(&folder, plan->bytes + sizeof(trailer))) return;
    trailer end = {plan_key(plan), checksum_memory(packed->data, plan->bytes, threads)};
    file_path path = entry_path(&folder, end.key, ""),
              draft = entry_path(&folder, end.key, ".XXXXXX");
    int descriptor = mkostemp(draft.text, O_CLOEXEC);
    if (descriptor < 0) return;
    flock(descriptor, LOCK_EX);
    struct stat status;
    if (write_all(descriptor, packed->data, plan->bytes) &&
        write_all(descriptor, (const char *)&end, sizeof end) && fsync(descriptor) == 0 &&
        fstat(descriptor, &status) == 0 && rename(draft.text, path.text) == 0)
        mark_sound(&folder, path.text, status.st_ino, end.checksum);
    else
        unlink(draft.text);
    close(descriptor);
}
