/* One row for each `model_type`: its class's defaults and its tensors' names. */
#ifndef FELSIC_CHECKPOINT_FAMILY_H
#define FELSIC_CHECKPOINT_FAMILY_H

#include "checkpoint/description.h"

typedef enum { FAMILY_DECODER, FAMILY_TOWER, FAMILY_VISION_LANGUAGE } family_role;

/* Under a layer's prefix, without ".weight". With `up` alone, its first half is the gate. */
typedef struct {
    const char *attention_norm, *output, *mlp_norm, *gate, *up, *down;
} block_names;

enum { MAX_SPELLINGS = 6 };

struct family {
    const char *model_type;
    family_role role;
    tiling_scheme tiling; /* of a vision-language model */
    const char *defaults; /* JSON: values for keys that config.json leaves out */
    const char *fixed;    /* JSON: values that this class does not let config.json change */
    const char *prefixes[MAX_SPELLINGS]; /* of its tensors, as different versions have saved them */

    /* Decoders and towers */
    const char *mlp_width_key;
    block_names block;
    /* Towers: the share of the last layers that is known to bear 8 bits. Towards its middle SigLIP
     * makes a few patches into very large vectors, and noise before that changes which ones. */
    double coarse_share;

    /* Vision-language models */
    const char *processor_defaults; /* JSON */
    const char *projector[2];
};

const family *family_find(const char *model_type, family_role role);

#endif
