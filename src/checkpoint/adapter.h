/* A PEFT LoRA adapter for one checkpoint's decoder. It never changes once loaded. */
#ifndef FELSIC_CHECKPOINT_ADAPTER_H
#define FELSIC_CHECKPOINT_ADAPTER_H

#include "checkpoint/adapter_config.h"
#include "checkpoint/low_rank.h"

typedef struct felsic_adapter {
    const checkpoint *model;
    low_rank *layers; /* by the number of the model's linear layer */
    int layer_count;
    int32_t *invocation; /* of an activated adapter */
    int invocation_length;
    uint64_t digest; /* of its files' content */
} felsic_adapter;

felsic_adapter *adapter_load(const checkpoint *model, const char *folder, felsic_error *error);
void adapter_free(felsic_adapter *self);

/* NULL if it leaves that layer alone. */
static inline const low_rank *adapter_part(const felsic_adapter *self,
                                           const linear_weights *layer) {
    const low_rank *part = &self->layers[layer->number];
    return part->packed.data ? part : NULL;
}

/* The first position of a prompt that it applies to: 0, or if it is activated, the start of its
 * last invocation. Negative if there is none. */
int adapter_start(const felsic_adapter *self, const int32_t *tokens, int length);

#endif
