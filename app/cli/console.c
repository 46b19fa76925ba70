#include "console.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 24 };
static const double REDRAW_SECONDS = 0.1;

static const char *shown_label; /* NULL when there is no bar */
static double bar_drawn_at;

void progress_erase(void) {
    if (shown_label) fputs("\r\033[K", stderr);
    shown_label = NULL;
}

/* A line that wrapped could not be drawn over. */
static int usable_columns(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

static void draw_bar(const char *label, double done, double total, const char *unit) {
    if (done >= total) {
        progress_erase();
        return;
    }
    if (shown_label == label && seconds_now() - bar_drawn_at < REDRAW_SECONDS) return;
    if (!isatty(STDERR_FILENO)) return;
    char bar[BAR_WIDTH + 1] = {0}, line[256];
    for (int i = 0; i < BAR_WIDTH; i++) bar[i] = (i + 1) * total <= done * BAR_WIDTH ? '#' : '.';
    snprintf(line, sizeof line, "%s [%s] %.0f/%.0f%s", label, bar, done, total, unit);
    fprintf(stderr, "\r%.*s\033[K", usable_columns(), line);
    shown_label = label;
    bar_drawn_at = seconds_now();
}

void progress_bytes(const char *label, uint64_t done, uint64_t total) {
    bool large = total >= 10000000;
    double unit = large ? 1e6 : 1e3;
    draw_bar(label, (double)done / unit, (double)total / unit, large ? " MB" : " kB");
}

void progress_noted(const char *label, int done, int total, const char *note) {
    draw_bar(label, done, total, note);
}

void progress_count(const char *label, int done, int total) {
    draw_bar(label, done, total, "");
}

void tell_user(const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *c = message; *c; c++)
        if ((unsigned char)*c < ' ') *c = ' ';
    progress_erase();
    fprintf(stderr, "felsic: %s\n", message);
}

bool flush_output(felsic_error *error) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return true;
    if (errno == EPIPE) _exit(EXIT_SUCCESS);
    return fail(error, "cannot write to standard output: %s", strerror(errno));
}

static void put_member(json_object *result, const char *key, json_object *value) {
    must(json_object_object_add(result, key, value) == 0 ? result : NULL);
}

void put_value(json_object *result, const char *key, json_object *value) {
    put_member(result, key, must(value));
}

void put_null(json_object *result, const char *key) {
    put_member(result, key, NULL);
}

void append_value(json_object *list, json_object *value) {
    must(json_object_array_add(list, must(value)) == 0 ? list : NULL);
}

void put_integer(json_object *result, const char *key, int64_t value) {
    put_value(result, key, json_object_new_int64(value));
}

void put_number(json_object *result, const char *key, double value) {
    put_member(result, key, isfinite(value) ? must(json_object_new_double(value)) : NULL);
}

void put_string(json_object *result, const char *key, const char *value) {
    put_value(result, key, json_object_new_string(value));
}

void put_ids(json_object *result, const char *key, const int32_t *ids, size_t count) {
    json_object *list = must(json_object_new_array_ext((int)count + 1));
    for (size_t i = 0; i < count; i++) append_value(list, json_object_new_int(ids[i]));
    put_value(result, key, list);
}

const char *compact_json(json_object *value) {
    int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    return must((void *)serialize_json(value, flags));
}

static void print_members(json_object *result) {
    json_object_object_foreach(result, key, value) {
        if (json_object_is_type(value, json_type_double))
            printf("%-24s %.6g\n", key, json_object_get_double(value));
        else
            printf("%-24s %s\n", key, value ? json_object_get_string(value) : "not finite");
    }
}

void print_result(json_object *result, bool as_json) {
    progress_erase();
    if (as_json)
        puts(compact_json(result));
    else
        print_members(result);
    json_object_put(result);
}
