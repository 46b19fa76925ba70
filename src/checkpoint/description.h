/* What a folder's JSON files say about a model, as plain data. Nothing above this layer knows a
 * family's name. */
#ifndef FELSIC_CHECKPOINT_DESCRIPTION_H
#define FELSIC_CHECKPOINT_DESCRIPTION_H

#include "base/json.h"
#include "checkpoint/vision_description.h"

enum { MAX_END_TOKENS = 32 };

typedef struct {
    const char *model_type;
    stack_description decoder;
    int vocab_size, context;
    float embedding_multiplier, logits_scaling;
    float logits_cap; /* 0 for none */
    bool tied_head, learned_positions;
    /* An answer that grows past RoPE's threshold is read again from the start, with its prompt. */
    bool rereads;
    bool has_vision;
    vision_description vision;

    int32_t end_tokens[MAX_END_TOKENS];
    int end_token_count;
    felsic_request defaults;
} model_description;

/* Reads config.json, generation_config.json and the image processor's settings. */
bool description_read(const char *folder, model_description *description, felsic_error *error);
/* Likewise for a config that is parsed already. `folder` may be NULL, or lack the processor. */
bool description_read_parts(const json_object *config, const char *folder,
                            model_description *description, felsic_error *error);

#endif
