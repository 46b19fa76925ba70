/* Reads any config by its keys alone. It counts matrices, and leaves out norms and biases. */
#include <ctype.h>
#include <string.h>

#include "base/numbers.h"
#include "checkpoint/family.h"
#include "inspect/subject.h"

enum { MAX_COUNT = 1 << 24 };

// clang-format off
#define JSON(...) #__VA_ARGS__
static const char SPELLINGS[] = JSON({
    "hidden_size": ["embed_dim", "n_embd", "n_embed", "d_model", "dim", "hidden_size"],
    "num_hidden_layers": ["n_layer", "n_layers", "num_layers", "encoder_layers", "depth",
                          "num_hidden_layers"],
    "num_decoder_layers": ["decoder_layers", "num_decoder_layers"],
    "num_attention_heads": ["n_head", "n_heads", "num_heads", "decoder_attention_heads",
                            "num_attention_heads"],
    "num_key_value_heads": ["n_head_kv", "num_kv_heads", "num_key_value_heads"],
    "head_dim": ["d_kv", "kv_channels", "head_dim"],
    "intermediate_size": ["n_inner", "d_ff", "ffn_hidden_size", "ffn_dim", "decoder_ffn_dim",
                          "hidden_dim", "intermediate_size"],
    "hidden_act": ["hidden_activation", "activation_function", "activation", "dense_act_fn",
                   "feed_forward_proj", "hidden_act"],
    "max_position_embeddings": ["max_position_embeddings", "n_positions", "max_seq_len"],
    "num_experts": ["n_routed_experts", "num_local_experts", "num_experts"],
    "moe_intermediate_size": ["moe_intermediate_size", "intermediate_size"],
    "shared_expert_intermediate_size": ["shared_intermediate_size",
                                        "shared_expert_intermediate_size"],
    "n_shared_experts": ["num_shared_experts", "n_shared_experts"],
    "layer_types": ["layers_block_type", "layer_types"],
    "dtype": ["torch_dtype", "dtype"]});
// clang-format on

int survey_count(const settings *config, const char *key) {
    json_object *value = setting(config, key);
    double count =
        json_object_is_type(value, json_type_boolean) ? 0 : json_object_get_double(value);
    return count >= 1 && count <= MAX_COUNT ? (int)count : 0;
}

static int count_or(const settings *config, const char *key, int absent) {
    int count = survey_count(config, key);
    return count ? count : absent;
}

static bool is_set(const settings *config, const char *key) {
    return json_object_get_boolean(setting(config, key));
}

const char *survey_dtype(const subject *self) {
    const char *dtype = json_string_member(self->config, "dtype");
    if (!dtype) dtype = json_string_member(self->config, "torch_dtype");
    return dtype ? dtype : json_object_get_string(setting(&self->text, "dtype"));
}

int count_layers(const model_outline *outline, int kind) {
    int count = 0;
    for (const char *layer = outline->map; *layer; layer++) count += toupper(*layer) == kind;
    return count;
}

static const family *family_of(const json_object *part, family_role role) {
    const char *type = json_string_member(part, "model_type");
    return type ? family_find(type, role) : NULL;
}

static settings open_part(subject *self, const json_object *part, const family *row) {
    settings config = settings_open(part, row ? row->defaults : NULL, NULL, "", &self->ignored);
    settings_extend(&config, &config.spellings, SPELLINGS);
    return config;
}

static stack_outline survey_stack(const settings *config, const family *row) {
    stack_outline stack = {.layers = survey_count(config, "num_hidden_layers"),
                           .width = survey_count(config, "hidden_size"),
                           .heads = survey_count(config, "num_attention_heads")};
    bool one_kv_head = is_set(config, "multi_query") && !is_set(config, "new_decoder_architecture");
    stack.kv_heads = one_kv_head ? 1 : count_or(config, "num_key_value_heads", stack.heads);
    int latent =
        survey_count(config, "qk_nope_head_dim") + survey_count(config, "qk_rope_head_dim");
    stack.head_size =
        latent ? latent : count_or(config, "head_dim", stack.heads ? stack.width / stack.heads : 0);
    stack.mlp_width = count_or(config, "intermediate_size", 4 * stack.width);

    /* No key says so, but gates came in with SiLU and RMSNorm. */
    const char *function = setting_string(config, "hidden_act");
    stack.gated = row ? !row->ungated
                      : strcmp(function, "silu") == 0 || setting(config, "rms_norm_eps") ||
                            is_set(config, "is_gated_act") || strstr(function, "gated");
    return stack;
}

static int kind_by_name(const char *name) {
    if (!name) return LAYER_OTHER;
    if (strstr(name, "mamba") || strstr(name, "linear")) return LAYER_RECURRENT;
    if (strstr(name, "sliding")) return LAYER_WINDOW;
    return strstr(name, "attention") ? LAYER_FULL : LAYER_OTHER;
}

static int layer_kind(const settings *config, const family *row, int window, int layer) {
    json_object *types = setting(config, "layer_types");
    size_t count = json_list_length(types);
    if (count)
        return kind_by_name(
            json_object_get_string(json_object_array_get_idx(types, layer % count)));
    if (setting(config, "kv_lora_rank")) return LAYER_LATENT;
    if (!setting(config, "num_attention_heads")) return LAYER_OTHER;
    if (setting(config, "type_vocab_size") && !is_set(config, "is_decoder")) return LAYER_ENCODER;
    int period =
        count_or(config, "sliding_window_pattern", row && row->alternating_windows ? 2 : 0);
    bool slides =
        period ? (layer + 1) % period != 0 : layer >= survey_count(config, "max_window_layers");
    return window && slides ? LAYER_WINDOW : LAYER_FULL;
}

static bool is_sparse(const settings *config, int layer) {
    json_object *dense = setting(config, "mlp_only_layers");
    for (size_t i = 0; i < json_list_length(dense); i++)
        if (json_object_get_int(json_object_array_get_idx(dense, i)) == layer) return false;
    return layer >= survey_count(config, "first_k_dense_replace") &&
           layer % count_or(config, "moe_layer_freq", 1) == 0 &&
           (layer + 1) % count_or(config, "decoder_sparse_step", 1) == 0;
}

static void survey_layers(const settings *config, const family *row, model_outline *model) {
    bool slides = !setting(config, "use_sliding_window") || is_set(config, "use_sliding_window");
    int window = slides ? survey_count(config, "sliding_window") : 0, encoder = 0;
    if (window >= model->context && model->context) window = 0;
    if (is_set(config, "is_encoder_decoder")) {
        encoder = model->text.layers;
        model->text.layers += count_or(config, "num_decoder_layers", encoder);
    }
    for (int i = 0; i < model->text.layers && i < MAX_LAYERS; i++) {
        int kind = !encoder      ? layer_kind(config, row, window, i)
                   : i < encoder ? LAYER_ENCODER
                                 : LAYER_CROSS;
        model->map[i] = (char)(model->experts.count && is_sparse(config, i) ? tolower(kind) : kind);
    }
    model->window = count_layers(model, LAYER_WINDOW) ? window : 0;
}

static void survey_experts(const settings *config, model_outline *model) {
    experts_shape *experts = &model->experts;
    int shared = survey_count(config, "shared_expert_intermediate_size");
    if (survey_count(config, "num_experts") < 2) {
        if (setting_given(config, "shared_expert_intermediate_size") && shared)
            model->text.mlp_width = shared;
        return;
    }
    experts->count = survey_count(config, "num_experts");
    experts->chosen = min_int(survey_count(config, "num_experts_per_tok"), experts->count);
    experts->width = survey_count(config, "moe_intermediate_size");
    int64_t always = (int64_t)survey_count(config, "n_shared_experts") * experts->width;
    experts->shared_width = always && always <= MAX_COUNT ? (int)always : shared;
}

static double attention_weights(const stack_outline *stack) {
    return 2.0 * stack->width * stack->head_size * (stack->heads + stack->kv_heads);
}

static double mlp_weights(const stack_outline *stack, double hidden) {
    return (stack->gated ? 3.0 : 2.0) * stack->width * hidden;
}

static double latent_weights(const settings *config, const stack_outline *stack) {
    double width = stack->width, heads = stack->heads, queries = heads * stack->head_size;
    double query_rank = survey_count(config, "q_lora_rank");
    double rank = survey_count(config, "kv_lora_rank"), values = survey_count(config, "v_head_dim");
    return (query_rank > 0 ? query_rank * (width + queries) : width * queries) +
           width * (rank + survey_count(config, "qk_rope_head_dim")) +
           heads * (rank * (survey_count(config, "qk_nope_head_dim") + values) + values * width);
}

static double mixer_weights(const settings *config, const stack_outline *stack, int kind) {
    if (kind == LAYER_LATENT) return latent_weights(config, stack);
    if (kind != LAYER_RECURRENT) return attention_weights(stack) * (kind == LAYER_CROSS ? 2 : 1);
    double inner = (double)count_or(config, "mamba_expand", 2) * stack->width;
    double state =
        (double)survey_count(config, "mamba_n_groups") * survey_count(config, "mamba_d_state");
    return stack->width * (3 * inner + 2 * state + survey_count(config, "mamba_n_heads"));
}

/* Each merger is an MLP over a square of patches. */
static double tower_weights(const settings *config, const model_outline *model) {
    const stack_outline *tower = &model->tower;
    double merge = survey_count(config, "spatial_merge_size"),
           merged = merge * merge * tower->width;
    double mergers = 1.0 + (double)json_list_length(setting(config, "deepstack_visual_indexes"));
    return tower->layers * (attention_weights(tower) + mlp_weights(tower, tower->mlp_width)) +
           mergers * merged * (merged + model->text.width);
}

static void estimate_parameters(const settings *config, const settings *tower,
                                model_outline *model) {
    const stack_outline *text = &model->text;
    const experts_shape *experts = &model->experts;
    if (!text->width || !text->layers || text->layers > MAX_LAYERS ||
        count_layers(model, LAYER_OTHER))
        return;
    double table = (double)model->vocab_size * text->width;
    bool headless = count_layers(model, LAYER_ENCODER) == text->layers;
    if (headless) model->table_parameters = (double)model->context * text->width;
    if (headless || !model->tied_head) model->table_parameters += table;
    model->vision_parameters = tower_weights(tower, model);
    model->parameters = model->table_parameters + (headless ? 0 : table) + model->vision_parameters;
    for (const char *layer = model->map; *layer; layer++) {
        model->parameters += mixer_weights(config, text, toupper(*layer));
        double expert = islower(*layer) ? mlp_weights(text, experts->width) : 0;
        model->parameters += islower(*layer) ? experts->count * (expert + text->width) +
                                                   mlp_weights(text, experts->shared_width)
                                             : mlp_weights(text, text->mlp_width);
        model->idle_parameters += (experts->count - experts->chosen) * expert;
    }
}

static json_object *find_text_part(json_object *root) {
    static const char *const KEYS[] = {"text_config", "llm_config", "language_config"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (json_typed_member(root, KEYS[i], json_type_object)) return json_member(root, KEYS[i]);
    return root;
}

void survey_open(subject *self) {
    json_object *text = find_text_part(self->config);
    json_object *tower = json_typed_member(self->config, "vision_config", json_type_object);
    const family *row = family_of(text, FAMILY_DECODER),
                 *tower_row = family_of(tower, FAMILY_TOWER);
    self->text = open_part(self, text, row);
    self->tower = open_part(self, tower, tower_row);
    self->out.failed |= self->ignored.status != FELSIC_OK;

    const settings *config = &self->text;
    model_outline *model = &self->outline;
    model->text = survey_stack(config, row);
    model->tower = survey_stack(&self->tower, tower_row);
    model->vocab_size = survey_count(config, "vocab_size");
    model->context = survey_count(config, "max_position_embeddings");
    /* Before transformers 5, a config left the key out only when it was true. */
    json_object *tied = setting(config, "tie_word_embeddings");
    if (!tied) tied = json_member(self->config, "tie_word_embeddings");
    model->tied_head = tied ? json_object_get_boolean(tied) : !row;
    int rank = survey_count(config, "kv_lora_rank");
    model->cached_values = rank ? rank + survey_count(config, "qk_rope_head_dim")
                                : 2.0 * model->text.kv_heads * model->text.head_size;
    survey_experts(config, model);
    survey_layers(config, row, model);
    estimate_parameters(config, &self->tower, model);
}

void survey_close(subject *self) {
    settings_close(&self->text);
    settings_close(&self->tower);
}
