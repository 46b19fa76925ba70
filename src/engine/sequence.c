#include "engine/sequence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WORTH_WAITING = 16 }; /* rows that save more than a step costs */

static const char WHAT[] = "the sequence";
static const felsic_state IDLE = {
    .finish = FELSIC_STOPPED, .text = "", .thinking = "", .adapted_from = -1};

void sequence_init(felsic_sequence *self, sequence_commons *commons) {
    *self = (felsic_sequence){.commons = commons, .state = IDLE};
}

static const mamba_shape *mamba_of(const felsic_sequence *self) {
    return &self->commons->model->description.decoder.mamba;
}

static void offer_prefix(const felsic_sequence *self, int length) {
    if (!self->request.no_reuse)
        prefix_cache_store(&self->commons->prefixes, self->keys, length, &self->cache);
}

static void forget_rows(felsic_sequence *self) {
    kv_cache_free(&self->cache);
    mamba_state_free(&self->recurrence.state);
    self->recurrence = (recurrence){0};
}

static void offer_all(felsic_sequence *self) {
    offer_prefix(self, self->position);
    if (mamba_of(self)->layers && !self->request.no_reuse)
        snapshot_cache_give(&self->commons->snapshots, self->keys, &self->recurrence.state);
}

/* A failed sequence's cache may hold what made it fail, so that is not offered. */
static void stop_running(felsic_sequence *self, felsic_finish reason) {
    if (sequence_running(self) && reason != FELSIC_FAILED) offer_all(self);
    forget_rows(self);
    image_feed_close(&self->images);
    self->state.finish = reason;
    self->state.error = reason == FELSIC_FAILED ? &self->error : NULL;
}

void sequence_release(felsic_sequence *self) {
    stop_running(self, FELSIC_STOPPED);
    reader_free(&self->answer);
    chooser_free(&self->chooser);
    free(self->tokens);
    free(self->keys);
}

static void finish(felsic_sequence *self, felsic_finish reason) {
    if (!reader_finish(&self->answer, &self->error))
        stop_running(self, FELSIC_FAILED);
    else
        stop_running(self, self->answer.text.stopped ? FELSIC_STOPPED : reason);
}

static void publish(felsic_sequence *self) {
    felsic_state *state = &self->state;
    state->tiles_done = self->images.tiles_done;
    state->tile_count = self->images.tile_count;
    state->prompt_done =
        self->length > state->prompt_tokens ? state->prompt_tokens : self->position;
    state->tokens = self->tokens + state->prompt_tokens;
    state->token_count = self->length - state->prompt_tokens;
    reader_publish(&self->answer, state);
    state->logprobs = self->chooser.logprobs;
    state->top_logprobs = self->chooser.top;
}

/* Layers with a window take room for one step at a time. */
static bool grow_cache(felsic_sequence *self, int end, felsic_error *error) {
    const checkpoint *model = self->commons->model;
    const attention_shape *shape = &model->description.decoder.attention;
    int step_end = min_int(end, self->position + model->options.batch_rows);
    mamba_state *state = &self->recurrence.state;
    return (!mamba_of(self)->layers || state->memory.data ||
            mamba_state_allocate(state, mamba_of(self), error)) &&
           kv_cache_reserve(&self->cache, shape, self->position, end, error) &&
           kv_cache_slide(&self->cache, shape, self->position, step_end, error);
}

/* What is kept only to save time gives way when memory is short. */
static bool reserve(felsic_sequence *self, int end, felsic_error *error) {
    if (grow_cache(self, end, error)) return true;
    prefix_cache_clear(&self->commons->prefixes);
    snapshot_cache_clear(&self->commons->snapshots);
    image_cache_clear(&self->commons->images);
    return grow_cache(self, end, error);
}

/* The last row is always run, for its logits. */
static int reusable_rows(const felsic_sequence *self) {
    return self->request.no_reuse || self->request.prompt_logits ? 0 : self->prompt->length - 1;
}

static bool resume_at(felsic_sequence *self, int position) {
    kv_cache found = {0};
    if (position <= self->position ||
        prefix_cache_restore(&self->commons->prefixes, self->keys, position, &found) < position) {
        kv_cache_free(&found);
        return false;
    }
    kv_cache_free(&self->cache);
    self->cache = found;
    self->position = position;
    return true;
}

/* Mamba layers resume only from a snapshot. Where more was shared, the next request finds one. */
static void reuse_prefix(felsic_sequence *self) {
    int shared = prefix_cache_longest(&self->commons->prefixes, self->keys, reusable_rows(self));
    if (!mamba_of(self)->layers) {
        resume_at(self, shared);
        return;
    }
    const mamba_state *found = snapshot_cache_find(&self->commons->snapshots, self->keys, shared);
    if (found && resume_at(self, found->position)) mamba_state_copy(&self->recurrence.state, found);
    self->recurrence.start = self->position;
    recurrence_note_fork(&self->recurrence, self->position, shared);
}

static void open_images(felsic_sequence *self) {
    image_feed_close(&self->images);
    image_feed_open(&self->images, self->prompt, self->position,
                    self->request.no_reuse ? NULL : &self->commons->images);
    if (self->state.token_count == 0) self->state.prompt_reused = self->position;
}

static const rope_shape *rope_of(const felsic_sequence *self) {
    return &self->commons->model->description.decoder.attention.rope;
}

/* Rows that were rotated by other frequencies, or read with another adapter, must not pass for each
 * other. */
static void set_key(const felsic_sequence *self, int position, uint64_t key) {
    uint64_t variant = rope_variant(rope_of(self), max_int(self->read_as, position + 1));
    if (self->adapted_from >= 0 && position >= self->adapted_from)
        key = mix_bits(key) ^ self->request.adapter->digest;
    self->keys[position] = key ^ variant << 32;
}

/* Readies all the known rows to be read from the start. */
static void rewind_rows(felsic_sequence *self) {
    self->position = 0;
    self->read_as = self->length;
    prompt_keys(self->prompt, self->keys);
    for (int i = 0; i < self->length; i++)
        set_key(self, i, i < self->prompt->length ? self->keys[i] : (uint64_t)self->tokens[i]);
}

/* The length past which all must be read again. */
static int reread_length(const felsic_sequence *self) {
    int threshold = rope_of(self)->threshold;
    return self->commons->model->description.rereads && self->read_as <= threshold ? threshold
                                                                                   : INT32_MAX;
}

static void start_over(felsic_sequence *self) {
    offer_all(self);
    forget_rows(self);
    rewind_rows(self);
    open_images(self);
}

static bool adopt_prompt(felsic_sequence *self, const felsic_prompt *prompt, felsic_error *error) {
    const felsic_request *request = &self->request;
    int room = self->commons->model->options.context - prompt->length;
    self->prompt = prompt;
    self->adapted_from =
        request->adapter ? adapter_start(request->adapter, prompt->tokens, prompt->length) : -1;
    self->opening = prompt->opens_text;
    self->length = prompt->length;
    self->limit =
        prompt->length + (request->max_tokens < 0 ? room : min_int(request->max_tokens, room));
    free(self->tokens);
    free(self->keys);
    self->tokens = allocate(self->limit, sizeof *self->tokens, WHAT, error);
    self->keys = allocate(self->limit, sizeof *self->keys, WHAT, error);
    if (!self->tokens || !self->keys) return false;
    memcpy(self->tokens, prompt->tokens, prompt->length * sizeof *self->tokens);
    rewind_rows(self);
    /* The base model and other adapters share all before an invocation. */
    recurrence_note_fork(&self->recurrence, 0, self->adapted_from);
    if (!reserve(self, 0, error)) return false;
    reuse_prefix(self);
    return reserve(self, prompt->length, error);
}

bool sequence_start(felsic_sequence *self, const felsic_prompt *prompt,
                    const felsic_request *request, felsic_error *error) {
    stop_running(self, FELSIC_STOPPED);
    self->state = IDLE;
    self->request = *request;
    if (prompt->model != self->commons->model)
        return failure(error, FELSIC_BAD_INPUT, "the prompt was made for another model");
    if (request->adapter && request->adapter->model != self->commons->model)
        return failure(error, FELSIC_BAD_INPUT, "the adapter was opened for another model");
    const felsic_grammar *grammar = request->grammar;
    if (grammar && grammar->speech != self->commons->guide.speech)
        return failure(error, FELSIC_BAD_INPUT, "the grammar was made for another model");
    if (!grammar && request->split_thinking) grammar = self->commons->free_grammar;
    if (!reader_reset(&self->answer, grammar, prompt->thinking, request, error) ||
        !adopt_prompt(self, prompt, error) ||
        !chooser_reset(&self->chooser, &self->commons->sampler, &self->commons->guide, request,
                       self->limit - prompt->length, error)) {
        forget_rows(self);
        return false;
    }
    drafter_reset(&self->drafter);
    self->state =
        (felsic_state){.prompt_tokens = prompt->length, .adapted_from = self->adapted_from};
    self->waiting = true;
    open_images(self);
    publish(self);
    return true;
}

bool sequence_waits_for(const felsic_sequence *self, felsic_sequence *other) {
    if (!sequence_running(other) || other->waiting || other->request.no_reuse) return false;
    int common =
        prompt_common_keys(self->keys, other->keys, min_int(reusable_rows(self), other->length));
    if (common - self->position < WORTH_WAITING) return false;
    recurrence_note_fork(&other->recurrence, other->position, common);
    if (other->position < common) return true;
    offer_prefix(other, common);
    return false;
}

void sequence_set_off(felsic_sequence *self) {
    self->waiting = false;
    reuse_prefix(self);
    open_images(self);
    publish(self);
}

void sequence_encode_step(felsic_sequence *self, vision_encoder *vision) {
    if (!image_feed_encode_step(&self->images, vision, &self->error))
        stop_running(self, FELSIC_FAILED);
    publish(self);
}

span sequence_plan(felsic_sequence *self, int room) {
    span rows = {.cache = &self->cache,
                 .position = self->position,
                 .shift = self->prompt->shift,
                 .length = self->read_as,
                 .state = &self->recurrence.state,
                 .adapter = self->adapted_from >= 0 ? self->request.adapter : NULL,
                 .adapted_from = self->adapted_from};
    if (self->prompt->places && self->position < self->prompt->length)
        rows.places = self->prompt->places + self->position;
    if (sequence_decoding(self)) {
        int most = self->request.no_speculation ? 1 : min_int(room, self->limit - self->length);
        most = min_int(most, reread_length(self) - self->position);
        most = min_int(most, 1 + SCAN_TRIAL_ROWS);
        int drafts = drafter_guess(&self->drafter, self->tokens, self->length, most - 1);
        if (self->chooser.guide && most > 1)
            drafts = guide_draft(self->chooser.guide, &self->answer, self->tokens + self->length,
                                 drafts, most - 1);
        self->state.drafted += drafts;
        rows.drafts = drafts;
        rows.rows = rows.outputs = 1 + drafts;
    } else {
        int end = min_int(self->length, image_feed_ready_until(&self->images));
        rows.rows = min_int(room, end - self->position);
        bool all = self->request.prompt_logits && self->state.token_count == 0;
        rows.outputs = all ? rows.rows : rows.position + rows.rows == self->length;
    }
    if (!reserve(self, rows.position + rows.rows, &self->error)) {
        stop_running(self, FELSIC_FAILED);
        return (span){0};
    }
    if (mamba_of(self)->layers && reusable_rows(self) > 0 && !sequence_decoding(self))
        recurrence_plan_snapshots(&self->recurrence, &self->commons->snapshots, self->keys,
                                  self->prompt->length - 1, &rows);
    return rows;
}

static int image_row(const felsic_sequence *self, int position) {
    return position < self->prompt->length ? self->prompt->image_rows[position] : -1;
}

void sequence_feed(const felsic_sequence *self, span rows, const decoder *into, int first) {
    int at = rows.position, end = at + rows.rows;
    while (at < end) {
        int row = image_row(self, at), count = 1;
        while (at + count < end && (image_row(self, at + count) < 0) == (row < 0)) count++;
        if (row < 0)
            decoder_input_tokens(into, first, self->tokens + at, count);
        else
            decoder_input_image(into, first, tensor_rows(self->images.rows, row, count));
        at += count;
        first += count;
    }
}

/* Adds the next `count` rows of logits to what the state reports, if they are finite. */
static bool report_logits(felsic_sequence *self, int count) {
    size_t vocab_size = self->commons->sampler.vocab_size;
    for (felsic_state *state = &self->state; count > 0; count--, state->logit_rows++) {
        const float *logits = state->logits + state->logit_rows * vocab_size;
        int bad = 0;
        for (size_t id = 0; id < vocab_size; id++) bad |= !isfinite(logits[id]);
        if (!bad) continue;
        error_set(&self->error, FELSIC_NOT_FINITE,
                  "non-finite logits at position %d: the weights are damaged or overflow",
                  state->logit_position + state->logit_rows);
        stop_running(self, FELSIC_FAILED);
        return false;
    }
    return true;
}

/* What a token adds to the answer. */
static token_piece shown_piece(felsic_sequence *self, int32_t id) {
    const felsic_tokenizer *tokenizer = self->commons->tokenizer;
    token_piece piece = tokenizer_piece(tokenizer, id);
    bool shown = !piece.special || self->request.keep_special_tokens ||
                 (self->answer.grammar && guide_spells(&self->commons->guide, piece));
    if (!shown || piece.length == 0) return (token_piece){.bytes = ""};
    /* A grammar has judged the token by all of its bytes. */
    if (self->opening && !self->chooser.guide) piece = tokenizer_opening_piece(tokenizer, id);
    self->opening = false;
    return piece;
}

static void read_token(felsic_sequence *self, int32_t id) {
    answer_reader *answer = &self->answer;
    bool ends = !self->request.ignore_eos && guide_is_end_token(&self->commons->guide, id);
    self->state.has_end_token = ends;
    token_piece piece = shown_piece(self, id);
    if (!ends && !reader_push(answer, piece.bytes, piece.length, &self->error))
        stop_running(self, FELSIC_FAILED);
    else if (ends || answer->text.stopped || reader_has_ended(answer))
        finish(self, FELSIC_STOPPED);
    else if (self->length == self->limit)
        finish(self, FELSIC_LENGTH);
}

/* Samples from the last reported row. */
static int32_t append_token(felsic_sequence *self) {
    size_t vocab_size = self->commons->sampler.vocab_size;
    const float *logits = self->state.logits + (self->state.logit_rows - 1) * vocab_size;
    token_history history = {self->tokens, self->state.prompt_tokens, self->length};
    int32_t id = chooser_choose(&self->chooser, logits, history, &self->answer);
    if (id < 0) {
        if (matcher_check(&self->answer.matcher, &self->error))
            error_set(&self->error, FELSIC_UNSUPPORTED,
                      "the model has no token for what the schema needs next");
        stop_running(self, FELSIC_FAILED);
        return id;
    }
    self->tokens[self->length] = id;
    set_key(self, self->length++, (uint64_t)id);
    drafter_observe(&self->drafter, self->tokens, self->length);
    read_token(self, id);
    return id;
}

static void advance_prompt(felsic_sequence *self, span rows) {
    self->position += rows.rows;
    image_feed_pass(&self->images, self->position);
    if (!report_logits(self, rows.outputs) || self->position < self->length) return;
    /* Whole pages only: sharing the last would make the next step copy it. */
    offer_prefix(self, self->position / KV_PAGE * KV_PAGE);
    if (self->length == self->limit)
        finish(self, FELSIC_LENGTH);
    else
        append_token(self);
}

/* A drafted row counts only if the sampler chose its token. Later steps overwrite the rest. */
static void advance_answer(felsic_sequence *self, span rows) {
    for (int left = rows.rows - 1; report_logits(self, 1); left--) {
        int32_t draft = left > 0 ? self->tokens[self->length] : -1;
        self->position++;
        if (append_token(self) != draft || !sequence_running(self)) return;
        self->state.drafts_kept++;
    }
}

void sequence_advance(felsic_sequence *self, span rows, const float *logits) {
    mamba_state_advance(&self->recurrence.state, &rows);
    self->state.logits = logits;
    self->state.logit_position = rows.position + rows.rows - rows.outputs;
    if (sequence_decoding(self))
        advance_answer(self, rows);
    else
        advance_prompt(self, rows);
    publish(self);
    if (sequence_running(self) && self->length > reread_length(self)) start_over(self);
}
