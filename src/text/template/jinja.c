#include "text/template/jinja.h"

#include <stdio.h>

#include "base/budget.h"
#include "base/plain_locale.h"

static void name_line(const bounded_work *work) {
    const jinja *j = (const jinja *)work;
    char place[48];
    snprintf(place, sizeof place, "chat template, line %d", j->line);
    if (j->line) error_prefix(work->error, place);
}

static const work_kind RENDERING = {
    .max_depth = 400,
    .max_steps = BUDGET(100000000),
    .max_bytes = BUDGET(1 << 30),
    .subject = "the prompt",
    .verb = "build",
    .too_deep = "nested too deeply",
    .name_place = name_line,
};

static bool run_until_failure(jinja *j, jinja_job *job, void *context) {
    if (setjmp(j->work.escape)) return false;
    job(j, context);
    return true;
}

bool jinja_run(jinja_job *job, void *context, arena *memory, felsic_error *error) {
    locale_t hosts = enter_plain_locale();
    jinja j = {.work = {.kind = &RENDERING, .memory = memory, .error = error}};
    bool finished = run_until_failure(&j, job, context);
    leave_plain_locale(hosts);
    return finished;
}
