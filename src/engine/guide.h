/* Holds a model's choice of tokens to what an answer's grammar allows. */
#ifndef FELSIC_ENGINE_GUIDE_H
#define FELSIC_ENGINE_GUIDE_H

#include "checkpoint/checkpoint.h"
#include "text/grammar/reader.h"
#include "text/grammar/token_trie.h"
#include "text/tokenizer.h"

/* The first three members are given. The rest stay zero until a grammar needs them. */
typedef struct {
    const model_description *model;
    const felsic_tokenizer *tokenizer;
    const dialect *speech;
    token_trie trie;
    float *masked; /* [vocab] */
} guide;

bool guide_prepare(guide *self, felsic_error *error);
void guide_free(guide *self);

bool guide_is_end_token(const guide *self, int32_t id);
/* Whether a token's bytes are part of an answer: a special token's are only if it is a marker. */
bool guide_spells(const guide *self, token_piece piece);

/* `may_end` is false to keep end tokens out even where the grammar is satisfied. */
bool guide_allows(const guide *self, answer_reader *answer, int32_t id, bool may_end);
/* `scores`, but minus infinity for each token that may not come next. Lasts until the next call. */
const float *guide_mask(const guide *self, answer_reader *answer, const float *scores,
                        bool may_end);

/* The token of a marker that must come next, or -1. A model should not be left to spell it out. */
int32_t guide_forced_marker(const guide *self, answer_reader *answer);

/* Keeps as many of the `guessed` drafts as the grammar allows, or replaces them by up to `most`
 * tokens of the text that it forces, if that goes further. Returns their count. */
int guide_draft(const guide *self, answer_reader *answer, int32_t *drafts, int guessed, int most);

#endif
