#include "engine/engine.h"

#include <math.h>
#include <stdlib.h>

#include "base/system.h"

static const char WHAT[] = "the engine";

/* Up to this many rows, a pass takes little longer than reading the weights. Drafts fill them. */
enum { CHEAP_ROWS = 16 };

/* How long others' prompts and images may keep an answer waiting for its next token. */
#define STREAM_GAP_SECONDS 0.4

#define DEFAULT_PREFIX_BYTES ((uint64_t)1 << 30)

/* A hybrid has few layers of keys and values, and large states. */
static void share_budget(sequence_commons *commons) {
    const checkpoint *model = commons->model;
    const mamba_shape *mamba = &model->description.decoder.mamba;
    uint64_t budget =
        model->options.prefix_bytes ? model->options.prefix_bytes : DEFAULT_PREFIX_BYTES;
    commons->prefixes.budget_bytes = mamba->layers ? budget / 4 : budget;
    if (mamba->layers) snapshot_cache_init(&commons->snapshots, mamba, budget - budget / 4);
}

static bool allocate_parts(felsic_engine *self, felsic_error *error) {
    const checkpoint *model = self->commons.model;
    const model_description *shape = &model->description;
    int rows = model->options.batch_rows;
    self->device = device_create(
        &model->kernels, model->options.threads,
        max_int(stack_most_rows(&shape->decoder, rows), vision_most_rows(&shape->vision)),
        max_int(stack_widest_input(&shape->decoder), vision_widest_input(&shape->vision)), error);
    return self->device && decoder_allocate(&self->decoder, model, self->device, error) &&
           (!shape->has_vision || vision_allocate(&self->vision, model, self->device, error)) &&
           sampler_allocate(&self->commons.sampler, shape->vocab_size, error) &&
           (self->spans = allocate(rows, sizeof *self->spans, WHAT, error)) &&
           (self->members = allocate(rows, sizeof *self->members, WHAT, error)) &&
           region_allocate(&self->logits, sizeof(float) * rows * shape->vocab_size, "the logits",
                           error);
}

felsic_engine *engine_create(const checkpoint *model, const felsic_tokenizer *tokenizer,
                             const dialect *speech, felsic_error *error) {
    felsic_engine *self = allocate(1, sizeof *self, WHAT, error);
    if (!self) return NULL;
    self->commons.model = model;
    self->commons.tokenizer = tokenizer;
    self->commons.guide =
        (guide){.model = &model->description, .tokenizer = tokenizer, .speech = speech};
    share_budget(&self->commons);
    self->commons.free_grammar = grammar_create(speech, &(felsic_rules){0}, error);
    if (!self->commons.free_grammar || !allocate_parts(self, error)) {
        engine_free(self);
        return NULL;
    }
    sampler *sampling = &self->commons.sampler;
    sampling->token_count = min_int(sampling->vocab_size, tokenizer_size(tokenizer));
    return self;
}

void engine_free(felsic_engine *self) {
    if (!self) return;
    prefix_cache_clear(&self->commons.prefixes);
    snapshot_cache_clear(&self->commons.snapshots);
    image_cache_clear(&self->commons.images);
    region_free(&self->logits);
    free(self->members);
    free(self->spans);
    sampler_free(&self->commons.sampler);
    guide_free(&self->commons.guide);
    grammar_free(self->commons.free_grammar);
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
    sequence_init(sequence, &self->commons);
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

static bool has_rows_ready(const felsic_sequence *sequence) {
    return sequence_running(sequence) && !sequence->waiting &&
           !image_feed_needs_tile(&sequence->images);
}

static bool has_prompt_ready(const felsic_sequence *sequence) {
    return has_rows_ready(sequence) && !sequence_decoding(sequence);
}

static int rows_left(const felsic_sequence *sequence) {
    return sequence->length - sequence->position;
}

static double step_limit(const felsic_engine *self) {
    double asked = self->commons.model->options.step_seconds;
    double limit = asked > 0 ? asked : INFINITY;
    for (const felsic_sequence *each = self->sequences; each && asked >= 0; each = each->next)
        if (sequence_decoding(each)) return fmin(limit, STREAM_GAP_SECONDS);
    return limit;
}

/* The rows that prompts may add to `batch`. */
static int prompt_allowance(const felsic_engine *self, const ragged_batch *batch) {
    double limit = step_limit(self);
    int room = self->commons.model->options.batch_rows - batch->rows;
    if (isinf(limit)) return room;
    return (int)fmin(room, fmax(CHEAP_ROWS, self->paced_rate * limit - batch->rows));
}

static void add_rows(felsic_engine *self, ragged_batch *batch, felsic_sequence *sequence,
                     int most) {
    int room = min_int(most, self->commons.model->options.batch_rows - batch->rows);
    if (room <= 0) return;
    span rows = sequence_plan(sequence, room);
    if (rows.rows == 0) return;
    sequence_feed(sequence, rows, &self->decoder, batch->rows);
    self->members[batch->span_count] = sequence;
    self->spans[batch->span_count++] = rows;
    batch->rows += rows.rows;
}

/* Oldest first, but up to half is kept for the shortest, so that a long one holds up no other. */
static void add_prompts(felsic_engine *self, ragged_batch *batch) {
    int allowance = prompt_allowance(self, batch), end = batch->rows + allowance;
    felsic_sequence *shortest = NULL;
    for (felsic_sequence *each = self->sequences; each; each = each->next)
        if (has_prompt_ready(each) && (!shortest || rows_left(each) < rows_left(shortest)))
            shortest = each;
    int kept = shortest ? min_int(rows_left(shortest), allowance / 2) : 0;
    for (felsic_sequence *each = self->sequences; each; each = each->next) {
        if (each == shortest) kept = 0;
        if (has_prompt_ready(each)) add_rows(self, batch, each, end - kept - batch->rows);
    }
}

/* Answers under way get their rows first. */
static ragged_batch gather_batch(felsic_engine *self) {
    int ready = 0;
    for (felsic_sequence *each = self->sequences; each; each = each->next)
        ready += has_rows_ready(each);
    int cheap_rows = min_int(CHEAP_ROWS, self->commons.model->options.batch_rows);
    int share = max_int(1, cheap_rows / max_int(1, ready));

    ragged_batch batch = {.spans = self->spans};
    for (felsic_sequence *each = self->sequences; each; each = each->next)
        if (sequence_decoding(each)) add_rows(self, &batch, each, share);
    add_prompts(self, &batch);
    return batch;
}

typedef struct {
    double seconds;
    felsic_cost costs[FELSIC_OPERATION_COUNT];
} step_bill;

static step_bill close_bill(const felsic_engine *self, double start) {
    step_bill bill = {.seconds = system_seconds() - start};
    device_take_costs(self->device, bill.costs);
    bill.costs[FELSIC_OTHER].seconds = bill.seconds;
    for (int i = 0; i < FELSIC_OTHER; i++)
        bill.costs[FELSIC_OTHER].seconds -= bill.costs[i].seconds;
    return bill;
}

static void charge(felsic_state *state, felsic_stage stage, const step_bill *bill) {
    state->seconds[stage] += bill->seconds;
    for (int i = 0; i < FELSIC_OPERATION_COUNT; i++) {
        state->costs[stage][i].seconds += bill->costs[i].seconds;
        state->costs[stage][i].operations += bill->costs[i].operations;
    }
}

static void run_batch(felsic_engine *self) {
    double start = system_seconds();
    ragged_batch batch = gather_batch(self);
    if (batch.rows == 0) return;
    float *logits = (float *)self->logits.data;
    decoder_forward(&self->decoder, batch, logits);
    snapshot_cache_settle(&self->commons.snapshots);
    for (int i = 0; i < batch.span_count; i++) {
        sequence_advance(self->members[i], self->spans[i], logits);
        logits += (size_t)self->spans[i].outputs * self->commons.sampler.vocab_size;
    }
    step_bill bill = close_bill(self, start);
    if (batch.rows >= CHEAP_ROWS) self->paced_rate = batch.rows / bill.seconds;
    for (int i = 0; i < batch.span_count; i++) {
        felsic_state *state = &self->members[i]->state;
        charge(state,
               self->spans[i].position < state->prompt_tokens ? FELSIC_PREFILL : FELSIC_DECODE,
               &bill);
    }
}

/* The rest of one tile, or as much of it as fits in a step. */
static void run_tile(felsic_engine *self, felsic_sequence *sequence) {
    double start = system_seconds(), limit = step_limit(self);
    for (int steps = 1;; steps++) {
        sequence_encode_step(sequence, &self->vision);
        double with_another = (system_seconds() - start) / steps * (steps + 1);
        if (sequence->images.tile_steps == 0 || with_another > limit) break;
    }
    step_bill bill = close_bill(self, start);
    charge(&sequence->state, FELSIC_VISION, &bill);
}

/* A sequence waits while another reads the same beginning, and then takes that over. */
static void end_waits(const felsic_engine *self) {
    for (felsic_sequence *each = self->sequences; each; each = each->next) {
        if (!sequence_running(each) || !each->waiting) continue;
        felsic_sequence *other = self->sequences;
        while (other && !sequence_waits_for(each, other)) other = other->next;
        if (!other) sequence_set_off(each);
    }
}

bool engine_step(felsic_engine *self) {
    end_waits(self);
    felsic_sequence *wants_tile = NULL;
    bool rows_ready = false;
    for (felsic_sequence *each = self->sequences; each; each = each->next) {
        each->state.logit_rows = 0;
        if (has_rows_ready(each))
            rows_ready = true;
        else if (sequence_running(each) && !each->waiting &&
                 (!wants_tile || each->images.tile_steps > 0))
            wants_tile = each;
    }
    /* Tiles and batches take turns, so that an image does not stall other answers. */
    self->tile_was_last = wants_tile && !(rows_ready && self->tile_was_last);
    if (self->tile_was_last)
        run_tile(self, wants_tile);
    else if (rows_ready)
        run_batch(self);
    return wants_tile || rows_ready;
}
