#include "engine/sequence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char WHAT[] = "the sequence";

void sequence_init(felsic_sequence *self, const checkpoint *model,
                   const felsic_tokenizer *tokenizer) {
    *self = (felsic_sequence){.model = model, .tokenizer = tokenizer};
    self->state = (felsic_state){.finish = FELSIC_STOPPED, .text = ""};
}

void sequence_release(felsic_sequence *self) {
    kv_cache_free(&self->cache);
    tensor_free(&self->image_rows);
    text_stream_free(&self->stream);
    free(self->tokens);
    free(self->keys);
}

static void publish(felsic_sequence *self) {
    felsic_state *state = &self->state;
    state->prompt_done = min_int(self->position, state->prompt_tokens);
    state->tokens = self->tokens + state->prompt_tokens;
    state->token_count = self->length - state->prompt_tokens;
    state->text = self->stream.text.data ? self->stream.text.data : "";
    state->text_length = self->stream.ready;
}

void sequence_fail(felsic_sequence *self) {
    self->state.finish = FELSIC_FAILED;
    self->state.error = &self->error;
    self->position = 0; /* the cache may hold what caused it */
    kv_cache_trim(&self->cache, 0);
    tensor_free(&self->image_rows);
}

static void finish(felsic_sequence *self, felsic_finish reason) {
    if (!text_stream_finish(&self->stream, &self->error))
        sequence_fail(self);
    else
        self->state.finish = self->stream.stopped ? FELSIC_STOPPED : reason;
}

/* Moves past the images whose rows are all in the cache. */
static void pass_images(felsic_sequence *self) {
    const felsic_prompt *prompt = self->prompt;
    while (self->image < prompt->image_count && prompt->images[self->image].end <= self->position) {
        tensor_free(&self->image_rows);
        self->image++;
        self->image_tiles = 0;
    }
}

/* Takes in the prompt's tokens, and keeps the cache as far as it already holds them. */
static bool adopt_prompt(felsic_sequence *self, const felsic_prompt *prompt, felsic_error *error) {
    int32_t *tokens = allocate(self->limit, sizeof *tokens, WHAT, error);
    uint64_t *keys = allocate(self->limit, sizeof *keys, WHAT, error);
    if (!tokens || !keys) {
        free(tokens);
        free(keys);
        return false;
    }
    memcpy(tokens, prompt->tokens, prompt->length * sizeof *tokens);
    prompt_keys(prompt, keys);
    /* The last row is always run, for its logits. */
    int most = self->request.prompt_logits ? 0 : min_int(self->position, prompt->length - 1),
        kept = 0;
    while (kept < most && keys[kept] == self->keys[kept]) kept++;

    free(self->tokens);
    free(self->keys);
    self->tokens = tokens;
    self->keys = keys;
    self->prompt = prompt;
    self->length = prompt->length;
    self->position = kept;
    kv_cache_trim(&self->cache, kept);
    return true;
}

bool sequence_start(felsic_sequence *self, const felsic_prompt *prompt,
                    const felsic_request *request, felsic_error *error) {
    self->state = (felsic_state){.finish = FELSIC_STOPPED, .text = ""};
    tensor_free(&self->image_rows);
    self->image = self->image_tiles = 0;
    if (prompt->model != self->model)
        return failure(error, FELSIC_BAD_INPUT, "the prompt was made for another model");
    self->request = *request;
    int room = self->model->options.context - prompt->length;
    self->limit =
        prompt->length + (request->max_tokens < 0 ? room : min_int(request->max_tokens, room));
    if (!sampling_check(&request->sampling, error) ||
        !text_stream_reset(&self->stream, request->stop, request->stop_count, error) ||
        !adopt_prompt(self, prompt, error))
        return false;
    if (!kv_cache_reserve(&self->cache, &self->model->description.decoder.attention, prompt->length,
                          error))
        return false;

    pass_images(self);
    self->state = (felsic_state){.prompt_tokens = prompt->length, .prompt_reused = self->position};
    for (int i = self->image; i < prompt->image_count; i++)
        self->state.tile_count += prompt->images[i].plan.tile_count;
    publish(self);
    return true;
}

bool sequence_needs_tile(const felsic_sequence *self) {
    return self->image < self->prompt->image_count &&
           self->image_tiles < self->prompt->images[self->image].plan.tile_count;
}

void sequence_encode_tile(felsic_sequence *self, const vision_encoder *vision) {
    const prompt_image *image = &self->prompt->images[self->image];
    if (self->image_tiles == 0 &&
        !vision_begin_image(vision, &image->plan, &self->image_rows, &self->error)) {
        sequence_fail(self);
        return;
    }
    vision_encode_tile(vision, &image->plan, image->tiles, self->image_tiles++, self->image_rows);
    self->state.tiles_done++;
}

span sequence_plan(felsic_sequence *self, int room) {
    const felsic_prompt *prompt = self->prompt;
    int end = self->image + 1 < prompt->image_count ? prompt->images[self->image + 1].start
                                                    : self->length;
    span rows = {&self->cache, self->position, min_int(room, end - self->position), 0};
    rows.outputs =
        self->request.prompt_logits ? rows.rows : rows.position + rows.rows == self->length;
    if (kv_cache_reserve(&self->cache, &self->model->description.decoder.attention,
                         rows.position + rows.rows, &self->error))
        return rows;
    sequence_fail(self);
    return (span){0};
}

static int image_row(const felsic_sequence *self, int position) {
    return position < self->prompt->length ? self->prompt->image_rows[position] : -1;
}

void sequence_feed(const felsic_sequence *self, span rows, const decoder *into, int first) {
    for (int at = rows.position, end = at + rows.rows, count; at < end;
         at += count, first += count) {
        int row = image_row(self, at);
        for (count = 1; at + count < end && (image_row(self, at + count) < 0) == (row < 0);)
            count++;
        if (row < 0)
            decoder_input_tokens(into, first, self->tokens + at, count);
        else
            decoder_input_image(into, first, tensor_rows(self->image_rows, row, count));
    }
}

static bool check_finite(felsic_sequence *self, size_t vocab_size) {
    for (int row = 0; row < self->state.logit_rows; row++) {
        const float *logits = self->state.logits + row * vocab_size;
        int bad = 0;
        for (size_t id = 0; id < vocab_size; id++) bad |= !isfinite(logits[id]);
        if (bad)
            return failure(&self->error, FELSIC_NOT_FINITE,
                           "non-finite logits at position %d: the weights are damaged or overflow",
                           self->state.logit_position + row);
    }
    return true;
}

static bool is_end_token(const felsic_sequence *self, int32_t id) {
    const model_description *model = &self->model->description;
    for (int i = 0; i < model->end_token_count && !self->request.ignore_eos; i++)
        if (model->end_tokens[i] == id) return true;
    return false;
}

static void append_token(felsic_sequence *self, int32_t id) {
    self->tokens[self->length] = id;
    self->keys[self->length++] = (uint64_t)id;
    token_piece piece = tokenizer_piece(self->tokenizer, id);
    bool shown = !piece.special || self->request.keep_special_tokens;
    if (is_end_token(self, id))
        finish(self, FELSIC_STOPPED);
    else if (shown && !text_stream_push(&self->stream, piece.bytes, piece.length, &self->error))
        sequence_fail(self);
    else if (self->stream.stopped || self->length == self->limit)
        finish(self, FELSIC_LENGTH);
}

void sequence_advance(felsic_sequence *self, span rows, const float *logits,
                      const sampler *chooser) {
    size_t vocab_size = chooser->vocab_size;
    self->position += rows.rows;
    self->state.logits = logits;
    self->state.logit_rows = rows.outputs;
    self->state.logit_position = self->position - rows.outputs;
    pass_images(self);
    if (!check_finite(self, vocab_size)) {
        self->state.logit_rows = 0;
        sequence_fail(self);
    } else if (self->position == self->limit) {
        finish(self, FELSIC_LENGTH);
    } else if (self->position == self->length) {
        token_history history = {self->tokens, self->state.prompt_tokens, self->length};
        const float *last = logits + (rows.outputs - 1) * vocab_size;
        append_token(self, sampler_choose(chooser, &self->request.sampling, last, history));
    }
    publish(self);
}
