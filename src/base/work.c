#include "base/work.h"

#include <stdarg.h>
#include <stdio.h>

enum { BYTES_PER_STEP = 16 };

void work_fail(bounded_work *self, felsic_status status, const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(self->error, status, "%s", cause);
    self->kind->name_place(self);
    longjmp(self->escape, 1);
}

void *work_allocate(bounded_work *self, size_t count, size_t size) {
    const work_kind *kind = self->kind;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > kind->max_bytes ||
        self->memory->bytes + bytes > kind->max_bytes)
        work_fail(self, FELSIC_TOO_LARGE, "%s takes over %zu MiB to %s", kind->subject,
                  kind->max_bytes >> 20, kind->verb);
    void *memory = arena_allocate(self->memory, count, size);
    if (!memory)
        work_fail(self, FELSIC_NO_MEMORY, "not enough memory to %s %s", kind->verb, kind->subject);
    return memory;
}

void work_spend(bounded_work *self, size_t steps) {
    const work_kind *kind = self->kind;
    if (steps > kind->max_steps - self->steps)
        work_fail(self, FELSIC_TOO_LARGE, "%s takes over %zu steps to %s", kind->subject,
                  kind->max_steps, kind->verb);
    self->steps += steps;
}

void work_spend_bytes(bounded_work *self, size_t bytes) {
    work_spend(self, 1 + bytes / BYTES_PER_STEP);
}

void work_enter(bounded_work *self) {
    work_spend(self, 1);
    if (++self->depth > self->kind->max_depth)
        work_fail(self, FELSIC_TOO_LARGE, "%s", self->kind->too_deep);
}

void work_leave(bounded_work *self) {
    self->depth--;
}
