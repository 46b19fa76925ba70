#include "engine/chooser.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

static const char WHAT[] = "the request";

#define LARGEST_BIAS 1e6

static bool copy_bias(chooser *self, const felsic_request *request, felsic_error *error) {
    if (request->logit_bias_count < 0)
        return failure(error, FELSIC_BAD_INPUT, "logit_bias has a negative count");
    self->bias = allocate(request->logit_bias_count, sizeof *self->bias, WHAT, error);
    if (!self->bias) return false;
    for (; self->bias_count < request->logit_bias_count; self->bias_count++) {
        felsic_token_value bias = request->logit_bias[self->bias_count];
        if (bias.token < 0 || bias.token >= self->sampler->vocab_size)
            return failure(error, FELSIC_BAD_INPUT,
                           "logit_bias names token %d, but the vocabulary has %d", bias.token,
                           self->sampler->vocab_size);
        if (!(fabsf(bias.value) <= LARGEST_BIAS))
            return failure(error, FELSIC_BAD_INPUT, "logit_bias must be from %g to %g, not %g",
                           -LARGEST_BIAS, LARGEST_BIAS, bias.value);
        self->bias[self->bias_count] = bias;
    }
    return true;
}

static bool allocate_logprobs(chooser *self, const felsic_request *request, int most_tokens,
                              felsic_error *error) {
    int most = min_int(FELSIC_MAX_TOP_LOGPROBS, self->sampler->vocab_size);
    if (request->top_logprobs < 0 || request->top_logprobs > most)
        return failure(error, FELSIC_BAD_INPUT, "top_logprobs must be from 0 to %d, not %d", most,
                       request->top_logprobs);
    if (!request->logprobs && !request->top_logprobs) return true;
    self->top_count = request->top_logprobs;
    self->logprobs = allocate(most_tokens, sizeof *self->logprobs, WHAT, error);
    self->top = allocate((size_t)most_tokens * self->top_count, sizeof *self->top, WHAT, error);
    return self->logprobs && self->top;
}

bool chooser_reset(chooser *self, const sampler *workspace, guide *limits,
                   const felsic_request *request, int most_tokens, felsic_error *error) {
    chooser_free(self);
    *self = (chooser){
        .sampler = workspace, .may_end = !request->ignore_eos, .sampling = request->sampling};
    if (request->grammar && request->grammar->constrains) self->guide = limits;
    if (self->guide && !guide_prepare(limits, error)) return false;
    return sampling_check(&self->sampling, error) && copy_bias(self, request, error) &&
           allocate_logprobs(self, request, most_tokens, error);
}

void chooser_free(chooser *self) {
    free(self->bias);
    free(self->logprobs);
    free(self->top);
}

static int32_t choose_allowed(const chooser *self, const float *scores, token_history history,
                              answer_reader *answer) {
    int32_t id = guide_forced_marker(self->guide, answer);
    if (id >= 0) return id;
    /* The likeliest token is usually allowed, and then a greedy choice needs no mask. */
    if (self->sampling.temperature == 0) {
        id = sampler_choose(self->sampler, &self->sampling, scores, history);
        if (guide_allows(self->guide, answer, id, self->may_end)) return id;
    }
    const float *masked = guide_mask(self->guide, answer, scores, self->may_end);
    id = sampler_choose(self->sampler, &self->sampling, masked, history);
    return guide_allows(self->guide, answer, id, self->may_end) ? id : -1;
}

int32_t chooser_choose(chooser *self, const float *logits, token_history history,
                       answer_reader *answer) {
    const float *biased = sampler_bias(self->sampler, logits, self->bias, self->bias_count);
    int32_t id = self->guide ? choose_allowed(self, biased, history, answer)
                             : sampler_choose(self->sampler, &self->sampling, biased, history);
    size_t index = history.length - history.prompt_length;
    if (self->logprobs && id >= 0)
        self->logprobs[index] = sampler_logprobs(
            self->sampler, logits, id, self->top + index * self->top_count, self->top_count);
    return id;
}
