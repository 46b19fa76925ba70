/* Byte-pair encoding of one word: the adjacent pair of lowest rank merges first, leftmost first. */
#ifndef FELSIC_TEXT_BPE_H
#define FELSIC_TEXT_BPE_H

#include "text/characters.h"
#include "text/vocabulary.h"

typedef struct {
    const vocabulary *tokens;
    int32_t byte_ids[256]; /* NO_TOKEN for a byte that the vocabulary lacks */
    int32_t unknown;       /* stands for what cannot be spelled; with NO_TOKEN, that is skipped */
    bool fuse_unknown;
    json_object *whole_words; /* model.vocab, kept when ignore_merges is set */
    struct bpe_merge *merges; /* a hash table of pairs */
    size_t slot_mask;
    /* NULL for byte-level BPE. Otherwise words start as characters, and fall back on bytes. */
    struct bpe_alphabet *alphabet;
} bpe_model;

/* Refuses a model that is not BPE. */
bool bpe_check(const json_object *model, felsic_error *error);
/* `tokens` holds the model's vocab, and must outlive `self`. */
bool bpe_load(bpe_model *self, const json_object *model, const vocabulary *tokens,
              felsic_error *error);
void bpe_free(bpe_model *self);

/* Whether a character that is not a space would be left out. */
bool bpe_skips(const bpe_model *self, const char *bytes, character letter);

/* One thread's working state. Zero all but the first three fields. */
typedef struct {
    const bpe_model *model;
    buffer *ids;
    bool guarded; /* no merge makes a control token */
    buffer letters, symbols, queue, spelling;
} bpe_encoder;

/* Appends the word's ids, in linear time unless merges reach far, and O(n log n) at worst. */
bool bpe_encode(bpe_encoder *self, text_span word, felsic_error *error);
void bpe_encoder_free(bpe_encoder *self);

#endif
