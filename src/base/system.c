#include "base/system.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

#define UNLIMITED UINT64_MAX

/* What follows `label` on the first line that starts with it. */
static bool read_line(const char *folder, const char *name, const char *label, file_path *rest) {
    file_path path = path_join(folder, name), line;
    FILE *file = fopen(path.text, "re");
    if (!file) return false;
    bool found = false;
    while (!found && fgets(line.text, sizeof line.text, file))
        found = strncmp(line.text, label, strlen(label)) == 0;
    fclose(file);
    if (!found) return false;
    const char *value = line.text + strlen(label);
    snprintf(rest->text, sizeof rest->text, "%.*s", (int)strcspn(value, "\n"), value);
    return true;
}

/* The line's `index`-th number, or UNLIMITED for "max", -1 or no such line. */
static uint64_t read_number(const char *folder, const char *name, const char *label, int index) {
    file_path line;
    if (!read_line(folder, name, label, &line)) return UNLIMITED;
    uint64_t number = UNLIMITED;
    char *end = line.text;
    for (int i = 0; i <= index; i++) {
        const char *start = end;
        number = strtoull(start, &end, 10);
        if (end == start) return UNLIMITED;
    }
    return number;
}

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* The tightest limit of this process's cgroup (version 2) and those above it. */
static uint64_t cgroup_limit(uint64_t (*limit_of)(const char *folder)) {
    static const char root[] = "/sys/fs/cgroup";
    file_path group;
    if (!read_line("/proc/self", "cgroup", "0::/", &group)) return UNLIMITED;
    file_path folder = path_join(root, group.text);
    uint64_t limit = UNLIMITED;
    for (; strlen(folder.text) >= strlen(root); *strrchr(folder.text, '/') = '\0')
        limit = least(limit, limit_of(folder.text));
    return limit;
}

static uint64_t whole_processors(uint64_t quota, uint64_t period) {
    return quota == UNLIMITED || period == UNLIMITED || period == 0 ? UNLIMITED
                                                                    : (quota + period - 1) / period;
}

static uint64_t processors_of(const char *folder) {
    return whole_processors(read_number(folder, "cpu.max", "", 0),
                            read_number(folder, "cpu.max", "", 1));
}

int system_processors(void) {
    static const char version_1[] = "/sys/fs/cgroup/cpu";
    uint64_t count = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = (uint64_t)CPU_COUNT(&allowed);
#endif
    count = least(count, cgroup_limit(processors_of));
    count = least(count, whole_processors(read_number(version_1, "cpu.cfs_quota_us", "", 0),
                                          read_number(version_1, "cpu.cfs_period_us", "", 0)));
    return count < 1 || count > INT_MAX ? 1 : (int)count;
}

/* Cached files give way under pressure, so only anonymous memory counts as used. */
static uint64_t headroom(const char *folder, const char *limit_file, const char *used_label) {
    uint64_t limit = read_number(folder, limit_file, "", 0);
    if (limit == UNLIMITED) return UNLIMITED;
    uint64_t used = read_number(folder, "memory.stat", used_label, 0);
    return used == UNLIMITED ? limit : limit - least(used, limit);
}

static uint64_t memory_of(const char *folder) {
    return headroom(folder, "memory.max", "anon ");
}

uint64_t system_free_memory(void) {
    uint64_t kilobytes = read_number("/proc", "meminfo", "MemAvailable:", 0);
    uint64_t bytes = kilobytes == UNLIMITED ? UNLIMITED : kilobytes * 1024;
    bytes = least(bytes, cgroup_limit(memory_of));
    return least(bytes, headroom("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "));
}

double system_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
