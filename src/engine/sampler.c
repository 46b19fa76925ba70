#include "engine/sampler.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

bool sampler_allocate(sampler *self, int vocab_size, felsic_error *error) {
    self->vocab_size = self->token_count = vocab_size;
    self->biased = allocate(vocab_size, sizeof *self->biased, "the sampler", error);
    self->scores = allocate(vocab_size, sizeof *self->scores, "the sampler", error);
    self->candidates = allocate(vocab_size, sizeof *self->candidates, "the sampler", error);
    return self->biased && self->scores && self->candidates;
}

void sampler_free(sampler *self) {
    free(self->biased);
    free(self->scores);
    free(self->candidates);
}

bool sampling_check(const felsic_sampling *sampling, felsic_error *error) {
    const struct {
        const char *name;
        double value, least, most;
    } limits[] = {
        {"temperature", sampling->temperature, 0, 1e6},
        {"top_k", sampling->top_k, 0, INT32_MAX},
        {"top_p", sampling->top_p, 0, 1},
        {"min_p", sampling->min_p, 0, 1},
        {"repetition_penalty", sampling->repetition_penalty, 1e-6F, 1e6},
        {"presence_penalty", sampling->presence_penalty, -1e6, 1e6},
        {"frequency_penalty", sampling->frequency_penalty, -1e6, 1e6},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (!(limits[i].value >= limits[i].least && limits[i].value <= limits[i].most))
            return failure(error, FELSIC_BAD_INPUT, "%s must be from %g to %g, not %g",
                           limits[i].name, limits[i].least, limits[i].most, limits[i].value);
    return true;
}

const float *sampler_bias(const sampler *self, const float *logits, const felsic_token_value *bias,
                          int count) {
    if (count == 0) return logits;
    memcpy(self->biased, logits, self->vocab_size * sizeof *logits);
    for (int i = 0; i < count; i++) self->biased[bias[i].token] += bias[i].value;
    return self->biased;
}

static const float *penalize(const sampler *self, const felsic_sampling *sampling,
                             const float *logits, token_history history) {
    float repetition = sampling->repetition_penalty;
    if (repetition == 1 && sampling->presence_penalty == 0 && sampling->frequency_penalty == 0)
        return logits;
    float *scores = self->scores;
    memcpy(scores, logits, self->vocab_size * sizeof *scores);
    const int32_t *answer = history.tokens + history.prompt_length;
    const int32_t *end = history.tokens + history.length;
    for (const int32_t *id = history.tokens; id < end; id++) {
        scores[*id] = logits[*id] < 0 ? logits[*id] * repetition : logits[*id] / repetition;
        self->candidates[*id].weight = sampling->presence_penalty; /* until it has been paid */
    }
    for (const int32_t *id = answer; id < end; id++) {
        scores[*id] -= sampling->frequency_penalty + self->candidates[*id].weight;
        self->candidates[*id].weight = 0;
    }
    return scores;
}

static int32_t first_largest(const float *scores, int count) {
    int32_t best = 0;
    float largest = scores[0];
    for (int32_t id = 1; id < count; id++) {
        if (scores[id] <= largest) continue;
        largest = scores[id];
        best = id;
    }
    return best;
}

static bool outweighs(candidate a, candidate b) {
    return a.weight > b.weight || (a.weight == b.weight && a.id < b.id);
}

static void sift_down(candidate *heap, int count, int parent) {
    candidate moving = heap[parent];
    for (int child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && outweighs(heap[child + 1], heap[child]);
        if (!outweighs(heap[child], moving)) break;
        heap[parent] = heap[child];
    }
    heap[parent] = moving;
}

typedef struct {
    candidate *items;
    int count;
    double mass;
} shortlist;

/* Keeps the heaviest until there are `most` (and any that tie with the last) or they weigh
 * `enough`. Only those are sorted. */
static shortlist keep_heaviest(shortlist all, int most, double enough) {
    candidate *heap = all.items;
    for (int i = all.count / 2 - 1; i >= 0; i--) sift_down(heap, all.count, i);
    shortlist kept = {0};
    int left = all.count;
    do {
        candidate top = heap[0];
        heap[0] = heap[--left];
        sift_down(heap, left, 0);
        heap[left] = top;
        kept = (shortlist){heap + left, kept.count + 1, kept.mass + top.weight};
    } while (left > 0 && kept.mass < enough &&
             (kept.count < most || heap[0].weight == heap[left].weight));
    return kept;
}

static shortlist keep_at_least(shortlist all, float least) {
    shortlist kept = {.items = all.items};
    for (int i = 0; i < all.count; i++) {
        if (all.items[i].weight < least) continue;
        kept.mass += all.items[i].weight;
        kept.items[kept.count++] = all.items[i];
    }
    return kept;
}

static double uniform(uint64_t seed, int position) {
    uint64_t bits = mix_bits(mix_bits(seed) + 0x9e3779b97f4a7c15U * (uint64_t)position);
    return (double)(bits >> 11) * 0x1p-53;
}

int32_t sampler_choose(const sampler *self, const felsic_sampling *sampling, const float *logits,
                       token_history history) {
    const float *scores = penalize(self, sampling, logits, history);
    int32_t best = first_largest(scores, self->token_count);
    if (sampling->temperature == 0 || isinf(scores[best])) return best;

    /* The best token weighs 1, so it survives every step. */
    shortlist list = {self->candidates, self->token_count, 0};
    for (int32_t id = 0; id < list.count; id++)
        list.items[id] = (candidate){expf((scores[id] - scores[best]) / sampling->temperature), id};
    list = keep_at_least(list, FLT_MIN);
    if (sampling->top_k > 0) list = keep_heaviest(list, sampling->top_k, INFINITY);
    if (sampling->top_p < 1) list = keep_heaviest(list, list.count, sampling->top_p * list.mass);
    if (sampling->min_p > 0) list = keep_at_least(list, sampling->min_p);

    double target = uniform(sampling->seed, history.length) * list.mass;
    for (int i = 0; i < list.count; i++) {
        target -= list.items[i].weight;
        if (target < 0) return list.items[i].id;
    }
    return best;
}

float sampler_logprobs(const sampler *self, const float *logits, int32_t id,
                       felsic_token_value *top, int top_count) {
    float largest = logits[first_largest(logits, self->token_count)];
    double mass = 0;
    int listed = 0;
    for (int32_t each = 0; each < self->token_count; each++) {
        mass += expf(logits[each] - largest);
        int place = listed;
        for (; place > 0 && top[place - 1].value < logits[each]; place--)
            if (place < top_count) top[place] = top[place - 1];
        if (place < top_count) top[place] = (felsic_token_value){each, logits[each]};
        listed += listed < top_count;
    }
    double total = largest + log(mass);
    for (int i = 0; i < listed; i++) top[i].value = (float)(top[i].value - total);
    return (float)(logits[id] - total);
}
