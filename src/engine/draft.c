#include "engine/draft.h"

#include "base/numbers.h"

/* A further row costs a twentieth of a step or less while the pass is limited by memory. */
#define LEAST_CHANCE 0.1F
#define LEARNING_RATE 0.06F

void drafter_reset(drafter *self) {
    *self = (drafter){.hit_rates = {0, 0.15F, 0.35F, 0.5F, 0.6F, 0.7F, 0.75F, 0.8F, 0.85F}};
}

/* The latest of the longest earlier matches of the text's end. */
static void find_match(drafter *self, const int32_t *tokens, int length) {
    self->match = 0;
    for (int source = length - 1; source > 0 && self->match < LONGEST_MATCH; source--) {
        int match = 0, most = min_int(source, LONGEST_MATCH);
        while (match < most && tokens[source - 1 - match] == tokens[length - 1 - match]) match++;
        if (match <= self->match) continue;
        self->match = match;
        self->source = source;
    }
}

int drafter_guess(drafter *self, int32_t *tokens, int length, int most) {
    self->match = 0;
    if (most > 0) find_match(self, tokens, length);
    float chance = 1;
    int count = 0;
    for (; count < most; count++) {
        chance *= self->hit_rates[min_int(self->match + count, LONGEST_MATCH)];
        if (chance < LEAST_CHANCE) break;
        tokens[length + count] = tokens[self->source + count];
    }
    return count;
}

void drafter_observe(drafter *self, const int32_t *tokens, int length) {
    if (self->match == 0) return;
    int hit = tokens[self->source++] == tokens[length - 1];
    float *rate = &self->hit_rates[self->match];
    *rate += LEARNING_RATE * ((float)hit - *rate);
    self->match = hit ? min_int(self->match + 1, LONGEST_MATCH) : 0;
}
