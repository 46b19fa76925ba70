#include "support.h"

#include <errno.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void describe_failure(felsic_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = FELSIC_BAD_INPUT;
}

void *must(void *memory) {
    if (memory) return memory;
    fputs("felsic: not enough memory\n", stderr);
    _exit(EXIT_FAILURE); /* other threads may be using what exit() would tear down */
}

path_name format_path(const char *format, ...) {
    path_name path;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path.text, sizeof path.text, format, arguments) >= (int)sizeof path.text)
        path.text[0] = '\0';
    va_end(arguments);
    return path;
}

path_name expand_home(const char *path) {
    if (strncmp(path, "~/", 2) != 0) return format_path("%s", path);
    const char *home = environment("HOME");
    const struct passwd *account = home ? NULL : getpwuid(getuid());
    if (account) home = account->pw_dir;
    return format_path("%s%s", home ? home : "", path + 1);
}

bool cannot_write(const char *path, felsic_error *error) {
    return fail(error, "cannot write %s: %s", path, strerror(errno));
}

bool make_parents(const char *path, felsic_error *error) {
    path_name parent = format_path("%s", path);
    for (char *slash = parent.text; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(parent.text, 0777) != 0 && errno != EEXIST)
            return cannot_write(parent.text, error);
        *slash = '/';
    }
    return true;
}

const char *environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

uint32_t random_bits(void) {
    uint32_t bits;
    return getentropy(&bits, sizeof bits) == 0 ? bits : (uint32_t)(uint64_t)(seconds_now() * 1e9);
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
