/* What a folder's JSON files say about a model, as plain data. Nothing above this layer knows a
 * family's name. */
#ifndef FELSIC_CHECKPOINT_DESCRIPTION_H
#define FELSIC_CHECKPOINT_DESCRIPTION_H

#include "base/json.h"
#include "image/tiling.h"
#include "ops/ops.h"

enum { MAX_LAYERS = 1024, MAX_FEATURE_LAYERS = 16, MAX_STREAMS = 16, MAX_END_TOKENS = 32 };

typedef struct family family;

typedef struct {
    attention_layer attention;
    bool sparse; /* it has experts, and the shared MLP if any, in place of the dense one */
} layer_description;

/* Pre-norm transformer blocks: the decoder's, or the tower's. */
typedef struct {
    const family *family;
    attention_shape attention; /* its format is set with the precision */
    int layer_count;
    layer_description layers[MAX_LAYERS];
    int width;
    int mlp_width;         /* of the dense layers; 0 if there are none */
    experts_shape experts; /* of the sparse ones; zeroed if there are none */
    activation activation;
    bool gated, qkv_bias, output_bias, mlp_bias;
    bool layer_norm;   /* rather than RMSNorm */
    bool head_norms;   /* of each query and key */
    bool result_norms; /* of what each half of a block adds */
    float norm_epsilon;
    float residual_multiplier;
} stack_description;

typedef struct {
    const family *family;
    stack_description tower; /* its layers end at the last one whose output is used */
    int saved_layers;
    bool pooling_head;      /* saved, and never used */
    int patch_size, frames; /* a still image stands for each of a patch's frames */
    int side;               /* of the table of positions; a tile has side * side patches */
    bool class_token, first_norm;
    float levels[3][256]; /* a channel's byte, rescaled and normalised */
    tiling_config tiling;
    bool processor_assumed; /* it had no settings, so those that suit the tower were taken */
    int32_t image_token;

    /* A prompt row's features are, for each of these hidden states (0 is the embedding), those of a
     * square of merge * merge patches. */
    int feature_layers[MAX_FEATURE_LAYERS], feature_layer_count;
    int merge, feature_width;
    bool final_norm;

    /* These hidden states also have a projector each, whose rows are added to the image's after the
     * decoder's first layer, its second, and so on. */
    int stream_layers[MAX_STREAMS], stream_count;

    int projector_width; /* of its hidden layer; 0 for none */
    bool projector_bias;
    activation projector_activation;
} vision_description;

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
