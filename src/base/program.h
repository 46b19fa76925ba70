/* Running another program, with no shell, and within bounds. */
#ifndef FELSIC_BASE_PROGRAM_H
#define FELSIC_BASE_PROGRAM_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    const char *const *words; /* its name, which is looked up in PATH, its arguments, and NULL */
    int input;                /* a descriptor to be its standard input */
    double seconds;
    size_t output_bytes, memory_bytes;
} program_call;

typedef struct {
    buffer output;     /* release it even after a failure */
    char errors[4096]; /* the beginning of its standard error */
    int status;        /* with which it exited */
} program_result;

/* Fails if the program cannot start (FELSIC_UNSUPPORTED if there is none), crashes, or passes a
 * bound. An exit status is left for the caller to judge. */
bool program_run(const program_call *call, program_result *result, felsic_error *error);

#endif
