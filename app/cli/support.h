/* Failures, memory, paths and time, for every part of the program. */
#ifndef FELSIC_CLI_SUPPORT_H
#define FELSIC_CLI_SUPPORT_H

#include <limits.h>

#include "felsic.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* `return fail(error, "%s: ...", path);` It is a macro so that the analyser sees the false. */
#define fail(error, ...) (describe_failure(error, __VA_ARGS__), failed())
void describe_failure(felsic_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline bool failed(void) {
    return false;
}

/* Passes on what an allocator returned, or ends the program with a message. */
void *must(void *memory) __attribute__((returns_nonnull));

typedef struct {
    char text[PATH_MAX];
} path_name;

/* A path that does not fit comes back empty, and so fails to open. */
path_name format_path(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Replaces a leading "~/", for paths that no shell has seen. */
path_name expand_home(const char *path);

/* Makes every folder that a slash in `path` follows. */
bool make_parents(const char *path, felsic_error *error);
/* Describes errno, and returns false. */
bool cannot_write(const char *path, felsic_error *error);

/* NULL when the variable is unset or empty. */
const char *environment(const char *name);

uint32_t random_bits(void);
double seconds_now(void);

/* 0 when no time has passed. */
static inline double per_second(double amount, double seconds) {
    return seconds > 0 ? amount / seconds : 0;
}

#endif
