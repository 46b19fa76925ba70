/* Writing a page's record, and judging one from an earlier run. */
#include <stdlib.h>
#include <string.h>

#include "api/batch/batch.h"
#include "api/batch/inputs.h"
#include "api/batch/markdown.h"
#include "api/batch/table.h"

static void convert(answer_form form, passage answer, buffer *text) {
    if (form == FORM_TABLE) {
        table cells = {0};
        table_read(&cells, answer);
        table_write_csv(&cells, text);
        buffer_free(&cells);
    } else if (form == FORM_DOCTAGS) {
        markdown_from_doctags(answer, text);
    } else {
        if (form == FORM_MARKDOWN) answer = markdown_unwrapped(answer);
        buffer_append(text, answer.start, passage_length(answer));
    }
}

static void add_answer(const batch_page *page, const felsic_state *state, size_t loop_end,
                       buffer *record) {
    size_t length = loop_end ? loop_end : state->text_length;
    buffer raw = {0}, text = {0};
    if (buffer_append(&raw, state->text, length))
        convert(page->form, (passage){raw.data, raw.data + length}, &text);
    record->failed |= raw.failed || text.failed;
    line_add_text(record, "text", text.data, text.length);
    if (text.length != length || (length && memcmp(text.data, state->text, length) != 0))
        line_add_text(record, "raw", state->text, length);
    bool whole = !loop_end && state->finish == FELSIC_STOPPED;
    felsic_error why = {0};
    /* As it was written, since parsing would clamp a long number. */
    if (whole && page->form == FORM_JSON && line_can_hold(raw.data, &why))
        line_add_json(record, "data", raw.data);
    else
        record->failed |= why.status == FELSIC_NO_MEMORY;
    if (state->thinking_length)
        line_add_text(record, "thinking", state->thinking, state->thinking_length);
    line_add_string(record, "finish_reason", loop_end ? "loop" : whole ? "stop" : "length");
    line_add_integer(record, "prompt_tokens", state->prompt_tokens);
    /* How far a loop ran before it was seen depends on the steps. */
    if (!loop_end) line_add_integer(record, "completion_tokens", state->token_count);
    buffer_free(&text);
    buffer_free(&raw);
}

void record_write(const felsic_batch *self, const batch_page *page, size_t loop_end,
                  buffer *record) {
    static const char *const CARRIED[] = {"input", "page", "id", "file"};
    for (size_t i = 0; i < COUNT_OF(CARRIED); i++)
        line_add_value(record, CARRIED[i], json_member(page->item, CARRIED[i]));
    felsic_state state = {.finish = FELSIC_FAILED, .error = &page->error};
    if (page->sequence) state = felsic_sequence_state(page->sequence);
    if (state.finish == FELSIC_FAILED && !loop_end) {
        line_add_string(record, "error", state.error->message);
    } else {
        add_answer(page, &state, loop_end, record);
        line_add_string(record, "settings", self->settings.text);
        line_add_value(record, "source", json_member(page->item, "source"));
    }
    buffer_printf(record, "}");
}

static int integer_of(const json_object *object, const char *key) {
    return json_object_get_int(json_typed_member(object, key, json_type_int));
}

static bool could_go_further(const felsic_batch *self, const json_object *record,
                             const json_object *item) {
    const char *reason = json_string_member(record, "finish_reason");
    int tokens = integer_of(record, "completion_tokens");
    return reason && strcmp(reason, "length") == 0 && json_member(record, "completion_tokens") &&
           tokens < batch_request_for(self, item).max_tokens &&
           tokens < self->model->info.context - integer_of(record, "prompt_tokens");
}

/* An input that cannot be read now keeps the answers that it had. */
static bool has_changed(const json_object *record, const json_object *item) {
    return json_member(record, "source") && json_member(item, "source") &&
           !json_same_string(record, item, "source");
}

static bool judge(const felsic_batch *self, const felsic_inputs *inputs, const json_object *record,
                  int *index, felsic_error *error) {
    const char *input = json_string_member(record, "input");
    const char *settings = json_string_member(record, "settings");
    bool failed = json_string_member(record, "error");
    int page = integer_of(record, "page");
    if (!input || page < 1 || (!failed && !json_string_member(record, "text")))
        return failure(error, FELSIC_BAD_INPUT, "this is not a batch's record");
    if (settings && strcmp(settings, self->settings.text) != 0 &&
        strcmp(settings, self->former_settings.text) != 0)
        return failure(error, FELSIC_BAD_INPUT,
                       "this record was made with another model, precision, prompt or sampling");
    int first = inputs_find_first(inputs, input);
    if (first < 0) {
        *index = inputs_has_file_of(inputs, input) ? FELSIC_RECORD_STALE : FELSIC_RECORD_OTHER;
        return true;
    }
    char *text = felsic_inputs_item(inputs, first, error);
    json_object *item = text ? json_parse(text, strlen(text), json_type_object, error) : NULL;
    free(text);
    if (!item) return false;
    *index = felsic_inputs_find(inputs, input, page);
    bool can_redo = *index >= 0 && json_member(item, "source");
    if (failed || has_changed(record, item) || (can_redo && could_go_further(self, record, item)))
        *index = FELSIC_RECORD_STALE;
    json_object_put(item);
    return true;
}

bool felsic_batch_review(const felsic_batch *batch, const felsic_inputs *inputs, const char *record,
                         int *index, felsic_error *error) {
    json_object *parsed = json_parse(record, strlen(record), json_type_object, error);
    bool judged = parsed && judge(batch, inputs, parsed, index, error);
    json_object_put(parsed);
    return judged;
}
