/* One input's records as a file. */
#include <stdio.h>
#include <string.h>

#include "api/batch/line.h"
#include "api/batch/table.h"
#include "base/numbers.h"
#include "felsic.h"

static const char WHAT[] = "an export";

typedef struct {
    char text[96];
} page_note;

/* Empty for a page that is whole. */
static page_note note_of(const json_object *record) {
    const char *reason = json_string_member(record, "finish_reason");
    const char *fate = !reason                         ? "failed"
                       : strcmp(reason, "length") == 0 ? "was cut short"
                       : strcmp(reason, "loop") == 0   ? "fell into a loop"
                                                       : NULL;
    page_note note = {""};
    if (fate)
        snprintf(note.text, sizeof note.text, "[page %d %s]",
                 json_object_get_int(json_member(record, "page")), fate);
    return note;
}

static passage passage_in(json_object *string) {
    const char *text = string ? json_object_get_string(string) : "";
    return (passage){text, text + json_object_get_string_len(string)};
}

static void add_paragraph(buffer *out, passage text) {
    text = passage_trimmed(text);
    if (text.start == text.end) return;
    if (out->length) buffer_append(out, "\n", 1);
    buffer_append(out, text.start, passage_length(text));
    buffer_append(out, "\n", 1);
}

static void write_markdown(json_object *records, buffer *out) {
    for (size_t i = 0; i < json_list_length(records); i++) {
        json_object *record = json_object_array_get_idx(records, i);
        add_paragraph(out, passage_in(json_member(record, "text")));
        add_paragraph(out, passage_of(note_of(record).text));
    }
}

static void add_note(table *cells, const json_object *record) {
    page_note note = note_of(record);
    if (note.text[0]) table_add_cell(cells, passage_of(note.text));
    table_end_row(cells);
}

static void gather_tables(json_object *records, table *cells) {
    for (size_t i = 0; i < json_list_length(records); i++) {
        json_object *record = json_object_array_get_idx(records, i);
        json_object *raw = json_member(record, "raw");
        table_read(cells, passage_in(raw ? raw : json_member(record, "text")));
        add_note(cells, record);
    }
}

/* Objects within objects become columns such as "seller.name". */
static bool flatten(json_object *value, buffer *name, json_object *row) {
    if (!json_object_is_type(value, json_type_object))
        return !name->failed && json_object_object_add(row, name->length ? name->data : "value",
                                                       json_object_get(value)) == 0;
    size_t length = name->length;
    json_object_object_foreach(value, key, member) {
        name->length = length;
        buffer_printf(name, "%s%s", length ? "." : "", key);
        if (!flatten(member, name, row)) return false;
    }
    return true;
}

/* With no `cells`, it only adds the names of its columns. */
static bool add_fields(const json_object *record, json_object *data, json_object *columns,
                       table *cells) {
    json_object *row = cells ? json_object_new_object() : json_object_get(columns);
    buffer name = {0};
    bool ok = row && flatten(data, &name, row);
    if (ok && cells) {
        const char *page = json_object_get_string(json_member(record, "page"));
        table_add_cell(cells, passage_of(page ? page : ""));
        json_object_object_foreach(columns, key, unused) {
            (void)unused;
            json_object *value = json_member(row, key);
            bool is_text = !value || json_object_is_type(value, json_type_string);
            const char *json = is_text ? "" : json_compact(value);
            ok &= json != NULL;
            table_add_cell(cells, is_text || !json ? passage_in(value) : passage_of(json));
        }
        table_end_row(cells);
    }
    buffer_free(&name);
    json_object_put(row);
    return ok;
}

/* A row for each page, or for each element of a page's list. */
static bool add_rows(json_object *records, json_object *columns, table *cells) {
    bool ok = true;
    for (size_t i = 0; i < json_list_length(records); i++) {
        json_object *record = json_object_array_get_idx(records, i);
        json_object *data = json_member(record, "data");
        if (data && !json_object_is_type(data, json_type_array))
            ok &= add_fields(record, data, columns, cells);
        for (size_t row = 0; row < json_list_length(data); row++)
            ok &= add_fields(record, json_object_array_get_idx(data, row), columns, cells);
        if (cells) add_note(cells, record);
    }
    return ok;
}

static void write_csv(json_object *records, buffer *out) {
    table cells = {0};
    json_object *columns = json_object_new_object();
    if (!columns || !add_rows(records, columns, NULL)) {
        out->failed = true;
    } else if (json_object_object_length(columns) == 0) {
        gather_tables(records, &cells);
    } else {
        table_add_cell(&cells, passage_of("page"));
        json_object_object_foreach(columns, key, unused) {
            (void)unused;
            table_add_cell(&cells, passage_of(key));
        }
        table_end_row(&cells);
        out->failed |= !add_rows(records, columns, &cells);
    }
    table_write_csv(&cells, out);
    json_object_put(columns);
    buffer_free(&cells);
}

/* json-c would clamp a whole number past 64 bits, such as an account's, so those become strings. */
static json_object *parse_exactly(const char *record, felsic_error *error) {
    enum { SAFE_DIGITS = 18 };
    buffer text = {0};
    bool quoted = false;
    for (size_t length; *record; record += length) {
        size_t number = quoted ? 0 : strspn(record, "-+.eE0123456789");
        length = number ? number : *record == '\\' && record[1] ? 2 : 1;
        quoted ^= *record == '"';
        bool is_long = number > SAFE_DIGITS && strspn(record, "-0123456789") == number;
        buffer_append(&text, "\"", is_long);
        buffer_append(&text, record, length);
        buffer_append(&text, "\"", is_long);
    }
    json_object *parsed = NULL;
    if (buffer_reserve(&text, 0))
        parsed = json_parse(text.data, text.length, json_type_object, error);
    else
        out_of_memory(error, WHAT);
    buffer_free(&text);
    return parsed;
}

static json_object *parse_all(const char *const *records, int count, felsic_error *error) {
    json_object *list = json_object_new_array_ext(count + 1);
    if (!list) out_of_memory(error, WHAT);
    for (int i = 0; list && i < count; i++) {
        json_object *record = parse_exactly(records[i], error);
        if (record && json_object_array_add(list, record) == 0) continue;
        json_object_put(list);
        return NULL;
    }
    return list;
}

char *felsic_records_export(const char *const *records, int count, const char *format,
                            felsic_error *error) {
    bool is_json = strcmp(format, "json") == 0, is_csv = strcmp(format, "csv") == 0;
    if (!is_json && !is_csv && strcmp(format, "md") != 0) {
        error_set(error, FELSIC_BAD_INPUT, "the format is md, csv or json, not '%.60s'", format);
        return NULL;
    }
    json_object *parsed = parse_all(records, count, error);
    if (!parsed) return NULL;
    buffer out = {0};
    if (is_json) {
        buffer_printf(&out, "[");
        for (int i = 0; i < count; i++) buffer_printf(&out, "%s\n%s", i ? "," : "", records[i]);
        buffer_printf(&out, "\n]\n");
    } else {
        (is_csv ? write_csv : write_markdown)(parsed, &out);
    }
    json_object_put(parsed);
    for (size_t i = 0; i < out.length; i++)
        if (!out.data[i]) out.data[i] = ' ';
    return buffer_release(&out, WHAT, error);
}
