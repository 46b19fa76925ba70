#include "batch/exports.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "console.h"

static const char *format_of(const arguments *args) {
    const char *task = args->job.task ? args->job.task : "";
    if (args->job.format) return args->job.format;
    if (strcmp(task, "table") == 0 || strcmp(task, "chart") == 0) return "csv";
    return args->schema ? "json" : "md";
}

static bool write_whole(const char *path, const char *content, felsic_error *error) {
    if (!make_parents(path, error)) return false;
    path_name draft = format_path("%s.partial", path);
    FILE *file = fopen(draft.text, "we");
    bool written = file && fputs(content, file) >= 0;
    if (file && fclose(file) != 0) written = false;
    if (written && rename(draft.text, path) == 0) return true;
    cannot_write(path, error);
    unlink(draft.text);
    return false;
}

static bool has_answer(const char *record) {
    json_object *parsed = parse_line(record);
    bool failed = json_object_object_get_ex(parsed, "error", NULL);
    json_object_put(parsed);
    return !failed;
}

static bool write_export(const arguments *args, journal *records, const char *name, int first,
                         int count, felsic_error *error) {
    char **lines = must(calloc((size_t)count + 1, sizeof *lines));
    bool ok = true, answered = false;
    for (int i = 0; ok && i < count; i++) {
        const char *record = journal_read(records, first + i, error);
        ok = record != NULL;
        if (ok) lines[i] = must(strdup(record));
        answered |= ok && !answered && has_answer(record);
    }
    if (ok && answered) {
        const char *format = format_of(args);
        char *content = felsic_records_export((const char *const *)lines, count, format, error);
        path_name path = format_path("%s/%s.%s", args->job.export_folder, name, format);
        ok = content && write_whole(path.text, content, error);
        free(content);
    }
    for (int i = 0; i < count; i++) free(lines[i]);
    free(lines);
    return ok;
}

bool export_input(const arguments *args, const felsic_inputs *inputs, journal *records, int index,
                  int *end, felsic_error *error) {
    *end = felsic_inputs_count(inputs);
    if (!args->job.export_folder) return true;
    char *text = felsic_inputs_item(inputs, index, error);
    if (!text) return false;
    json_object *item = parse_line(text);
    free(text);
    int first = json_object_get_int(json_object_object_get(item, "first"));
    int count = json_object_get_int(json_object_object_get(item, "count"));
    const char *name = json_object_get_string(json_object_object_get(item, "name"));
    *end = count ? first + count : index + 1;
    bool is_ready = name && !json_object_object_get(item, "error");
    for (int i = first; is_ready && i < *end; i++) is_ready = journal_has(records, i);
    bool ok = !is_ready || write_export(args, records, name, first, count, error);
    json_object_put(item);
    return ok;
}
