/* One conversation's cache, and the answer that it is giving. */
#ifndef FELSIC_ENGINE_SEQUENCE_H
#define FELSIC_ENGINE_SEQUENCE_H

#include "engine/prompt.h"
#include "engine/sampler.h"
#include "model/decoder.h"
#include "model/vision.h"
#include "text/stream.h"

typedef struct felsic_sequence {
    struct felsic_engine *engine;
    struct felsic_sequence *next;
    const checkpoint *model;
    const felsic_tokenizer *tokenizer;

    kv_cache cache;
    int position;    /* rows in the cache */
    int length;      /* rows known: the prompt and the answer so far */
    int32_t *tokens; /* [length] */
    uint64_t *keys;  /* [length], as prompt_keys gives them */

    const felsic_prompt *prompt;
    felsic_request request;
    int limit; /* the length at which the answer is cut */
    text_stream stream;
    felsic_state state;
    felsic_error error;

    /* Only one image's rows are held at a time. */
    int image;         /* the first that is not yet all in the cache */
    int image_tiles;   /* how many of its tiles are encoded */
    tensor image_rows; /* empty before its first tile */
} felsic_sequence;

void sequence_init(felsic_sequence *self, const checkpoint *model,
                   const felsic_tokenizer *tokenizer);
void sequence_release(felsic_sequence *self);

bool sequence_start(felsic_sequence *self, const felsic_prompt *prompt,
                    const felsic_request *request, felsic_error *error);

static inline bool sequence_running(const felsic_sequence *self) {
    return self->state.finish == FELSIC_RUNNING;
}

/* Ends the answer with the cause that `self->error` holds. */
void sequence_fail(felsic_sequence *self);

bool sequence_needs_tile(const felsic_sequence *self);
void sequence_encode_tile(felsic_sequence *self, const vision_encoder *vision);

/* Its next rows, at most `room`, with the cache grown to take them. No rows if it failed. */
span sequence_plan(felsic_sequence *self, int room);
/* Writes those rows into the batch, from row `first` on. */
void sequence_feed(const felsic_sequence *self, span rows, const decoder *into, int first);
/* Takes the forward pass's result, and chooses a token if the rows reached the end. */
void sequence_advance(felsic_sequence *self, span rows, const float *logits,
                      const sampler *chooser);

#endif
