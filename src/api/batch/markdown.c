#include "api/batch/markdown.h"

#include <stdio.h>
#include <string.h>

#include "api/batch/table.h"
#include "base/numbers.h"

enum { MOST_DEPTH = 8 };

static const char BLOCKS[] = " doctag text paragraph caption footnote page_header page_footer "
                             "page_break references form key_value_region group key_ value_ ";

typedef struct {
    buffer *out;
    char opening[48]; /* what is owed before the next text */
    bool in_block;
    bool in_list; /* the last block was a list's item */
    int depth;
    int numbers[MOST_DEPTH + 1]; /* of the next item in each open list; 0 for bullets */
} writer;

static void write_escaped(buffer *out, passage text, bool in_cell) {
    for (const char *c = text.start; c < text.end; c++) {
        bool opens_line = !out->length || out->data[out->length - 1] == '\n';
        bool links = *c == ']' && c + 1 < text.end && c[1] == '(';
        if (strchr("\\`*<", *c) || links || (in_cell && *c == '|') ||
            (opens_line && strchr("#>", *c)))
            buffer_append(out, "\\", 1);
        buffer_append(out, in_cell && *c == '\n' ? " " : c, 1);
    }
}

static void begin_block(writer *self, bool is_item) {
    if (self->out->length) buffer_printf(self->out, is_item && self->in_list ? "\n" : "\n\n");
    buffer_printf(self->out, "%s", self->opening);
    self->opening[0] = '\0';
    self->in_block = true;
    self->in_list = is_item;
}

static void end_block(writer *self, const char *next_opening) {
    self->in_block = false;
    snprintf(self->opening, sizeof self->opening, "%s", next_opening);
}

static void write_text(writer *self, passage text, bool escaped) {
    if (!self->in_block) text.start = passage_trimmed(text).start;
    if (text.start == text.end) return;
    if (!self->in_block) begin_block(self, self->depth > 0);
    if (escaped)
        write_escaped(self->out, text, false);
    else
        buffer_append(self->out, text.start, passage_length(text));
}

static int count_cells(const char *row) {
    int count = 0;
    for (; *row && *row != *ROW_END; row++) count += *row == *CELL_END;
    return count;
}

static void write_rows(writer *self, const char *rows) {
    int width = 0;
    for (const char *row = rows; *row; row = strchr(row, *ROW_END) + 1)
        width = max_int(width, count_cells(row));
    begin_block(self, false);
    for (const char *at = rows; *at && *at != *ROW_END; at++) {
        bool is_head = at == rows;
        buffer_printf(self->out, is_head ? "|" : "\n|");
        for (int column = 0; column < width; column++) {
            passage cell = {at, at + strcspn(at, CELL_END ROW_END)};
            buffer_printf(self->out, " ");
            write_escaped(self->out, cell, true);
            buffer_printf(self->out, " |");
            at = cell.end + (*cell.end == *CELL_END);
        }
        for (int column = 0; is_head && column < width; column++)
            buffer_printf(self->out, column ? "---|" : "\n|---|");
    }
    end_block(self, "");
}

/* Takes what lies before the tag's closing one, or else all the rest. */
static passage take_element(passage *rest, const markup_tag *tag) {
    char closing[sizeof tag->name + 3];
    snprintf(closing, sizeof closing, "</%s>", tag->name);
    const char *end = passage_find(*rest, closing);
    passage inside = {rest->start, end ? end : rest->end};
    rest->start = end ? end + strlen(closing) : rest->end;
    return inside;
}

/* Without the places on the page, and a name such as <_Python_>, that come first. */
static passage content_of(passage inside) {
    markup_tag tag;
    for (passage rest = inside; markup_next(&rest, &tag); inside = rest)
        if (passage_length(tag.before) || (!tag_is(&tag, " loc_ ") && tag.name[0] != '_')) break;
    return passage_trimmed(inside);
}

static void write_figure(writer *self, passage inside, bool is_table) {
    passage rest = inside;
    for (markup_tag tag; markup_next(&rest, &tag);) {
        if (!tag_is(&tag, " caption ")) continue;
        write_text(self, content_of(take_element(&rest, &tag)), true);
        end_block(self, "");
    }
    table cells = {0};
    table_read_otsl(&cells, inside);
    self->out->failed |= cells.failed;
    if (cells.length && !cells.failed)
        write_rows(self, cells.data);
    else
        write_text(self, passage_of(is_table ? "<!-- table -->" : "<!-- image -->"), false);
    buffer_free(&cells);
}

static void write_verbatim(writer *self, passage text, bool is_code) {
    char fence[64] = "```";
    for (size_t i = 3; i + 1 < sizeof fence && passage_find(text, fence); i++) fence[i] = '`';
    begin_block(self, false);
    buffer_printf(self->out, "%s\n%.*s\n%s", is_code ? fence : "$$", (int)passage_length(text),
                  text.start, is_code ? fence : "$$");
}

static void open_item(writer *self) {
    int depth = min_int(self->depth, MOST_DEPTH), indent = 4 * max_int(depth - 1, 0);
    self->in_block = false;
    if (self->numbers[depth])
        snprintf(self->opening, sizeof self->opening, "%*s%d. ", indent, "",
                 self->numbers[depth]++);
    else
        snprintf(self->opening, sizeof self->opening, "%*s- ", indent, "");
}

static void enter_or_leave_list(writer *self, const markup_tag *tag) {
    end_block(self, "");
    self->depth = max_int(0, self->depth + (tag->closes ? -1 : 1));
    if (!tag->closes) self->numbers[min_int(self->depth, MOST_DEPTH)] = tag->name[0] == 'o';
    self->in_list &= self->depth > 0;
}

/* NULL for a tag that marks no block of text. */
static const char *opening_of(const markup_tag *tag) {
    static const char HASHES[] = "###### ";
    if (tag_is(tag, " title ")) return "# ";
    if (tag_is(tag, " section_header_level_ "))
        return HASHES + max_int(0, min_int(4, '5' - tag->name[strlen(tag->name) - 1]));
    if (tag_is(tag, " checkbox_selected ")) return "- [x] ";
    if (tag_is(tag, " checkbox_unselected ")) return "- [ ] ";
    return tag_is(tag, BLOCKS) || tag_is(tag, " list_item ") ? "" : NULL;
}

void markdown_from_doctags(passage text, buffer *markdown) {
    writer self = {.out = markdown};
    for (markup_tag tag; markup_next(&text, &tag);) {
        write_text(&self, tag.before, true);
        const char *opening = opening_of(&tag);
        if (tag_is(&tag, " list_item ") && !tag.closes) {
            open_item(&self);
        } else if (opening) {
            end_block(&self, tag.closes ? "" : opening);
        } else if (tag_is(&tag, " ordered_list unordered_list ")) {
            enter_or_leave_list(&self, &tag);
        } else if (tag_is(&tag, " otsl chart picture code formula smiles ")) {
            end_block(&self, "");
            if (tag.closes) continue;
            passage inside = take_element(&text, &tag);
            if (tag_is(&tag, " otsl chart picture "))
                write_figure(&self, inside, tag_is(&tag, " otsl "));
            else
                write_verbatim(&self, content_of(inside), !tag_is(&tag, " formula "));
            end_block(&self, "");
        } else if (!tag_is(&tag, " loc_ link_ ")) {
            write_text(&self, tag.whole, !tag_is(&tag, " b i sub sup "));
        }
    }
}

static bool begins_with(passage text, const char *start) {
    return passage_find(text, start) == text.start;
}

passage markdown_unwrapped(passage text) {
    text = passage_trimmed(text);
    if (begins_with(text, "```markdown") || begins_with(text, "```md")) {
        passage_next_line(&text);
        if (passage_length(text) >= 3 && memcmp(text.end - 3, "```", 3) == 0) text.end -= 3;
    } else if (begins_with(text, "<doc>")) {
        text.start += strlen("<doc>");
        if (passage_length(text) >= 6 && memcmp(text.end - 6, "</doc>", 6) == 0) text.end -= 6;
    }
    return passage_trimmed(text);
}
