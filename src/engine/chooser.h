/* One request's way of choosing tokens, and its record of how likely they were. A zeroed chooser
 * may be reset or freed. */
#ifndef FELSIC_ENGINE_CHOOSER_H
#define FELSIC_ENGINE_CHOOSER_H

#include "engine/guide.h"
#include "engine/sampler.h"

typedef struct {
    const sampler *sampler;
    const guide *guide; /* NULL unless a grammar constrains the answer */
    bool may_end;
    felsic_sampling sampling;
    felsic_token_value *bias;
    int bias_count, top_count;
    float *logprobs;         /* NULL, or one for each token of the answer */
    felsic_token_value *top; /* [tokens, top_count] */
} chooser;

/* Checks the request, and makes room for an answer of `most_tokens`. */
bool chooser_reset(chooser *self, const sampler *workspace, guide *limits,
                   const felsic_request *request, int most_tokens, felsic_error *error);
void chooser_free(chooser *self);

/* -1 if the grammar leaves no token. */
int32_t chooser_choose(chooser *self, const float *logits, token_history history,
                       answer_reader *answer);

#endif
