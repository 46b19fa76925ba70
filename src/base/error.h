/* Reporting failure: `return failure(error, FELSIC_BAD_INPUT, "%s: ...", path);` */
#ifndef FELSIC_BASE_ERROR_H
#define FELSIC_BASE_ERROR_H

#include "felsic/types.h"

/* Control characters in the result become spaces, so a message is always one line. */
void error_set(felsic_error *error, felsic_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "CONTEXT: " before the message. */
void error_prefix(felsic_error *error, const char *context);
/* The message without that, if it has it. */
const char *error_after(const felsic_error *error, const char *context);

/* Macros, so that the compiler and the analyser see the false. */
#define failure(error, ...) (error_set(error, __VA_ARGS__), error_false())
#define out_of_memory(error, what) \
    failure(error, FELSIC_NO_MEMORY, "not enough memory for %s", what)

static inline bool error_false(void) {
    return false;
}

/* Zeroed memory for free(), or NULL with an error that names `what`. */
void *allocate(size_t count, size_t size, const char *what, felsic_error *error);

#endif
