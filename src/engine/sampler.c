#include "engine/sampler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

bool sampler_allocate(sampler *self, int vocab_size, felsic_error *error) {
    self->vocab_size = self->token_count = vocab_size;
    self->biased = allocate(vocab_size, sizeof *self->biased, "the sampler", error);
    self->scores = allocate(vocab_size, sizeof *self->scores, "the sampler", error);
    self->weights = allocate(vocab_size, sizeof *self->weights, "the sampler", error);
    self->candidates = allocate(vocab_size, sizeof *self->candidates, "the sampler", error);
    return self->biased && self->scores && self->weights && self->candidates;
}

void sampler_free(sampler *self) {
    free(self->biased);
    free(self->scores);
    free(self->weights);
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
        self->weights[*id] = sampling->presence_penalty; /* until it has been paid */
    }
    for (const int32_t *id = answer; id < end; id++) {
        scores[*id] -= sampling->frequency_penalty + self->weights[*id];
        self->weights[*id] = 0;
    }
    return scores;
}

/* The first id from `id` on whose score is above `bar`, or `count`. The test of a whole block
 * compiles to vector code. */
static int32_t next_above(const float *scores, int32_t id, int count, float bar) {
    enum { BLOCK = 64 };
    for (; id + BLOCK <= count; id += BLOCK) {
        int above = 0;
        for (int i = 0; i < BLOCK; i++) above += scores[id + i] > bar;
        if (above) break;
    }
    while (id < count && scores[id] <= bar) id++;
    return id;
}

static int32_t first_largest(const float *scores, int count) {
    int32_t best = 0;
    for (int32_t id = 0; id < count; id = next_above(scores, id + 1, count, scores[id])) best = id;
    return best;
}

typedef union {
    float value;
    uint32_t bits;
} float_bits;

/* e^x for x <= 0, to about two units in the last place, and 0 below e^-87. Unlike expf(), it
 * compiles to vector code. */
static float decay(float x) {
    const float rounder = 0x1.8p23F; /* a sum with it has the nearest integer in its low bits */
    float_bits twos = {x * (float)M_LOG2E + rounder};
    float whole = twos.value - rounder, rest = x - whole * 0x1.62e4p-1F - whole * 0x1.7f7d1cp-20F;
    float_bits result = {1};
    for (int term = 7; term > 0; term--)
        result.value = 1 + result.value * (rest * (1 / (float)term));
    result.bits = (result.bits + (twos.bits << 23)) & -(uint32_t)(x > -87);
    return result.value;
}

/* The token `best` weighs 1. */
static const float *weigh(const sampler *self, const float *scores, int32_t best,
                          float temperature) {
    float largest = scores[best], *weights = self->weights;
    for (int32_t id = 0, count = self->token_count; id < count; id++)
        weights[id] = decay((scores[id] - largest) / temperature);
    return weights;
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

static shortlist keep_at_least(shortlist all, float least) {
    shortlist kept = {.items = all.items};
    for (int i = 0; i < all.count; i++) {
        if (all.items[i].weight < least) continue;
        kept.mass += all.items[i].weight;
        kept.items[kept.count++] = all.items[i];
    }
    return kept;
}

/* Weights from 0 to 1 fall into bands by their leading bits, sixteen to an octave. */
enum { BAND_SHIFT = 19, TOP_BAND = 127 << (23 - BAND_SHIFT) };

static uint32_t band_of(candidate item) {
    return (float_bits){item.weight}.bits >> BAND_SHIFT;
}

/* The band in which the heaviest come to `most` or weigh `enough`. */
static uint32_t find_border(shortlist all, int most, double enough) {
    struct {
        int count;
        double mass;
    } bands[TOP_BAND + 1] = {0};
    for (int i = 0; i < all.count; i++) {
        bands[band_of(all.items[i])].count++;
        bands[band_of(all.items[i])].mass += all.items[i].weight;
    }
    uint32_t band = TOP_BAND;
    for (; band > 0 && bands[band].count < most && bands[band].mass < enough; band--) {
        bands[band - 1].count += bands[band].count;
        bands[band - 1].mass += bands[band].mass;
    }
    return band;
}

/* Keeps the heaviest until there are `most` (and any that tie with the last) or they weigh
 * `enough`. Only the band at the border is sorted, since a flat distribution keeps most tokens. */
static shortlist keep_heaviest(shortlist all, int most, double enough) {
    uint32_t border = find_border(all, most, enough);
    all = keep_at_least(all, (float_bits){.bits = border << BAND_SHIFT}.value);
    candidate *heap = all.items;
    double mass = 0;
    int left = 0;
    for (int i = 0; i < all.count; i++) {
        candidate item = all.items[i];
        if (band_of(item) > border) {
            mass += item.weight;
        } else {
            all.items[i] = heap[left];
            heap[left++] = item;
        }
    }
    for (int i = left / 2 - 1; i >= 0; i--) sift_down(heap, left, i);
    while (left > 0) {
        candidate top = heap[0];
        heap[0] = heap[--left];
        sift_down(heap, left, 0);
        heap[left] = top;
        mass += top.weight;
        if (mass >= enough || (all.count - left >= most && heap[0].weight < top.weight)) break;
    }
    return (shortlist){heap + left, all.count - left, mass};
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

    /* The best token survives every step. */
    const float *weights = weigh(self, scores, best, sampling->temperature);
    shortlist list = {.items = self->candidates};
    for (int32_t id = 0, count = self->token_count; id < count; id++) {
        list.items[list.count] = (candidate){weights[id], id};
        list.count += weights[id] > 0;
        list.mass += weights[id];
    }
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

static void list_likeliest(const float *logits, int count, felsic_token_value *top, int top_count) {
    for (int32_t id = 0; top_count > 0 && id < count;) {
        int place = min_int(id, top_count - 1);
        for (; place > 0 && top[place - 1].value < logits[id]; place--) top[place] = top[place - 1];
        top[place] = (felsic_token_value){id, logits[id]};
        if (++id >= top_count) id = next_above(logits, id, count, top[top_count - 1].value);
    }
}

float sampler_logprobs(const sampler *self, const float *logits, int32_t id,
                       felsic_token_value *top, int top_count) {
    int count = self->token_count;
    int32_t best = first_largest(logits, count);
    const float *weights = weigh(self, logits, best, 1);
    double mass = 0;
    for (int32_t each = 0; each < count; each++) mass += weights[each];
    double total = logits[best] + log(mass);
    list_likeliest(logits, count, top, top_count);
    for (int i = 0; i < min_int(top_count, count); i++)
        top[i].value = (float)(top[i].value - total);
    return (float)(logits[id] - total);
}
