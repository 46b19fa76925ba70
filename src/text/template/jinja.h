/* The state of one parse or one render. */
#ifndef FELSIC_TEXT_TEMPLATE_JINJA_H
#define FELSIC_TEXT_TEMPLATE_JINJA_H

#include "base/numbers.h"
#include "base/work.h"

typedef struct {
    bounded_work work;
    int line; /* for messages; 0 outside the template */
} jinja;

typedef void jinja_job(jinja *j, void *context);

/* Runs `job` in the C locale. False when it ended in jinja_fail. */
bool jinja_run(jinja_job *job, void *context, arena *memory, felsic_error *error);

#define jinja_fail(j, ...) work_fail(&(j)->work, __VA_ARGS__)
#define jinja_reject(j, ...) jinja_fail(j, FELSIC_BAD_INPUT, __VA_ARGS__)
#define jinja_allocate(j, count, size) work_allocate(&(j)->work, count, size)
#define jinja_spend(j, steps) work_spend(&(j)->work, steps)
#define jinja_spend_bytes(j, bytes) work_spend_bytes(&(j)->work, bytes)
#define jinja_enter(j) work_enter(&(j)->work)
#define jinja_leave(j) work_leave(&(j)->work)

#endif
