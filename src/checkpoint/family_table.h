/* What the tables of families are written with. */
#ifndef FELSIC_CHECKPOINT_FAMILY_TABLE_H
#define FELSIC_CHECKPOINT_FAMILY_TABLE_H

#include "checkpoint/family.h"

// clang-format off
#define JSON(...) #__VA_ARGS__
#define OBJECT(members) "{" members "}"
#define PLAIN_HEADS_WITH_BIASES JSON( \
    "attention_bias": true, "mlp_bias": true, "head_dim": null, "num_key_value_heads": null)
// clang-format on

/* Towers and vision-language models. A row without a `model_type` ends it. */
extern const family VISION_FAMILIES[];

#endif
