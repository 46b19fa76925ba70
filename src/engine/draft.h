/* Guessing the next tokens from where the text last went the same way. A guess costs one more row
 * in a pass that reads the weights anyway, and is kept only if the sampler then chooses it. */
#ifndef FELSIC_ENGINE_DRAFT_H
#define FELSIC_ENGINE_DRAFT_H

#include <stdint.h>

enum { LONGEST_MATCH = 8 };

typedef struct {
    float hit_rates[LONGEST_MATCH + 1]; /* of guesses that follow a match of each length */
    int match;                          /* tokens in the current match; 0 for none */
    int source;                         /* the position that followed it */
} drafter;

void drafter_reset(drafter *self);

/* Writes up to `most` guesses after the `length` tokens, and returns how many are worth a row. */
int drafter_guess(drafter *self, int32_t *tokens, int length, int most);

/* Scores the match against the token just appended, whether or not it was drafted. That is how
 * drafting backs off in free text and resumes when the answer quotes. */
void drafter_observe(drafter *self, const int32_t *tokens, int length);

#endif
