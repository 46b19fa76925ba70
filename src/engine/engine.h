/* The scheduler: gathers the running sequences' next rows into one forward pass. */
#ifndef FELSIC_ENGINE_ENGINE_H
#define FELSIC_ENGINE_ENGINE_H

#include "engine/sequence.h"

typedef struct felsic_engine {
    sequence_commons commons;
    device *device;
    decoder decoder;
    vision_encoder vision;

    felsic_sequence *sequences; /* a list, oldest first */
    bool tile_was_last;
    double paced_rate; /* rows a second that the next pass is expected to reach; 0 if unknown */

    span *spans;               /* the batch being run */
    felsic_sequence **members; /* whose each span is */
    region logits;             /* [batch_rows, vocab], touched only as far as it is used */
} felsic_engine;

felsic_engine *engine_create(const checkpoint *model, const felsic_tokenizer *tokenizer,
                             const dialect *speech, felsic_error *error);
void engine_free(felsic_engine *self);
bool engine_step(felsic_engine *self);

felsic_sequence *engine_add_sequence(felsic_engine *self, felsic_error *error);
void engine_remove_sequence(felsic_sequence *sequence);

#endif
