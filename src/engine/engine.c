#include "engine/engine.h"

#include <stdlib.h>

#include "base/system.h"

static const char WHAT[] = "the engine";

static bool allocate_parts(felsic_engine *self, felsic_error *error) {
    const checkpoint *model = self->model;
    const model_description *shape = &model->description;
    int rows = model->options.batch_rows;
    self->device = device_create(
        &model->kernels, model->options.threads, max_int(rows, vision_most_rows(&shape->vision)),
        max_int(stack_widest_input(&shape->decoder), vision_widest_input(&shape->vision)), error);
    return self->device && decoder_allocate(&self->decoder, model, self->device, error) &&
           (!shape->has_vision || vision_allocate(&self->vision, model, self->device, error)) &&
           sampler_allocate(&self->sampler, shape->vocab_size, error) &&
           (self->spans = allocate(rows, sizeof *self->spans, WHAT, error)) &&
           (self->members = allocate(rows, sizeof *self->members, WHAT, error)) &&
           region_allocate(&self->logits, sizeof(float) * rows * shape->vocab_size, "the logits",
                           error);
}

felsic_engine *engine_create(const checkpoint *model, const felsic_tokenizer *tokenizer,
                             felsic_error *error) {
    felsic_engine *self = allocate(1, sizeof *self, WHAT, error);
    if (!self) return NULL;
    self->model = model;
    self->tokenizer = tokenizer;
    if (allocate_parts(self, error)) return self;
    engine_free(self);
    return NULL;
}

void engine_free(felsic_engine *self) {
    if (!self) return;
    region_free(&self->logits);
    free(self->members);
    free(self->spans);
    sampler_free(&self->sampler);
    vision_free(&self->vision);
    decoder_free(&self->decoder);
    device_free(self->device);
    free(self);
}

/* The link that points to `sequence`; for NULL, the list's end. */
static felsic_sequence **find_link(felsic_engine *self, const felsic_sequence *sequence) {
    felsic_sequence **link = &self->sequences;
    while (*link != sequence) link = &(*link)->next;
    return link;
}

felsic_sequence *engine_add_sequence(felsic_engine *self, felsic_error *error) {
    felsic_sequence *sequence = allocate(1, sizeof *sequence, WHAT, error);
    if (!sequence) return NULL;
    sequence_init(sequence, self->model, self->tokenizer);
    sequence->engine = self;
    *find_link(self, NULL) = sequence;
    return sequence;
}

void engine_remove_sequence(felsic_sequence *sequence) {
    if (!sequence) return;
    *find_link(sequence->engine, sequence) = sequence->next;
    sequence_release(sequence);
    free(sequence);
}

static bool is_decoding(const felsic_sequence *sequence) {
    return sequence->state.token_count > 0;
}

/* Answers under way get their rows first; prompts share what is left, oldest first. */
static ragged_batch gather_batch(felsic_engine *self) {
    ragged_batch batch = {.spans = self->spans};
    for (int decoding = 1; decoding >= 0; decoding--) {
        for (felsic_sequence *sequence = self->sequences; sequence; sequence = sequence->next) {
            int room = self->model->options.batch_rows - batch.rows;
            if (room == 0 || !sequence_running(sequence) || is_decoding(sequence) != decoding ||
                sequence_needs_tile(sequence))
                continue;
            span rows = sequence_plan(sequence, room);
            if (rows.rows == 0) continue;
            sequence_feed(sequence, rows, &self->decoder, batch.rows);
            self->members[batch.span_count] = sequence;
            self->spans[batch.span_count++] = rows;
            batch.rows += rows.rows;
        }
    }
    return batch;
}

static void run_batch(felsic_engine *self) {
    double start = system_seconds();
    ragged_batch batch = gather_batch(self);
    if (batch.rows == 0) return;
    float *logits = (float *)self->logits.data;
    decoder_forward(&self->decoder, batch, logits);
    for (int i = 0; i < batch.span_count; i++) {
        felsic_state *state = &self->members[i]->state;
        double *clock =
            is_decoding(self->members[i]) ? &state->decode_seconds : &state->prefill_seconds;
        sequence_advance(self->members[i], self->spans[i], logits, &self->sampler);
        logits += (size_t)self->spans[i].outputs * self->sampler.vocab_size;
        *clock += system_seconds() - start;
    }
}

static void run_tile(const felsic_engine *self, felsic_sequence *sequence) {
    double start = system_seconds();
    sequence_encode_tile(sequence, &self->vision);
    sequence->state.vision_seconds += system_seconds() - start;
}

bool engine_step(felsic_engine *self) {
    felsic_sequence *wants_tile = NULL;
    bool rows_ready = false;
    for (felsic_sequence *sequence = self->sequences; sequence; sequence = sequence->next) {
        sequence->state.logit_rows = 0;
        if (!sequence_running(sequence)) continue;
        if (!sequence_needs_tile(sequence))
            rows_ready = true;
        else if (!wants_tile)
            wants_tile = sequence;
    }
    /* Tiles and batches take turns, so that an image does not stall other answers. */
    self->tile_was_last = wants_tile && !(rows_ready && self->tile_was_last);
    if (self->tile_was_last)
        run_tile(self, wants_tile);
    else if (rows_ready)
        run_batch(self);
    return wants_tile || rows_ready;
}
