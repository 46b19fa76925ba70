/* What adapter_config.json says, read as PEFT reads it. */
#ifndef FELSIC_CHECKPOINT_ADAPTER_CONFIG_H
#define FELSIC_CHECKPOINT_ADAPTER_CONFIG_H

#include "checkpoint/settings.h"

enum { MAX_RANK = 512 };

/* Refuses all but plain, rank-stabilised and activated LoRA. Needs settings_close. */
settings adapter_settings(const json_object *given, felsic_error *error);

/* A module's result gains scale * B A x, where A has `rank` rows. */
typedef struct {
    int rank;
    float scale;
} lora_shape;

lora_shape read_lora_shape(const settings *config, const char *module);

#endif
