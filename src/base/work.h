/* Recursive work on untrusted input, within limits. All of its memory is in an arena, so a failure
 * leaves by longjmp, and the code in between has nothing to check or release. */
#ifndef FELSIC_BASE_WORK_H
#define FELSIC_BASE_WORK_H

#include <setjmp.h>

#include "base/arena.h"
#include "base/error.h"

typedef struct bounded_work bounded_work;

typedef struct {
    int max_depth;
    size_t max_steps, max_bytes;
    const char *subject, *verb; /* "SUBJECT takes over 9 steps to VERB" */
    const char *too_deep;       /* a whole message */
    /* Adds to the error's message where the work had got to. */
    void (*name_place)(const bounded_work *self);
} work_kind;

struct bounded_work {
    const work_kind *kind;
    arena *memory;
    felsic_error *error;
    int depth;
    size_t steps;
    jmp_buf escape; /* for the owner to set */
};

_Noreturn void work_fail(bounded_work *self, felsic_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Zeroed, and never NULL. */
void *work_allocate(bounded_work *self, size_t count, size_t size);

/* Count work against the limit: steps, or a fast pass over bytes. */
void work_spend(bounded_work *self, size_t steps);
void work_spend_bytes(bounded_work *self, size_t bytes);

/* Bracket every recursion. */
void work_enter(bounded_work *self);
void work_leave(bounded_work *self);

#endif
