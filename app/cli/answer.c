#include "answer.h"

#include <stdio.h>

#include "console.h"
#include "timings.h"

static const char *const FINISH_REASONS[] = {
    [FELSIC_RUNNING] = "interrupted", [FELSIC_STOPPED] = "stop", [FELSIC_LENGTH] = "length"};

static json_object *timings_of(const runner *model, const felsic_state *state,
                               double first_token_seconds) {
    json_object *timings = must(json_object_new_object());
    put_number(timings, "load_s", model->load_seconds);
    put_timings(timings, state, first_token_seconds);
    return timings;
}

static json_object *result_of(const felsic_state *state, const felsic_request *request) {
    json_object *result = must(json_object_new_object());
    put_value(
        result, "text",
        json_object_new_string_len(state->text_length ? state->text : "", (int)state->text_length));
    if (state->thinking_length)
        put_value(result, "thinking",
                  json_object_new_string_len(state->thinking, (int)state->thinking_length));
    put_ids(result, "token_ids", state->tokens, (size_t)state->token_count);
    put_string(result, "finish_reason", FINISH_REASONS[state->finish]);
    put_integer(result, "prompt_tokens", state->prompt_tokens);
    put_integer(result, "reused_tokens", state->prompt_reused);
    put_integer(result, "drafted_tokens", state->drafted);
    put_integer(result, "drafts_kept", state->drafts_kept);
    put_value(result, "seed", json_object_new_uint64(request->sampling.seed));
    return result;
}

static bool stream_text(const felsic_state *state, size_t *shown, felsic_error *error) {
    if (state->text_length == *shown) return true;
    progress_erase();
    fwrite(state->text + *shown, 1, state->text_length - *shown, stdout);
    *shown = state->text_length;
    return flush_output(error);
}

typedef struct {
    size_t shown;
    bool mid_line;
} thinking_display;

/* Reasoning is progress, and no part of the result. */
static void stream_thinking(const felsic_state *state, thinking_display *display) {
    if (state->thinking_length > display->shown) {
        progress_erase();
        fwrite(state->thinking + display->shown, 1, state->thinking_length - display->shown,
               stderr);
        *display = (thinking_display){state->thinking_length, true};
    }
    if (display->mid_line && (state->text_length || state->finish != FELSIC_RUNNING)) {
        fputc('\n', stderr);
        display->mid_line = false;
    }
}

static void tell_of_cut(const runner *model, const felsic_state *state,
                        const felsic_request *request) {
    if (state->finish != FELSIC_LENGTH) return;
    if (state->token_count == request->max_tokens)
        tell_user("the answer was cut at %d tokens (--max-tokens)", request->max_tokens);
    else
        tell_user("the answer was cut at the end of the context, %d tokens", model->info->context);
}

bool print_answer(runner *model, felsic_prompt *prompt, const arguments *args,
                  const volatile sig_atomic_t *interrupted, felsic_error *error) {
    felsic_request request = requested_answer(args, &model->info->defaults);
    request.grammar = args->request.grammar;
    request.no_reuse = args->request.no_reuse;
    request.split_thinking = model->info->has_thinking && !args->raw;
    double began = seconds_now(), first_token_seconds = 0;
    if (!runner_start(model, prompt, &request, error)) return false;
    felsic_state state;
    size_t shown = 0;
    thinking_display thinking = {0};
    do {
        if (!runner_step(model, &state, error)) {
            if (shown) puts("");
            fflush(stdout);
            return false;
        }
        if (state.token_count && first_token_seconds == 0)
            first_token_seconds = seconds_now() - began;
        if (!args->json) stream_thinking(&state, &thinking);
        if (!args->json && !stream_text(&state, &shown, error)) return false;
    } while (state.finish == FELSIC_RUNNING && !(interrupted && *interrupted));
    progress_erase();
    if (args->json) {
        json_object *result = result_of(&state, &request);
        put_value(result, "timings", timings_of(model, &state, first_token_seconds));
        print_result(result, true);
    } else {
        puts("");
    }
    if (!flush_output(error)) return false;
    tell_of_cut(model, &state, &request);
    if (args->timings) print_timings(model, &state);
    /* A script that reads the bare text has no other way to know. */
    return !request.grammar || args->json || state.finish != FELSIC_LENGTH ||
           fail(error, "the JSON is unfinished");
}
