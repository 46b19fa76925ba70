/* The state of one parse or one render: its memory, its limits and its way out on an error. */
#ifndef FELSIC_TEXT_TEMPLATE_JINJA_H
#define FELSIC_TEXT_TEMPLATE_JINJA_H

#include <setjmp.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/numbers.h"

typedef struct {
    arena *memory; /* holds everything, so that jinja_fail can unwind without a leak */
    felsic_error *error;
    int line; /* for messages; 0 outside the template */
    int depth;
    size_t steps;
    jmp_buf escape;
} jinja;

typedef void jinja_job(jinja *j, void *context);

/* Runs `job` in the C locale. False when it ended in jinja_fail. */
bool jinja_run(jinja_job *job, void *context, arena *memory, felsic_error *error);

_Noreturn void jinja_fail(jinja *j, felsic_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define jinja_reject(j, ...) jinja_fail(j, FELSIC_BAD_INPUT, __VA_ARGS__)

/* Zeroed, and never NULL. */
void *jinja_allocate(jinja *j, size_t count, size_t size);

/* Count work against the limit: steps, or a fast pass over bytes. */
void jinja_spend(jinja *j, size_t steps);
void jinja_spend_bytes(jinja *j, size_t bytes);

/* Bracket every recursion. */
void jinja_enter(jinja *j);
void jinja_leave(jinja *j);

#endif
