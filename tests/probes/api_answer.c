/* What a batch makes of the answer on standard input: `csv`, `doctags`, `markdown`, or `loop STEP`,
 * which feeds it in pieces of STEP bytes and writes what is kept. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/batch/loop.h"
#include "api/batch/markdown.h"
#include "api/batch/table.h"

static size_t kept_length(const char *text, size_t length, size_t step) {
    loop_watch watch = {0};
    for (size_t seen = 0, end; seen < length; seen += step)
        if ((end = loop_find(&watch, text, seen + step < length ? seen + step : length)))
            return end;
    return length;
}

int main(int count, char **arguments) {
    buffer answer = {0}, out = {0};
    for (int c; (c = getchar()) != EOF;) buffer_append(&answer, &(char){(char)c}, 1);
    if (count < 2 || !buffer_reserve(&answer, 0)) return 2;
    passage text = {answer.data, answer.data + answer.length};
    if (strcmp(arguments[1], "csv") == 0) {
        table cells = {0};
        table_read(&cells, text);
        table_write_csv(&cells, &out);
        buffer_free(&cells);
    } else if (strcmp(arguments[1], "doctags") == 0) {
        markdown_from_doctags(text, &out);
    } else if (strcmp(arguments[1], "markdown") == 0) {
        text = markdown_unwrapped(text);
        buffer_append(&out, text.start, passage_length(text));
    } else {
        size_t step = strtoul(arguments[2], NULL, 10);
        buffer_append(&out, answer.data, kept_length(answer.data, answer.length, step));
    }
    if (out.length) fwrite(out.data, 1, out.length, stdout);
    buffer_free(&out);
    buffer_free(&answer);
    return 0;
}
