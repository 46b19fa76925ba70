#include "server/news.h"

#include <stdlib.h>
#include <string.h>

#include "support.h"

static void add_rest(bytes *to, const char *whole, size_t length, size_t *told) {
    if (length > *told) bytes_add(to, whole + *told, length - *told);
    *told = length;
}

static void gather_call(news *self, news_mark *mark, const felsic_tool_call *call) {
    if (mark->call_begun && mark->arguments == call->arguments_length) return;
    if (!mark->call_begun || news_call_count(self) == 0) {
        call_news fresh = {mark->calls, mark->call_begun ? NULL : must(strdup(call->name)), {0}};
        bytes_add(&self->calls, &fresh, sizeof fresh);
        mark->call_begun = true;
    }
    add_rest(&news_call(self, news_call_count(self) - 1)->arguments, call->arguments,
             call->arguments_length, &mark->arguments);
}

static void gather_calls(news *self, news_mark *mark, const felsic_state *state, bool whole) {
    for (; mark->calls < state->call_count; mark->calls++) {
        const felsic_tool_call *call = &state->calls[mark->calls];
        if (call->complete || !whole) gather_call(self, mark, call);
        if (!call->complete) return;
        mark->call_begun = false;
        mark->arguments = 0;
    }
}

static void gather_tokens(news *self, news_mark *mark, const felsic_state *state,
                          const felsic_request *asked) {
    size_t first = (size_t)mark->tokens, count = (size_t)state->token_count - first;
    size_t top = (size_t)asked->top_logprobs;
    if (count == 0) return;
    mark->tokens = state->token_count;
    bytes_add(&self->tokens, state->tokens + first, count * sizeof *state->tokens);
    count -= state->has_end_token;
    if (asked->logprobs)
        bytes_add(&self->logprobs, state->logprobs + first, count * sizeof *state->logprobs);
    if (top)
        bytes_add(&self->top_logprobs, state->top_logprobs + first * top,
                  count * top * sizeof *state->top_logprobs);
}

void news_gather(news *self, news_mark *mark, const felsic_state *state,
                 const felsic_request *asked, bool whole_calls) {
    add_rest(&self->text, state->text, state->text_length, &mark->text);
    add_rest(&self->thinking, state->thinking, state->thinking_length, &mark->thinking);
    gather_calls(self, mark, state, whole_calls);
    gather_tokens(self, mark, state, asked);
    self->state = *state;
    self->ends = state->finish != FELSIC_RUNNING;
}

void news_take(news *self, news *taken) {
    news_free(taken);
    *taken = *self;
    *self = (news){.state = taken->state, .first_token_s = taken->first_token_s};
}

void news_free(news *self) {
    for (size_t i = 0; i < news_call_count(self); i++) {
        free(news_call(self, i)->name);
        bytes_free(&news_call(self, i)->arguments);
    }
    bytes_free(&self->calls);
    bytes_free(&self->text);
    bytes_free(&self->thinking);
    bytes_free(&self->tokens);
    bytes_free(&self->logprobs);
    bytes_free(&self->top_logprobs);
}
