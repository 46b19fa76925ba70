/* The tables of a BPE model, and how they are loaded. */
#ifndef FELSIC_TEXT_BPE_H
#define FELSIC_TEXT_BPE_H

#include "base/numbers.h"
#include "text/characters.h"
#include "text/vocabulary.h"

enum { NO_RANK = 0 };

typedef struct {
    int32_t left, right, result;
    uint32_t rank; /* from 1; NO_RANK in a free slot */
} bpe_merge;

enum { CODE_POINTS = 0x110000, SEAM_BITS = 1 << 20 };

typedef struct {
    int32_t ids[CODE_POINTS]; /* plus one, so that most pages are never touched */
    /* A bit for the hash of each two characters that some merge joins. A whole text may be one
     * word, and is merged a piece at a time, cut where there is no such seam. */
    uint8_t seams[SEAM_BITS / 8];
} bpe_alphabet;

typedef struct {
    const vocabulary *tokens;
    int32_t byte_ids[256]; /* NO_TOKEN for a byte that the vocabulary lacks */
    int32_t unknown;       /* stands for what cannot be spelled; with NO_TOKEN, that is skipped */
    bool fuse_unknown;
    json_object *whole_words; /* model.vocab, kept when ignore_merges is set */
    bpe_merge *merges;        /* a hash table of pairs */
    size_t slot_mask;
    /* NULL for byte-level BPE. Otherwise words start as characters, and fall back on bytes. */
    bpe_alphabet *alphabet;
} bpe_model;

/* Refuses a model that is not BPE. */
bool bpe_check(const json_object *model, felsic_error *error);
/* `tokens` holds the model's vocab, and must outlive `self`. */
bool bpe_load(bpe_model *self, const json_object *model, const vocabulary *tokens,
              felsic_error *error);
void bpe_free(bpe_model *self);

/* Whether a character that is not a space would be left out. */
bool bpe_skips(const bpe_model *self, const char *bytes, character letter);

static inline int32_t character_id(const bpe_model *self, character letter) {
    return self->alphabet->ids[letter.code] - 1;
}

static inline size_t seam_bit(character left, character right) {
    return mix_bits((uint64_t)left.code << 32 | (uint32_t)right.code) % SEAM_BITS;
}

/* The pair's slot, or the free one where it would go. */
static inline bpe_merge *merge_slot(const bpe_model *self, int32_t left, int32_t right) {
    for (size_t slot = mix_bits((uint64_t)left << 32 | (uint32_t)right);; slot++) {
        bpe_merge *merge = &self->merges[slot & self->slot_mask];
        if (merge->rank == NO_RANK || (merge->left == left && merge->right == right)) return merge;
    }
}

static inline bool has_bytes(const bpe_model *self, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (self->byte_ids[(unsigned char)bytes[i]] == NO_TOKEN) return false;
    return true;
}

#endif
