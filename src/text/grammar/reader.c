#include "text/grammar/reader.h"

#include <stdlib.h>
#include <string.h>

#include "text/grammar/spelling.h"

static const char WHAT[] = "the answer";

struct call_text {
    char *name;
    text_stream arguments;
};

bool reader_reset(answer_reader *self, const felsic_grammar *grammar, thinking_start start,
                  const felsic_request *request, felsic_error *error) {
    reader_free(self);
    bool thinks = grammar && start == THINKING_BEGUN;
    self->grammar = grammar;
    self->part = thinks ? MARK_THINKING : MARK_TEXT;
    self->skips_space = thinks;
    int stop_count = grammar && grammar->has_schema ? 0 : request->stop_count;
    return text_stream_reset(&self->text, request->stop, stop_count, error) &&
           text_stream_reset(&self->thinking, NULL, 0, error) &&
           (buffer_append(&self->unsettled, "", 0) || out_of_memory(error, WHAT)) &&
           (!grammar || matcher_reset(&self->matcher, grammar->starts[start], error));
}

void reader_free(answer_reader *self) {
    for (int i = 0; i < self->call_count; i++) {
        free(self->call_texts[i].name);
        text_stream_free(&self->call_texts[i].arguments);
    }
    free(self->call_texts);
    free(self->calls);
    text_stream_free(&self->text);
    text_stream_free(&self->thinking);
    buffer_free(&self->unsettled);
    matcher_free(&self->matcher);
    *self = (answer_reader){0};
}

static bool add_arguments(answer_reader *self, const char *bytes, size_t length,
                          felsic_error *error) {
    text_stream *arguments = &self->call_texts[self->call_count - 1].arguments;
    felsic_tool_call *call = &self->calls[self->call_count - 1];
    bool added = text_stream_push(arguments, bytes, length, error);
    call->arguments = arguments->text.data;
    call->arguments_length = arguments->ready;
    return added;
}

static bool add_argument_text(answer_reader *self, const char *text, felsic_error *error) {
    return add_arguments(self, text, strlen(text), error);
}

static bool add_argument_string(answer_reader *self, const buffer *text, felsic_error *error) {
    buffer quoted = {0};
    append_json_string(&quoted, text->data, text->length);
    bool added = quoted.failed ? out_of_memory(error, WHAT)
                               : add_arguments(self, quoted.data, quoted.length, error);
    buffer_free(&quoted);
    return added;
}

static bool begin_call(answer_reader *self, const char *name, felsic_error *error) {
    size_t count = self->call_count + 1;
    felsic_tool_call *calls = reallocarray(self->calls, count, sizeof *calls);
    if (calls) self->calls = calls;
    struct call_text *texts = calls ? reallocarray(self->call_texts, count, sizeof *texts) : NULL;
    if (!texts) return out_of_memory(error, WHAT);
    self->call_texts = texts;
    struct call_text *text = &texts[self->call_count];
    *text = (struct call_text){.name = strdup(name)};
    calls[self->call_count++] =
        (felsic_tool_call){.name = text->name ? text->name : "", .arguments = ""};
    if (!text->name) return out_of_memory(error, WHAT);
    return text_stream_reset(&text->arguments, NULL, 0, error) &&
           add_argument_text(self, self->in_elements ? "{" : "", error);
}

static const char *as_json(const char *value) {
    static const char *const words[][2] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(value, words[i][0]) == 0) return words[i][1];
    return value;
}

/* Names, keys and values are of use only when they are whole. */
static bool is_gathered(mark part) {
    return part == MARK_NAME || part == MARK_KEY || part == MARK_VALUE;
}

/* Hands the first `length` unsettled bytes to the part being read. */
static bool settle(answer_reader *self, size_t length, felsic_error *error) {
    char *bytes = self->unsettled.data;
    size_t skipped = 0;
    while (self->skips_space && skipped < length && bytes[skipped] &&
           strchr(" \t\n", bytes[skipped]))
        skipped++;
    if (skipped < length) self->skips_space = false;
    bool kept = true;
    if (self->part == MARK_TEXT || self->part == MARK_THINKING)
        kept = text_stream_push(self->part == MARK_TEXT ? &self->text : &self->thinking,
                                bytes + skipped, length - skipped, error);
    else if (self->part == MARK_ARGUMENTS)
        kept = add_arguments(self, bytes, length, error);
    self->unsettled.length -= length;
    memmove(bytes, bytes + length, self->unsettled.length + 1);
    return kept;
}

static bool end_part(answer_reader *self, mark next, felsic_error *error) {
    const buffer *gathered = &self->unsettled;
    switch (next) {
    case MARK_ARGUMENTS:
    case MARK_PARAMETERS:
        self->in_elements = next == MARK_PARAMETERS;
        return begin_call(self, gathered->data, error);
    case MARK_VALUE:
        return add_argument_text(self,
                                 self->calls[self->call_count - 1].arguments_length > 1 ? ", " : "",
                                 error) &&
               add_argument_string(self, gathered, error) && add_argument_text(self, ": ", error);
    case MARK_STRING_END:
        return add_argument_string(self, gathered, error);
    case MARK_JSON_END:
        return add_argument_text(self, as_json(gathered->data), error);
    case MARK_CALL_END:
        self->calls[self->call_count - 1].complete = true;
        return add_argument_text(self, self->in_elements ? "}" : "", error);
    default:
        return true;
    }
}

static bool cross_marker(answer_reader *self, const match_state *state, felsic_error *error) {
    buffer *unsettled = &self->unsettled;
    unsettled->length -= state->mark_length;
    unsettled->data[unsettled->length] = '\0';
    if (!is_gathered(self->part) && !settle(self, unsettled->length, error)) return false;
    if (self->text.stopped) return true;
    bool ended = end_part(self, state->mark, error);
    unsettled->length = 0;
    self->part = state->mark;
    self->skips_space = true;
    return ended;
}

static bool read_byte(answer_reader *self, char byte, felsic_error *error) {
    matcher *grammar = &self->matcher;
    state_id next = matcher_step(grammar, grammar->current, byte);
    if (!matcher_check(grammar, error)) return false;
    if (next == STATE_DEAD)
        return failure(error, FELSIC_BAD_INPUT, "the answer has left its grammar");
    if (!buffer_append(&self->unsettled, &byte, 1)) return out_of_memory(error, WHAT);
    grammar->current = next;
    const match_state *state = matcher_state(grammar, next);
    if (state->mark) return cross_marker(self, state, error);
    return is_gathered(self->part) ||
           settle(self, self->unsettled.length - state->unsettled, error);
}

bool reader_push(answer_reader *self, const char *bytes, size_t length, felsic_error *error) {
    if (!self->grammar) return text_stream_push(&self->text, bytes, length, error);
    for (size_t i = 0; i < length && !self->text.stopped; i++)
        if (!read_byte(self, bytes[i], error)) return false;
    matcher_tidy(&self->matcher);
    return true;
}

bool reader_finish(answer_reader *self, felsic_error *error) {
    return settle(self, self->unsettled.length, error) && text_stream_finish(&self->text, error) &&
           text_stream_finish(&self->thinking, error);
}

bool reader_may_end(const answer_reader *self) {
    return !self->grammar || matcher_state(&self->matcher, self->matcher.current)->accepting;
}

bool reader_has_ended(const answer_reader *self) {
    return self->grammar && matcher_state(&self->matcher, self->matcher.current)->thread_count == 0;
}

void reader_publish(const answer_reader *self, felsic_state *state) {
    state->text = self->text.text.data ? self->text.text.data : "";
    state->text_length = self->text.ready;
    state->thinking = self->thinking.text.data ? self->thinking.text.data : "";
    state->thinking_length = self->thinking.ready;
    state->calls = self->calls;
    state->call_count = self->call_count;
}
