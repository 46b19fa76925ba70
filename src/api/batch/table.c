#include "api/batch/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { MOST_SPAN = 256 };

static const char OTSL_CELLS[] = " fcel ecel lcel ucel xcel ched rhed srow ";
static const char STYLES[] = " b i u em strong sub sup p loc_ ";

void table_add_cell(table *self, passage text) {
    text = passage_trimmed(text);
    for (const char *c = text.start; c < text.end; c++)
        buffer_append(self, (unsigned char)*c < ' ' && *c != '\n' ? " " : c, 1);
    buffer_append(self, CELL_END, 1);
}

static bool is_within_row(const table *self) {
    return self->length && self->data[self->length - 1] == *CELL_END;
}

void table_end_row(table *self) {
    if (is_within_row(self)) buffer_append(self, ROW_END, 1);
}

static void end_table(table *self) {
    table_end_row(self);
    if (self->length > 1 && self->data[self->length - 2] == *CELL_END)
        buffer_append(self, ROW_END, 1);
}

/* A cell whose text comes in pieces. */
typedef struct {
    table *into;
    buffer text;
    bool open;
} cell_builder;

static void append(cell_builder *cell, passage text) {
    if (cell->open) buffer_append(&cell->text, text.start, passage_length(text));
}

static void close_cell(cell_builder *cell) {
    const char *text = cell->text.data ? cell->text.data : "";
    if (cell->open) table_add_cell(cell->into, (passage){text, text + cell->text.length});
    cell->into->failed |= cell->text.failed;
    buffer_free(&cell->text);
    cell->open = false;
}

static void open_cell(cell_builder *cell) {
    close_cell(cell);
    cell->open = true;
}

/* A tag that is neither structure nor style is the cell's own text. */
static void append_tag(cell_builder *cell, const markup_tag *tag) {
    if (!tag_is(tag, STYLES)) append(cell, tag_is(tag, " br ") ? passage_of(" ") : tag->whole);
}

void table_read_otsl(table *self, passage text) {
    cell_builder cell = {self, {0}, false};
    for (markup_tag tag; markup_next(&text, &tag);) {
        append(&cell, tag.before);
        if (tag_is(&tag, OTSL_CELLS)) {
            open_cell(&cell);
        } else if (tag_is(&tag, " nl caption otsl chart ")) {
            close_cell(&cell);
            (tag_is(&tag, " otsl chart ") ? end_table : table_end_row)(self);
        } else {
            append_tag(&cell, &tag);
        }
    }
    close_cell(&cell);
    end_table(self);
}

static void append_unescaped(cell_builder *cell, passage text) {
    static const char *const ENTITIES[][2] = {{"&amp;", "&"},   {"&lt;", "<"},  {"&gt;", ">"},
                                              {"&quot;", "\""}, {"&#39;", "'"}, {"&nbsp;", " "}};
    while (text.start < text.end) {
        passage piece = {text.start, text.start + 1};
        size_t length = 1;
        for (size_t i = 0; *piece.start == '&' && length == 1 && i < COUNT_OF(ENTITIES); i++) {
            size_t entity = strlen(ENTITIES[i][0]);
            if (entity > passage_length(text) || memcmp(text.start, ENTITIES[i][0], entity) != 0)
                continue;
            piece = passage_of(ENTITIES[i][1]);
            length = entity;
        }
        append(cell, piece);
        text.start += length;
    }
}

static int span_of(const markup_tag *tag, const char *attribute) {
    const char *value = passage_find(tag->whole, attribute);
    long span = value ? strtol(value + strlen(attribute) + strspn(value + strlen(attribute), "\"'"),
                               NULL, 10)
                      : 1;
    return span < 1 || span > MOST_SPAN ? 1 : (int)span;
}

/* A merged cell is written once, and the other places that it covers are left empty. */
typedef struct {
    int row, column;
    int covered_until[MOST_SPAN]; /* for each column, the first row that is free */
} html_grid;

static void skip_covered(table *self, html_grid *grid) {
    for (; grid->column < MOST_SPAN && grid->covered_until[grid->column] > grid->row;
         grid->column++)
        buffer_append(self, CELL_END, 1);
}

static void cover(html_grid *grid, const markup_tag *tag) {
    int end = min_int(grid->column + span_of(tag, "colspan="), MOST_SPAN);
    for (int i = grid->column++; i < end; i++)
        grid->covered_until[i] = grid->row + span_of(tag, "rowspan=");
}

static void read_html(table *self, passage text) {
    cell_builder cell = {self, {0}, false};
    html_grid grid = {0};
    for (markup_tag tag; markup_next(&text, &tag);) {
        append_unescaped(&cell, tag.before);
        if (!tag_is(&tag, " td th tr table ")) {
            append_tag(&cell, &tag);
            continue;
        }
        close_cell(&cell);
        bool is_cell = tag_is(&tag, " td th ");
        if (is_cell || grid.column) skip_covered(self, &grid);
        if (is_cell && !tag.closes) {
            cover(&grid, &tag);
            open_cell(&cell);
        } else if (tag_is(&tag, " table ")) {
            grid = (html_grid){0};
            end_table(self);
        } else if (!is_cell && grid.column) {
            grid.row++;
            grid.column = 0;
            table_end_row(self);
        }
    }
    close_cell(&cell);
    end_table(self);
}

/* The line under a Markdown table's head. */
static bool is_rule(passage line) {
    for (const char *c = line.start; c < line.end; c++)
        if (!strchr("|-: ", *c)) return false;
    return passage_find(line, "|") && passage_find(line, "-");
}

static void read_pipe_row(table *self, passage line) {
    cell_builder cell = {self, {0}, false};
    for (const char *c = line.start + (*line.start == '|'); c < line.end; c++) {
        cell.open = true;
        bool escapes = *c == '\\' && c + 1 < line.end && strchr("|\\`*<]#>", c[1]);
        c += escapes;
        if (*c == '|' && !escapes)
            close_cell(&cell);
        else
            append(&cell, (passage){c, c + 1});
    }
    close_cell(&cell);
    table_end_row(self);
}

static void read_markdown(table *self, passage text) {
    for (bool within = false; text.start < text.end;) {
        passage line = passage_next_line(&text), after = text;
        if (!passage_find(line, "|")) {
            if (within) end_table(self);
            within = false;
            continue;
        }
        if (!within && is_rule(passage_next_line(&after))) {
            within = true;
            text = after;
        }
        within |= *line.start == '|';
        if (within) read_pipe_row(self, line);
    }
    end_table(self);
}

static void read_csv(table *self, passage text) {
    cell_builder cell = {self, {0}, false};
    bool quoted = false;
    for (const char *c = text.start; c < text.end; c++) {
        if (*c == '"' && quoted && c + 1 < text.end && c[1] == '"') {
            append(&cell, (passage){c, c + 1});
            c++;
        } else if (*c == '"' && (quoted || cell.text.length == 0)) {
            quoted = !quoted;
            cell.open = true;
        } else if (!quoted && *c == '\n') {
            close_cell(&cell);
            table_end_row(self);
        } else if (!quoted && *c == ',') {
            cell.open = true;
            open_cell(&cell);
        } else if (cell.text.length || !strchr(" \r", *c)) {
            cell.open = true;
            append(&cell, (passage){c, c + 1});
        }
    }
    close_cell(&cell);
    end_table(self);
}

static bool has_tag(passage text, const char *names) {
    for (markup_tag tag; markup_next(&text, &tag);)
        if (tag_is(&tag, names)) return true;
    return false;
}

void table_read(table *self, passage text) {
    end_table(self);
    size_t before = self->length;
    if (has_tag(text, OTSL_CELLS))
        table_read_otsl(self, text);
    else if (has_tag(text, " td th "))
        read_html(self, text);
    else
        read_markdown(self, text);
    /* DocTags with no cells in them are a page without a table. */
    if (self->length == before && !has_tag(text, " doctag otsl loc_ "))
        read_csv(self, passage_unfenced(text));
}
