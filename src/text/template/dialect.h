/* How a model writes tool calls and reasoning, as its chat template shows. */
#ifndef FELSIC_TEXT_TEMPLATE_DIALECT_H
#define FELSIC_TEXT_TEMPLATE_DIALECT_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    CALLS_UNKNOWN,
    CALLS_LISTED,   /* Granite 3: <|tool_call|>, then a JSON list of calls */
    CALLS_TAGGED,   /* Granite 4.0 and 4.1: a JSON object in each <tool_call> */
    CALLS_ELEMENTS, /* Granite 4.2: <function=NAME> and <parameter=NAME> in each <tool_call> */
} call_format;

/* Any of them may be NULL. */
typedef struct {
    const char *open, *close;
    const char *response_open, *response_close; /* around the answer that follows */
} thinking_markers;

/* All zeros for a model with no template. */
typedef struct {
    call_format calls;
    const char *call_open, *call_close; /* or NULL */
    thinking_markers thinking;
    bool reads_tools, reads_documents;
    bool reads_calls;         /* a message's "tool_calls" */
    bool reads_argument_text; /* and their arguments as a string too */
    bool has_call_role;       /* "assistant_tool_call" */
    bool expands_tags; /* it replaces a message that holds a task's tag by that task's prompt */
} dialect;

/* `source` ends with a NUL. */
dialect dialect_of_template(const char *source);

/* Whether a token with these bytes is one of the markers. */
bool dialect_has_marker(const dialect *self, const char *bytes, size_t length);

/* Where a prompt leaves the model. */
typedef enum {
    THINKING_UNASKED,
    THINKING_ASKED,
    THINKING_BEGUN,
    THINKING_START_COUNT,
} thinking_start;

thinking_start dialect_thinking_start(const dialect *self, const char *prompt, size_t length,
                                      bool asked);

#endif
