/* Replies of the OpenAI API. A plain reply is the stream's pieces, taken all at once. */
#include <stdio.h>

#include "server/dialects.h"
#include "server/logprobs.h"
#include "server/writing.h"
#include "timings.h"

static bool is_chat(const reply *self) {
    return self->dialect == &OPENAI_CHAT;
}

static json_object *new_record(const reply *self) {
    const char *chat_kind = self->request->streams ? "chat.completion.chunk" : "chat.completion";
    char id[64];
    snprintf(id, sizeof id, "%s-%s", is_chat(self) ? "chatcmpl" : "cmpl", self->id);
    json_object *record = new_object();
    put_string(record, "id", id);
    put_string(record, "object", is_chat(self) ? chat_kind : "text_completion");
    put_integer(record, "created", self->created);
    put_string(record, "model", self->request->model->id);
    put_list(record, "choices");
    return record;
}

static void append_call(const reply *self, int answer, const call_news *call, json_object *calls) {
    json_object *entry = append_object(calls);
    if (self->request->streams) put_integer(entry, "index", call->index);
    if (call->name) {
        char id[64];
        snprintf(id, sizeof id, "call_%.16s_%d_%d", self->id, answer, call->index);
        put_string(entry, "id", id);
        put_string(entry, "type", "function");
    }
    json_object *function = put_object(entry, "function");
    if (call->name) put_string(function, "name", call->name);
    put_value(function, "arguments", bytes_to_json(&call->arguments));
}

static void fill_message(reply *self, int answer, const news *latest, json_object *message) {
    bool is_first = !self->told[answer].begun;
    self->told[answer].begun = true;
    if (is_first) put_string(message, "role", "assistant");
    if (latest->text.length)
        put_value(message, "content", bytes_to_json(&latest->text));
    else if (is_first)
        put_string_or_null(message, "content", news_call_count(latest) ? NULL : "");
    if (latest->thinking.length)
        put_value(message, "reasoning_content", bytes_to_json(&latest->thinking));
    json_object *calls = news_call_count(latest) ? put_list(message, "tool_calls") : NULL;
    for (size_t i = 0; i < news_call_count(latest); i++)
        append_call(self, answer, news_call(latest, i), calls);
}

static void put_logprobs(reply *self, int answer, const news *latest, json_object *choice) {
    const request *asked = self->request;
    if (!asked->answer.logprobs || (asked->streams && !news_logprob_count(latest)))
        put_string_or_null(choice, "logprobs", NULL);
    else if (is_chat(self))
        put_value(put_object(choice, "logprobs"), "content", logprobs_by_token(asked, latest));
    else
        put_value(choice, "logprobs",
                  logprobs_by_column(asked, latest, &self->told[answer].characters));
}

static void add_choice(reply *self, int answer, const news *latest, const char *reason,
                       json_object *record) {
    json_object *choice = append_object(json_object_object_get(record, "choices"));
    put_integer(choice, "index", answer);
    if (is_chat(self))
        fill_message(self, answer, latest,
                     put_object(choice, self->request->streams ? "delta" : "message"));
    else
        put_value(choice, "text", bytes_to_json(&latest->text));
    put_logprobs(self, answer, latest, choice);
    put_string_or_null(choice, "finish_reason", reason);
    if (self->request->tells_tokens)
        put_ids(choice, "token_ids", (const int32_t *)latest->tokens.data,
                news_token_count(latest));
}

static void put_totals(const reply *self, json_object *record) {
    token_usage counted = reply_usage(self);
    json_object *usage = put_object(record, "usage");
    put_integer(usage, "prompt_tokens", counted.prompt);
    put_integer(usage, "completion_tokens", counted.generated);
    put_integer(usage, "total_tokens", counted.prompt + counted.generated);
    put_integer(put_object(usage, "prompt_tokens_details"), "cached_tokens", counted.cached);
    put_timings(put_object(record, "timings"), &self->news[0].state, self->news[0].first_token_s);
}

static json_object *write_whole(reply *self) {
    json_object *record = new_record(self);
    for (int i = 0; i < self->job->answer_count; i++)
        add_choice(self, i, &self->news[i], finish_reason(&self->news[i], true), record);
    put_totals(self, record);
    return record;
}

static void send_choice(reply *self, int answer, const news *latest, const char *reason) {
    json_object *record = new_record(self);
    add_choice(self, answer, latest, reason, record);
    reply_send(self, record);
}

static void send_progress(reply *self, const felsic_state *state) {
    json_object *record = new_record(self), *progress = put_object(record, "prompt_progress");
    put_integer(progress, "processed", state->prompt_done);
    put_integer(progress, "total", state->prompt_tokens);
    put_integer(progress, "tiles_done", state->tiles_done);
    put_integer(progress, "tiles", state->tile_count);
    reply_send(self, record);
}

static void stream_news(reply *self, int answer) {
    const request *asked = self->request;
    const news *latest = &self->news[answer];
    const felsic_state *state = &latest->state;
    if (asked->tells_progress && answer == 0 && state->prompt_done < state->prompt_tokens)
        send_progress(self, state);
    if (latest->text.length || latest->thinking.length || news_call_count(latest) ||
        news_logprob_count(latest) || (asked->tells_tokens && news_token_count(latest)))
        send_choice(self, answer, latest, NULL);
    /* Apart, since some clients take no text from the record that has the reason. */
    if (latest->ends) send_choice(self, answer, &(news){0}, finish_reason(latest, true));
}

static void stream_end(reply *self) {
    if (self->request->tells_usage) {
        json_object *record = new_record(self);
        put_totals(self, record);
        reply_send(self, record);
    }
    bytes_print(&self->output, "data: [DONE]\n\n");
}

static void stream_keep_alive(reply *self) {
    bytes_print(&self->output, ": keep-alive\n\n");
}

const dialect OPENAI_CHAT = {false,       openai_read_chat, write_whole,
                             stream_news, stream_end,       stream_keep_alive};
const dialect OPENAI_COMPLETION = {false,      openai_read_completion, write_whole, stream_news,
                                   stream_end, stream_keep_alive};
