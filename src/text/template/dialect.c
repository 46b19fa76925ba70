#include "text/template/dialect.h"

#include <string.h>

#include "base/numbers.h"

/* In each table, the first row whose sign the template holds is the one. */
static const struct {
    const char *sign;
    call_format format;
    const char *open, *close;
} CALL_FORMATS[] = {
    {"<parameter=", CALLS_ELEMENTS, "<tool_call>", "</tool_call>"},
    {"</tool_call>", CALLS_TAGGED, "<tool_call>", "</tool_call>"},
    {"<|tool_call|>", CALLS_LISTED, "<|tool_call|>", NULL},
};

static const struct {
    const char *sign;
    thinking_markers markers;
} THINKING_FORMATS[] = {
    {"</response>", {"<think>", "</think>", "<response>", "</response>"}},
    {"</think>", {"<think>", "</think>", NULL, NULL}},
    {"Here is my thought process:",
     {"Here is my thought process:", "Here is my response:", NULL, NULL}},
};

dialect dialect_of_template(const char *source) {
    dialect self = {
        .reads_tools = strstr(source, "tools"),
        .reads_documents = strstr(source, "documents"),
        .reads_calls = strstr(source, "tool_calls"),
        .reads_argument_text = strstr(source, "arguments is string"),
        .has_call_role = strstr(source, "assistant_tool_call"),
        .expands_tags = strstr(source, "<chart2csv>") || strstr(source, "<tables_otsl>"),
    };
    for (size_t i = 0; i < COUNT_OF(CALL_FORMATS) && !self.calls; i++) {
        if (!strstr(source, CALL_FORMATS[i].sign)) continue;
        self.calls = CALL_FORMATS[i].format;
        self.call_open = CALL_FORMATS[i].open;
        self.call_close = CALL_FORMATS[i].close;
    }
    for (size_t i = 0; i < COUNT_OF(THINKING_FORMATS) && !self.thinking.open; i++)
        if (strstr(source, THINKING_FORMATS[i].sign)) self.thinking = THINKING_FORMATS[i].markers;
    return self;
}

static bool ends_with(const char *text, size_t length, const char *marker) {
    size_t size = marker ? strlen(marker) : 0;
    return size > 0 && size <= length && memcmp(text + length - size, marker, size) == 0;
}

bool dialect_has_marker(const dialect *self, const char *bytes, size_t length) {
    const char *markers[] = {self->call_open,
                             self->call_close,
                             self->thinking.open,
                             self->thinking.close,
                             self->thinking.response_open,
                             self->thinking.response_close};
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (ends_with(bytes, length, markers[i]) && strlen(markers[i]) == length) return true;
    return false;
}

thinking_start dialect_thinking_start(const dialect *self, const char *prompt, size_t length,
                                      bool asked) {
    while (length > 0 && prompt[length - 1] == '\n') length--;
    if (ends_with(prompt, length, self->thinking.open)) return THINKING_BEGUN;
    return asked && !ends_with(prompt, length, self->thinking.close) ? THINKING_ASKED
                                                                     : THINKING_UNASKED;
}
