/* Knows a mechanism by the key that asks for it, so it serves for families never seen. */
#include <string.h>

#include "base/numbers.h"
#include "inspect/subject.h"

static const struct {
    const char *key, *mechanism;
} MECHANISMS[] = {
    {"kv_lora_rank", "multi-head latent attention"},
    {"n_group", "routing among groups of experts"},
    {"num_nextn_predict_layers", "multi-token prediction layers"},
    {"parallel_attn", "attention and MLP side by side"},
    {"use_parallel_residual", "attention and MLP side by side"},
    {"new_decoder_architecture", "queries, keys and values interleaved by group"},
    {"alibi", "ALiBi position biases"},
    {"type_vocab_size", "a bidirectional encoder with token types"},
    {"is_encoder_decoder", "an encoder, and cross-attention to it"},
    {"relative_attention_num_buckets", "relative position biases"},
    {"fullatt_block_indexes", "windowed attention in the vision tower"},
    {"timm_model_ids", "vision backbones from timm, which the counts leave out"},
    {"audio_config", "an audio encoder, which the counts leave out"},
    {"norm_stats", "decoding of action tokens"},
    {"action_config", "an action head, which the counts leave out"},
    {"expert_cfg", "an action expert, which the counts leave out"},
    {"diffusion_cfg", "flow matching of trajectories"},
    {"vlm_name_or_path", "a backbone described in another repository; inspect that one"},
};

static json_object *asked_for(const subject *self, const char *key) {
    const json_object *parts[] = {self->config, self->text.given, self->tower.given};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        json_object *value = json_member(parts[i], key);
        if (json_object_is_type(value, json_type_object) || json_list_length(value) ||
            json_object_get_boolean(value))
            return value;
    }
    return NULL;
}

void name_what_is_missing(subject *self) {
    if (self->loaded) return;
    for (size_t i = 0; i < COUNT_OF(MECHANISMS); i++) {
        json_object *value = asked_for(self, MECHANISMS[i].key);
        bool one_group =
            strcmp(MECHANISMS[i].key, "n_group") == 0 && json_object_get_int(value) == 1;
        if (!value || one_group) continue;
        bool is_name = json_object_is_type(value, json_type_string);
        report_error(&self->out, "felsic lacks %s (%s%s%s)", MECHANISMS[i].mechanism,
                     MECHANISMS[i].key, is_name ? " is " : "",
                     is_name ? json_object_get_string(value) : "");
    }
    if (count_layers(&self->outline, LAYER_RECURRENT) && !report_mentions(&self->out, "mamba") &&
        !setting_declared(&self->text, "mamba_n_heads"))
        report_error(&self->out, "felsic lacks this family's recurrent layers (layer_types)");
}
