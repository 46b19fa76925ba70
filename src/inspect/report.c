#include "inspect/report.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "text/characters.h"

enum { MAX_LINE = 1200 };

static json_object *add(report *self, json_object *parent, const char *key, json_object *value) {
    if (parent && (key ? json_object_object_add(parent, key, value)
                       : json_object_array_add(parent, value)) == 0)
        return value;
    json_object_put(value);
    self->failed = true;
    return NULL;
}

static json_object *made(report *self, json_object *value) {
    self->failed |= !value;
    return value;
}

json_object *report_object(report *self, json_object *parent, const char *key) {
    return add(self, parent, key, made(self, json_object_new_object()));
}

json_object *report_list(report *self, json_object *parent, const char *key) {
    return add(self, parent, key, made(self, json_object_new_array()));
}

void report_flag(report *self, json_object *parent, const char *key, bool value) {
    add(self, parent, key, made(self, json_object_new_boolean(value)));
}

void report_number(report *self, json_object *parent, const char *key, double value) {
    bool whole = value == floor(value) && fabs(value) < 0x1p62;
    json_object *number = NULL;
    if (isfinite(value))
        number = made(self, whole ? json_object_new_int64((int64_t)value)
                                  : json_object_new_double(value));
    add(self, parent, key, number);
}

void report_count(report *self, json_object *parent, const char *key, double count) {
    report_number(self, parent, key, count > 0 ? round(count) : NAN);
}

void report_text(report *self, json_object *parent, const char *key, const char *text) {
    char line[MAX_LINE];
    snprintf(line, sizeof line, "%s", text ? text : "");
    size_t length = strlen(line);
    for (size_t at = 0; at < length;) {
        character next = character_first(line + at, length - at);
        if (!next.length || next.code < ' ' || (next.code >= 0x7F && next.code < 0xA0))
            line[at] = '?';
        else
            at += next.length;
    }
    add(self, parent, key, length ? made(self, json_object_new_string(line)) : NULL);
}

__attribute__((format(printf, 5, 0))) static void add_line(report *self, json_object *parent,
                                                           const char *key, const char *prefix,
                                                           const char *format, va_list arguments) {
    char line[MAX_LINE];
    int length = snprintf(line, sizeof line, "%s", prefix);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    report_text(self, parent, key, line);
}

void report_check(report *self, const char *item, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(self, self->checklist, item, "", format, arguments);
    va_end(arguments);
}

void report_error(report *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(self, self->findings, NULL, "error: ", format, arguments);
    va_end(arguments);
    self->refused = true;
}

void report_warning(report *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_line(self, self->findings, NULL, "warning: ", format, arguments);
    va_end(arguments);
}

bool report_mentions(const report *self, const char *words) {
    for (size_t i = 0; i < json_list_length(self->findings); i++) {
        const char *finding = json_object_get_string(json_object_array_get_idx(self->findings, i));
        if (finding && strstr(finding, words)) return true;
    }
    return false;
}
