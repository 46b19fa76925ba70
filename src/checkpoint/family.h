/* One row for each `model_type`: its class's fields and defaults, and its tensors' names. */
#ifndef FELSIC_CHECKPOINT_FAMILY_H
#define FELSIC_CHECKPOINT_FAMILY_H

#include "checkpoint/description.h"
#include "checkpoint/settings.h"
#include "checkpoint/tensor_names.h"

typedef enum { FAMILY_DECODER, FAMILY_TOWER, FAMILY_VISION_LANGUAGE } family_role;

struct family {
    const char *model_type;
    family_role role;
    tiling_scheme tiling;  /* of a vision-language model, or of a tower that takes no other */
    const char *defaults;  /* JSON: the class's fields, with values for those left out */
    const char *fixed;     /* JSON: values that this class does not let config.json change */
    const char *spellings; /* JSON: the keys under which config.json may give a field */
    const tensor_names *names;

    /* Decoders and towers */
    bool layer_norm, ungated, unbiased_patches;
    bool scaled_embeddings;   /* by the root of the width */
    bool alternating_windows; /* in even layers below max_window_layers, not in all from it on */
    bool rereads;             /* see model_description */

    /* Vision-language models */
    const char *processor_defaults; /* JSON */
};

const family *family_find(const char *model_type, family_role role);

/* Reads `given` as the family's class does. A field that only other classes have is switched off,
 * and refused if it asks for something. Needs settings_close. */
settings family_settings(const family *row, const json_object *given, const char *where,
                         felsic_error *error);

#endif
