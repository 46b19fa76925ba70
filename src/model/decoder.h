/* The one forward pass, over a ragged batch: prefill, decode and any mix of them. */
#ifndef FELSIC_MODEL_DECODER_H
#define FELSIC_MODEL_DECODER_H

#include "model/adaptation.h"
#include "model/block.h"

typedef struct {
    const checkpoint *model;
    stack_state stack;
    adaptation adaptation;
    tensor outputs; /* [rows, width]: the residual of the rows that need logits */
    tensor logits;  /* [a few rows, vocab] */
    tensor streams; /* [rows, stream_count * width]: what is added to images' rows on the way */
    /* One for each row */
    bool *is_image;
    int32_t *row_numbers;
    int *stream_sources, *stream_targets;
} decoder;

/* Takes batches of up to the model's batch_rows. Needs decoder_free even after a failure. */
bool decoder_allocate(decoder *self, const checkpoint *model, device *on, felsic_error *error);
void decoder_free(decoder *self);

/* These two set the input of the batch's rows from `first` on. */
void decoder_input_tokens(const decoder *self, int first, const int32_t *ids, int count);
void decoder_input_image(const decoder *self, int first, tensor image_rows);

/* Extends each span's cache, which has room, and writes the output rows' logits, [outputs, vocab].
 */
void decoder_forward(const decoder *self, ragged_batch batch, float *logits);

#endif
