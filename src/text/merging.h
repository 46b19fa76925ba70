/* Byte-pair encoding of one word: the adjacent pair of lowest rank merges first, leftmost first. */
#ifndef FELSIC_TEXT_MERGING_H
#define FELSIC_TEXT_MERGING_H

#include "text/bpe.h"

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
