/* A line of requests, a model's answer as Markdown and as a table, and a record's exports. */
#include <string.h>

#include "api/batch/markdown.h"
#include "api/batch/question.h"
#include "api/batch/request_line.h"
#include "api/batch/table.h"
#include "parts.h"

static void read_line(const char *line, size_t length) {
    felsic_error error = {0};
    json_object *request = request_line_parse((passage){line, line + length}, &error);
    question asked = {0};
    bool valid = request && request_line_check(request, &error);
    if (valid) asked = question_merge(NULL, request);
    if (!valid || !question_check(&asked, &error)) require_message(&error);
    json_object_put(request);
}

static void convert(passage answer) {
    buffer markdown = {0}, csv = {0};
    table cells = {0};
    markdown_from_doctags(answer, &markdown);
    passage inner = markdown_unwrapped(answer);
    require(answer.start <= inner.start && inner.start <= inner.end && inner.end <= answer.end);
    table_read(&cells, answer);
    table_write_csv(&cells, &csv);
    require(csv.length == 0 || (csv.data[0] != '=' && !strstr(csv.data, "\n=")));
    buffer_free(&markdown);
    buffer_free(&csv);
    buffer_free(&cells);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    require(text);
    memcpy(text, data, size);
    read_line(text, size);
    convert((passage){text, text + size});
    for (int i = 0; i < 2; i++)
        free(felsic_records_export((const char *[]){text, text}, 2, i ? "md" : "csv",
                                   &(felsic_error){0}));
    free(text);
    return 0;
}
