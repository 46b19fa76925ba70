/* Replies of Ollama's API. A plain reply is the stream's last record, with all of the text. */
#include "server/dialects.h"
#include "server/logprobs.h"
#include "server/writing.h"

static const news NO_NEWS;

static void put_calls(json_object *message, const news *latest) {
    json_object *calls = put_list(message, "tool_calls");
    for (size_t i = 0; i < news_call_count(latest); i++) {
        const call_news *call = news_call(latest, i);
        json_object *function = put_object(append_object(calls), "function");
        put_integer(function, "index", call->index);
        put_string(function, "name", call->name);
        put_value(function, "arguments", verbatim_json(call->arguments.data));
    }
}

static json_object *new_record(const reply *self, const news *latest, bool done) {
    bool is_chat = self->dialect == &OLLAMA_CHAT;
    json_object *record = new_object();
    put_string(record, "model", self->request->model->id);
    put_string(record, "created_at", date_of(time(NULL)).text);
    json_object *message = is_chat ? put_object(record, "message") : record;
    if (is_chat) put_string(message, "role", "assistant");
    put_value(message, is_chat ? "content" : "response", bytes_to_json(&latest->text));
    if (latest->thinking.length) put_value(message, "thinking", bytes_to_json(&latest->thinking));
    if (news_call_count(latest)) put_calls(message, latest);
    if (news_logprob_count(latest))
        put_value(record, "logprobs", logprobs_by_token(self->request, latest));
    put_flag(record, "done", done);
    return record;
}

static void put_duration(json_object *record, const char *key, double seconds) {
    put_integer(record, key, (int64_t)(seconds * 1e9));
}

static json_object *last_record(const reply *self, const news *latest) {
    json_object *record = new_record(self, latest, true);
    /* Clients send an empty request to have a model loaded. */
    if (self->job->answer_count == 0) {
        put_string(record, "done_reason", "load");
        return record;
    }
    const felsic_state *state = &self->news[0].state;
    put_string(record, "done_reason", finish_reason(&self->news[0], false));
    put_duration(record, "total_duration", seconds_now() - self->job->began);
    put_duration(record, "load_duration", 0);
    put_integer(record, "prompt_eval_count", state->prompt_tokens);
    put_duration(record, "prompt_eval_duration",
                 state->seconds[FELSIC_VISION] + state->seconds[FELSIC_PREFILL]);
    put_integer(record, "eval_count", state->token_count);
    /* Never 0, which clients divide by: the first token comes out of the prefill. */
    put_duration(
        record, "eval_duration",
        state->seconds[state->seconds[FELSIC_DECODE] > 0 ? FELSIC_DECODE : FELSIC_PREFILL]);
    return record;
}

static json_object *write_whole(reply *self) {
    return last_record(self, &self->news[0]);
}

static void stream_news(reply *self, int answer) {
    const news *latest = &self->news[answer];
    if (latest->text.length || latest->thinking.length || news_call_count(latest) ||
        news_logprob_count(latest))
        reply_send(self, new_record(self, latest, false));
}

static void stream_end(reply *self) {
    reply_send(self, last_record(self, &NO_NEWS));
}

/* Clients parse every line, so it cannot be a blank one. */
static void stream_keep_alive(reply *self) {
    reply_send(self, new_record(self, &NO_NEWS, false));
}

const dialect OLLAMA_CHAT = {true,        ollama_read_chat, write_whole,
                             stream_news, stream_end,       stream_keep_alive};
const dialect OLLAMA_GENERATE = {true,        ollama_read_generate, write_whole,
                                 stream_news, stream_end,           stream_keep_alive};
