#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void error_set(felsic_error *error, felsic_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    for (char *c = error->message; *c; c++)
        if ((unsigned char)*c < ' ') *c = ' ';
}

void error_prefix(felsic_error *error, const char *context) {
    felsic_error cause = *error;
    error_set(error, cause.status, "%s: %s", context, cause.message);
}

const char *error_after(const felsic_error *error, const char *context) {
    size_t length = strlen(context);
    bool has_it = strncmp(error->message, context, length) == 0 &&
                  strncmp(error->message + length, ": ", 2) == 0;
    return error->message + (has_it ? length + 2 : 0);
}

void *allocate(size_t count, size_t size, const char *what, felsic_error *error) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) out_of_memory(error, what);
    return memory;
}
