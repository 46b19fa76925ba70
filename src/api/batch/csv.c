#include <string.h>

#include "api/batch/table.h"
#include "base/numbers.h"
#include "text/characters.h"

static const char DIGITS[] = "0123456789";

/* Steps over the first of `marks` that begins `*text`. */
static bool skip_one(const char **text, const char *const *marks) {
    for (; *marks; marks++) {
        if (strncmp(*text, *marks, strlen(*marks)) != 0) continue;
        *text += strlen(*marks);
        return true;
    }
    return false;
}

/* What follows a sign in -1,234.5, -1 234,5, -$5, -3% or -1e-9; or nothing, as in a lone dash. */
static bool is_amount(const char *text, const char *end) {
    static const char *const UNITS[] = {"$", "€", "£", "¥", "%", NULL};
    static const char *const PARTINGS[] = {",", ".", " ", "\u00a0", "\u202f", NULL};
    static const char *const EXPONENTS[] = {"e-", "e+", "E-", "E+", "e", "E", NULL};
    skip_one(&text, UNITS);
    do text += strspn(text, DIGITS);
    while (skip_one(&text, PARTINGS));
    const char *exponent = text;
    if (text[-1] >= '0' && text[-1] <= '9' && skip_one(&exponent, EXPONENTS) &&
        strspn(exponent, DIGITS))
        text = exponent + strspn(exponent, DIGITS);
    skip_one(&text, UNITS);
    return text == end;
}

static bool could_be_formula(passage cell) {
    static const char *const SIGNS[] = {"-", "+", NULL};
    static const char *const OPENERS[] = {"=", "@", "＝", "＠", "－", "＋", NULL};
    const char *text = cell.start;
    while (text < cell.end) {
        character first = character_first(text, (size_t)(cell.end - text));
        if (!first.length || (!character_is_space(first.code) && first.code != 0xfeff)) break;
        text += first.length;
    }
    return skip_one(&text, SIGNS) ? !is_amount(text, cell.end) : skip_one(&text, OPENERS);
}

/* Where a spreadsheet parts cells at semicolons, each one begins a cell, in quotes or not. */
static void write_cell(passage cell, buffer *csv) {
    bool quoted = strcspn(cell.start, ",;\"\n" CELL_END) < passage_length(cell);
    if (quoted) buffer_append(csv, "\"", 1);
    for (const char *c = cell.start; c < cell.end; c++) {
        if (c == cell.start || c[-1] == ';' || c[-1] == '\n') {
            passage part = {c, c + strcspn(c, c == cell.start ? CELL_END : ";\n" CELL_END)};
            if (c != cell.start) part.start += strspn(c, "\"");
            if (could_be_formula(part)) buffer_append(csv, "'", 1);
        }
        buffer_append(csv, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    }
    if (quoted) buffer_append(csv, "\"", 1);
}

void table_write_csv(const table *self, buffer *csv) {
    csv->failed |= self->failed;
    if (self->failed || !self->length) return;
    for (const char *at = self->data; *at; at++) {
        if (*at == *ROW_END) {
            bool parts_nothing = !at[1] && at[-1] == *ROW_END;
            if (!parts_nothing) buffer_append(csv, "\n", 1);
            continue;
        }
        passage cell = {at, strchr(at, *CELL_END)};
        write_cell(cell, csv);
        at = cell.end;
        if (at[1] != *ROW_END) buffer_append(csv, ",", 1);
    }
}
