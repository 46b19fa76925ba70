#include "text/template/jinja.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/budget.h"

enum {
    MAX_DEPTH = 400,
    MAX_STEPS = BUDGET(100 * 1000 * 1000),
    MAX_BYTES = BUDGET(1 << 30),
    BYTES_PER_STEP = 16,
};

static bool run_until_failure(jinja *j, jinja_job *job, void *context) {
    if (setjmp(j->escape)) return false;
    job(j, context);
    return true;
}

bool jinja_run(jinja_job *job, void *context, arena *memory, felsic_error *error) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return out_of_memory(error, "the chat template");
    locale_t previous = uselocale(plain);
    jinja j = {.memory = memory, .error = error};
    bool finished = run_until_failure(&j, job, context);
    uselocale(previous);
    freelocale(plain);
    return finished;
}

void jinja_fail(jinja *j, felsic_status status, const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (j->line)
        error_set(j->error, status, "chat template, line %d: %s", j->line, cause);
    else
        error_set(j->error, status, "%s", cause);
    longjmp(j->escape, 1);
}

void *jinja_allocate(jinja *j, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > MAX_BYTES ||
        j->memory->bytes + bytes > MAX_BYTES)
        jinja_fail(j, FELSIC_TOO_LARGE, "the prompt takes over %d MiB to build", MAX_BYTES >> 20);
    void *memory = arena_allocate(j->memory, count, size);
    if (!memory) jinja_fail(j, FELSIC_NO_MEMORY, "not enough memory for the chat template");
    return memory;
}

void jinja_spend(jinja *j, size_t steps) {
    if (steps > MAX_STEPS - j->steps)
        jinja_fail(j, FELSIC_TOO_LARGE, "the prompt takes over %d steps to build", MAX_STEPS);
    j->steps += steps;
}

void jinja_spend_bytes(jinja *j, size_t bytes) {
    jinja_spend(j, 1 + bytes / BYTES_PER_STEP);
}

void jinja_enter(jinja *j) {
    jinja_spend(j, 1);
    if (++j->depth > MAX_DEPTH) jinja_fail(j, FELSIC_TOO_LARGE, "nested too deeply");
}

void jinja_leave(jinja *j) {
    j->depth--;
}
