/* One request, from its prompt to the end of its answer. */
#ifndef FELSIC_ENGINE_SEQUENCE_H
#define FELSIC_ENGINE_SEQUENCE_H

#include "engine/chooser.h"
#include "engine/draft.h"
#include "engine/image_feed.h"
#include "engine/prefix_cache.h"
#include "engine/recurrence.h"
#include "model/decoder.h"

/* What an engine's sequences share. */
typedef struct {
    const checkpoint *model;
    const felsic_tokenizer *tokenizer;
    sampler sampler;
    guide guide;
    felsic_grammar *free_grammar; /* only tells reasoning from text */
    prefix_cache prefixes;
    snapshot_cache snapshots;
    image_cache images;
} sequence_commons;

typedef struct felsic_sequence {
    struct felsic_engine *engine;
    struct felsic_sequence *next;
    sequence_commons *commons;

    kv_cache cache;        /* empty unless it is running */
    recurrence recurrence; /* likewise, and in a model with Mamba layers */
    int position;          /* rows in the cache */
    int length;            /* rows known: the prompt and the answer so far */
    int limit;             /* the length at which the answer is cut */
    int read_as; /* the length of the text that was last read as a whole, on which RoPE may depend
                  */
    int32_t *tokens; /* [limit]; drafts follow the known ones */
    uint64_t *keys;  /* [limit], as prompt_keys gives them, and marked by RoPE and adapter */

    const felsic_prompt *prompt;
    felsic_request request;
    int adapted_from; /* the first position with the request's adapter; negative for none */
    bool waiting;     /* it has read nothing yet, and may still take over what another reads */
    image_feed images;
    chooser chooser;
    drafter drafter;
    answer_reader answer;
    bool opening; /* the next token that is shown begins a text */
    felsic_state state;
    felsic_error error;
} felsic_sequence;

void sequence_init(felsic_sequence *self, sequence_commons *commons);
void sequence_release(felsic_sequence *self);

bool sequence_start(felsic_sequence *self, const felsic_prompt *prompt,
                    const felsic_request *request, felsic_error *error);

static inline bool sequence_running(const felsic_sequence *self) {
    return self->state.finish == FELSIC_RUNNING;
}

static inline bool sequence_decoding(const felsic_sequence *self) {
    return sequence_running(self) && self->state.token_count > 0 &&
           self->position + 1 == self->length;
}

/* For a waiting sequence. True if `other` has yet to read a beginning that they share; if it has
 * read one, that goes to the prefix cache. */
bool sequence_waits_for(const felsic_sequence *self, felsic_sequence *other);
/* Ends the wait, with whatever the caches have gained. */
void sequence_set_off(felsic_sequence *self);

void sequence_encode_step(felsic_sequence *self, vision_encoder *vision);

/* Its next rows, at most `room`, with the cache grown to take them. No rows if it failed. */
span sequence_plan(felsic_sequence *self, int room);
/* Writes those rows into the batch, from row `first` on. */
void sequence_feed(const felsic_sequence *self, span rows, const decoder *into, int first);
/* Takes the forward pass's result, and chooses tokens if the rows reached the end. */
void sequence_advance(felsic_sequence *self, span rows, const float *logits);

#endif
