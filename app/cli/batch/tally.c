#include "batch/tally.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "console.h"

enum { QUIET_SECONDS = 60 };

static const char *text_of(json_object *record, const char *key) {
    const char *text = json_object_get_string(json_object_object_get(record, key));
    return text ? text : "";
}

void tally_add(tally *self, json_object *record, bool is_resumed) {
    self->cut += strcmp(text_of(record, "finish_reason"), "length") == 0;
    self->loops += strcmp(text_of(record, "finish_reason"), "loop") == 0;
    self->resumed += is_resumed;
    if (is_resumed) return;
    self->done++;
    self->tokens += json_object_get_int(json_object_object_get(record, "completion_tokens"));
    if (!json_object_object_get(record, "error")) return;
    self->failed++;
    tell_user("%s, page %s: %s", text_of(record, "input"), text_of(record, "page"),
              text_of(record, "error"));
}

typedef struct {
    char text[32];
} duration;

static duration duration_of(double seconds) {
    duration spelt;
    if (seconds < 100)
        snprintf(spelt.text, sizeof spelt.text, "%.0f s", seconds);
    else if (seconds < 6000)
        snprintf(spelt.text, sizeof spelt.text, "%.0f min", seconds / 60);
    else
        snprintf(spelt.text, sizeof spelt.text, "%.1f h", seconds / 3600);
    return spelt;
}

void tally_show(tally *self, double pages_under_way) {
    double now = seconds_now(), work = self->done - self->failed + pages_under_way;
    double left = self->pages - self->resumed - self->done - pages_under_way;
    char note[64] = "";
    if (work >= 0.5)
        snprintf(note, sizeof note, ", about %s left",
                 duration_of((now - self->began) / work * left).text);
    progress_noted("pages", self->resumed + self->done, self->pages, note);
    if (now - self->told < QUIET_SECONDS || isatty(STDERR_FILENO)) return;
    tell_user("%d of %d pages%s", self->resumed + self->done, self->pages, note);
    self->told = now;
}

static void print_summary(const tally *self, double seconds) {
    json_object *result = must(json_object_new_object());
    put_integer(result, "pages", self->pages);
    put_integer(result, "resumed", self->resumed);
    put_integer(result, "failed", self->failed);
    put_integer(result, "cut", self->cut);
    put_integer(result, "loops", self->loops);
    put_integer(result, "completion_tokens", self->tokens);
    put_number(result, "seconds", seconds);
    put_number(result, "pages_per_hour", 3600 * per_second(self->done - self->failed, seconds));
    print_result(result, true);
}

void tally_conclude(const tally *self, bool as_json) {
    double seconds = seconds_now() - self->began;
    int answered = self->done - self->failed;
    char earlier[64] = "";
    if (self->resumed) snprintf(earlier, sizeof earlier, "; %d done before", self->resumed);
    tell_user("%d page%s in %s%s", answered, answered == 1 ? "" : "s", duration_of(seconds).text,
              earlier);
    if (self->cut)
        tell_user("%d cut short (finish_reason \"length\"); a rerun with a higher --max-tokens "
                  "redoes those",
                  self->cut);
    if (self->loops) tell_user("%d fell into a loop (finish_reason \"loop\")", self->loops);
    if (as_json) print_summary(self, seconds);
}
