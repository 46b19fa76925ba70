/* Added tokens: strings that are matched in the text, leftmost and longest, before it is split. */
#ifndef FELSIC_TEXT_ADDED_H
#define FELSIC_TEXT_ADDED_H

#include "text/normalizer.h"
#include "text/vocabulary.h"

typedef struct {
    int32_t roots[256]; /* a node for each first byte, or 0 */
    buffer nodes;
} added_trie;

typedef struct {
    struct added_token *tokens;
    size_t count;
    added_trie by_content;    /* every token */
    added_trie by_normalized; /* those that are matched in normalized text */
} added_tokens;

/* Enters each token of `list` in `tokens`, which has loaded `spellings` with room for them. */
bool added_tokens_load(added_tokens *self, const json_object *list, const json_object *spellings,
                       const text_normalizer *normalizer, vocabulary *tokens, felsic_error *error);
void added_tokens_free(added_tokens *self);

/* NO_TOKEN when no added token has this content. */
int32_t added_tokens_id(const added_tokens *self, const char *content);

/* A walk over a text. Zero all but the first three fields. */
typedef struct {
    const added_tokens *tokens;
    flagged_text text;
    bool normalized; /* which tokens to match */
    size_t searched, taken;
} added_scan;

/* Gives the text up to the next token, which may be empty, and the token, or NO_TOKEN for none.
 * False when nothing is left. */
bool added_scan_next(added_scan *scan, flagged_text *before, int32_t *id);

#endif
