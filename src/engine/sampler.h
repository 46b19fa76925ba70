/* Choosing the next token. The steps and their order are those of transformers. */
#ifndef FELSIC_ENGINE_SAMPLER_H
#define FELSIC_ENGINE_SAMPLER_H

#include "base/error.h"

typedef struct {
    float weight;
    int32_t id;
} candidate;

/* Working memory, which holds nothing between calls. */
typedef struct {
    int vocab_size;
    int token_count; /* ids from here on only pad the vocabulary, and are never chosen */
    float *biased, *scores, *weights;
    candidate *candidates;
} sampler;

/* Needs sampler_free even after a failure. */
bool sampler_allocate(sampler *self, int vocab_size, felsic_error *error);
void sampler_free(sampler *self);

bool sampling_check(const felsic_sampling *sampling, felsic_error *error);

typedef struct {
    const int32_t *tokens; /* the prompt, then the answer so far */
    int prompt_length, length;
} token_history;

/* `logits` plus `bias`, in memory that lasts until the next such call. */
const float *sampler_bias(const sampler *self, const float *logits, const felsic_token_value *bias,
                          int count);

/* `logits` are finite, or minus infinity for a token that is ruled out. The random number is a
 * function of the seed and the position alone. */
int32_t sampler_choose(const sampler *self, const felsic_sampling *sampling, const float *logits,
                       token_history history);

/* The log-probability of `id`. Fills `top` with the `top_count` likeliest tokens, likeliest first.
 */
float sampler_logprobs(const sampler *self, const float *logits, int32_t id,
                       felsic_token_value *top, int top_count);

#endif
