/* A prompt as the engine reads it: a token for each row, and each image cut into tiles. */
#ifndef FELSIC_ENGINE_PROMPT_H
#define FELSIC_ENGINE_PROMPT_H

#include "checkpoint/checkpoint.h"
#include "text/template/dialect.h"
#include "text/tokenizer.h"

/* SHA-256 of a plan and its tiles: nobody can make one image pass for another. */
typedef struct {
    uint64_t words[4];
} image_digest;

typedef struct {
    tiling_plan plan;
    uint8_t *tiles;
    image_digest digest;
    int start, end; /* its rows lie between these positions, in order, perhaps among other tokens */
} prompt_image;

typedef struct felsic_prompt {
    const checkpoint *model;
    int32_t *tokens;
    int *image_rows;    /* for each position, its row of its image, or -1 */
    rope_place *places; /* for each position; NULL if each lies at its own number */
    int shift;          /* how far the positions after the prompt lie from their numbers */
    int length;
    prompt_image *images;
    int image_count;
    bool opens_text; /* the answer is a text of its own, and does not continue this one */
    thinking_start thinking;
} felsic_prompt;

/* In `ids`, one image token stands for each of `images`. With none, ids are only ids. */
felsic_prompt *prompt_create(const checkpoint *model, const felsic_tokenizer *tokenizer,
                             const int32_t *ids, size_t count, felsic_image *const *images,
                             int image_count, felsic_error *error);
void prompt_free(felsic_prompt *self);

/* Equal keys from position 0 on mean equal inputs to the decoder. A token's key is its id. */
void prompt_keys(const felsic_prompt *self, uint64_t *keys);

static inline int prompt_common_keys(const uint64_t *a, const uint64_t *b, int most) {
    int common = 0;
    while (common < most && a[common] == b[common]) common++;
    return common;
}

#endif
