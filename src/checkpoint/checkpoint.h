/* A model's description and its weights, ready for the operations. It never changes once loaded. */
#ifndef FELSIC_CHECKPOINT_CHECKPOINT_H
#define FELSIC_CHECKPOINT_CHECKPOINT_H

#include "base/arena.h"
#include "checkpoint/description.h"
#include "checkpoint/packing.h"
#include "checkpoint/vision_weights.h"

typedef struct {
    stored_matrix embeddings; /* [vocab, width], read from the checkpoint's own file */
    stored_matrix positions;  /* [context, width], with learned_positions */
    block_weights *blocks;
    norm_weights norm;   /* divided by logits_cap, if there is one */
    linear_weights head; /* [vocab, width] */
} decoder_weights;

/* Parameters as transformers counts them: tied ones once, and those that nothing uses too. */
typedef struct {
    uint64_t decoder_parameters, vision_parameters;
    uint64_t idle_parameters, idle_bytes; /* of the experts that a token does not choose */
} tensor_census;

typedef struct {
    model_description description;
    decoder_weights decoder;
    vision_weights vision;
    kernel_table kernels;
    felsic_options options;             /* with the defaults filled in */
    size_t weight_bytes, decoder_bytes; /* packed: in all, and what one token reads */
    tensor_census census;

    tensor_files files;
    packing_plan plan; /* by which the weights were packed */
    arena small_weights;
    region packed;
} checkpoint;

/* Reads the JSON files and checks the options. `self` needs checkpoint_close even after a failure.
 */
bool checkpoint_describe(checkpoint *self, const char *folder, const felsic_options *options,
                         felsic_error *error);
/* Checks every tensor, then maps the packed weights from the cache or packs them. */
bool checkpoint_load_weights(checkpoint *self, const char *folder, felsic_error *error);
/* For a checkpoint that has only a description: takes the census, and sizes the weights and the KV
 * cache at that precision. It checks the tensors too, unless `files` is NULL. */
bool checkpoint_measure(checkpoint *self, felsic_precision precision, const tensor_files *files,
                        felsic_error *error);
void checkpoint_close(checkpoint *self);

#endif
