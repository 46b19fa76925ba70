#include "checkpoint/description.h"

#include <math.h>
#include <string.h>

#include "checkpoint/family.h"
#include "checkpoint/processor.h"

/* Generous bounds, within which no product of sizes overflows. */
enum {
    MAX_HEADS = 1024,
    MAX_WIDTH = 1 << 18,
    MAX_VOCABULARY = 1 << 22,
    MAX_CONTEXT = 1 << 24,
    MAX_TILE_SIZE = 4096,
    MAX_PATCH_SIZE = 256,
    MAX_TILE_SIDE = 128,
};

#define LARGE 1e30
#define SMALL 1e-30

static activation read_activation(const settings *config, const char *key) {
    static const struct {
        const char *name;
        activation kind;
    } known[] = {
        {"silu", ACTIVATION_SILU},
        {"swish", ACTIVATION_SILU},
        {"gelu", ACTIVATION_GELU},
        {"gelu_new", ACTIVATION_GELU_TANH},
        {"gelu_pytorch_tanh", ACTIVATION_GELU_TANH},
    };
    const char *name = setting_string(config, key);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i].name) == 0) return known[i].kind;
    setting_unsupported(config, key, "only silu, gelu and gelu_pytorch_tanh are supported");
    return ACTIVATION_NONE;
}

static void read_stack(const settings *config, const family *row, stack_description *stack) {
    attention_shape *attention = &stack->attention;
    stack->family = row;
    stack->width = setting_int(config, "hidden_size", 1, MAX_WIDTH);
    stack->mlp_width = setting_int(config, row->mlp_width_key, 1, MAX_WIDTH);
    stack->activation = read_activation(config, "hidden_act");
    stack->attention_bias = setting_bool(config, "attention_bias");
    stack->mlp_bias = setting_bool(config, "mlp_bias");
    stack->residual_multiplier = 1;

    stack->layer_count = setting_int(config, "num_hidden_layers", 1, MAX_LAYERS);
    attention->heads = setting_int(config, "num_attention_heads", 1, MAX_HEADS);
    attention->kv_heads =
        setting_int_or(config, "num_key_value_heads", 1, MAX_HEADS, attention->heads);
    attention->head_size =
        setting_int_or(config, "head_dim", 1, MAX_HEAD_SIZE, stack->width / attention->heads);
    if (attention->heads % attention->kv_heads != 0)
        setting_invalid(config, "num_key_value_heads", "it must divide num_attention_heads (%d)",
                        attention->heads);
    if (attention->head_size < 1 || attention->head_size > MAX_HEAD_SIZE)
        setting_unsupported(config, "num_attention_heads", "a head's size must be 1 to %d, not %d",
                            MAX_HEAD_SIZE, attention->head_size);
    attention->cached_layers[REACH_FULL] = 1;
    for (int i = 0; i < stack->layer_count; i++)
        stack->layers[i].attention.scale = (float)(1 / sqrt(attention->head_size));
}

static float read_rope_theta(const settings *config) {
    const char *kind = setting_string(config, "position_embedding_type");
    if (strcmp(kind, "rope") != 0) {
        if (*kind && strcmp(kind, "nope") != 0)
            setting_unsupported(config, "position_embedding_type",
                                "only rope and nope are supported");
        return 0;
    }
    json_object *scaling = setting(config, "rope_scaling");
    bool scaled = json_object_is_type(scaling, json_type_object)
                      ? json_object_object_length(scaling) > 0
                      : scaling != NULL;
    const char *key = scaled ? "rope_scaling" : "rope_parameters";
    settings rope = {.given = setting(config, key), .where = config->where, .error = config->error};
    const char *type = setting_string(&rope, setting(&rope, "rope_type") ? "rope_type" : "type");
    if ((*type && strcmp(type, "default") != 0) ||
        (rope.given && !json_object_is_type(rope.given, json_type_object)))
        setting_unsupported(config, key, "only plain RoPE is supported");
    const settings *partial = setting(&rope, "partial_rotary_factor") ? &rope : config;
    if (setting_number_or(partial, "partial_rotary_factor", 0, 1, 1) != 1)
        setting_unsupported(partial, "partial_rotary_factor", "only 1 is supported");
    return (float)setting_number(setting(&rope, "rope_theta") ? &rope : config, "rope_theta", SMALL,
                                 LARGE);
}

static void check_dense_attention(const settings *config, int layers) {
    if (setting_int(config, "num_local_experts", 0, INT32_MAX) != 0)
        setting_unsupported(config, "num_local_experts", "experts are not supported");
    json_object *types = setting(config, "layer_types");
    size_t count = one_or_list_length(types);
    for (size_t i = 0; i < count; i++) {
        json_object *type = one_or_list_item(types, i);
        const char *name = type ? json_object_get_string(type) : "";
        if (strcmp(name, "attention") != 0 && strcmp(name, "full_attention") != 0)
            setting_refuse(config, FELSIC_UNSUPPORTED, "layer_types", type,
                           "only attention layers are supported (this is layer %zu)", i);
    }
    if (count != 0 && count != (size_t)layers)
        setting_invalid(config, "num_hidden_layers", "layer_types lists %zu layers", count);
}

static void read_end_tokens(const settings *config, model_description *model) {
    json_object *ids = setting(config, "eos_token_id");
    size_t count = one_or_list_length(ids);
    if (count > MAX_END_TOKENS)
        setting_unsupported(config, "eos_token_id", "at most %d are supported", MAX_END_TOKENS);
    if (count == 0 || count > MAX_END_TOKENS) return;
    model->end_token_count = (int)count;
    for (size_t i = 0; i < count; i++)
        model->end_tokens[i] =
            setting_element(config, "eos_token_id", one_or_list_item(ids, i), -1, INT32_MAX);
}

static void read_decoder(const json_object *given, const family *row, const char *where,
                         model_description *model, felsic_error *error) {
    settings config = settings_open(given, row->defaults, row->fixed, where, error);
    stack_description *stack = &model->decoder;
    attention_shape *attention = &stack->attention;
    read_stack(&config, row, stack);
    check_dense_attention(&config, stack->layer_count);
    stack->gated = true;
    stack->norm_epsilon = (float)setting_number(&config, "rms_norm_eps", 0, LARGE);
    stack->residual_multiplier =
        (float)setting_number(&config, "residual_multiplier", -LARGE, LARGE);
    attention->causal = true;
    attention->cached_layers[REACH_FULL] = stack->layer_count;
    float scale = (float)setting_number_or(&config, "attention_multiplier", -LARGE, LARGE,
                                           stack->layers[0].attention.scale);
    for (int i = 0; i < stack->layer_count; i++)
        stack->layers[i].attention = (attention_layer){REACH_FULL, i, scale};
    float theta = read_rope_theta(&config);
    attention->rope.amplitude = 1;
    attention->rope.pairs = theta != 0 && settings_ok(&config) ? attention->head_size / 2 : 0;
    for (int i = 0; i < attention->rope.pairs; i++)
        attention->rope.frequencies[i] = rope_frequency(theta, i, attention->head_size);
    if (theta != 0 && attention->head_size % 2 != 0)
        setting_invalid(&config, setting(&config, "head_dim") ? "head_dim" : "num_attention_heads",
                        "RoPE needs an even head size, not %d", attention->head_size);

    model->vocab_size = setting_int(&config, "vocab_size", 1, MAX_VOCABULARY);
    model->context = setting_int(&config, "max_position_embeddings", 1, MAX_CONTEXT);
    model->embedding_multiplier =
        (float)setting_number(&config, "embedding_multiplier", -LARGE, LARGE);
    model->logits_scaling = (float)setting_number(&config, "logits_scaling", SMALL, LARGE);
    model->tied_head = setting_bool(&config, "tie_word_embeddings");
    read_end_tokens(&config, model);
    settings_close(&config);
}

static void read_tower(const json_object *given, const family *row, vision_description *vision,
                       felsic_error *error) {
    settings config =
        settings_open(given, row->defaults, row->fixed, "config.json: vision_config.", error);
    stack_description *tower = &vision->tower;
    read_stack(&config, row, tower);
    tower->layer_norm = true;
    tower->norm_epsilon = (float)setting_number(&config, "layer_norm_eps", 0, LARGE);
    if (tower->width % tower->attention.heads != 0)
        setting_invalid(&config, "num_attention_heads", "it must divide hidden_size (%d)",
                        tower->width);
    setting_int(&config, "num_channels", 3, 3);
    vision->tiling.tile_size = setting_int(&config, "image_size", 1, MAX_TILE_SIZE);
    vision->patch_size = setting_int(&config, "patch_size", 1, MAX_PATCH_SIZE);
    vision->side = vision->tiling.tile_size / vision->patch_size;
    if (vision->side < 1 || vision->side > MAX_TILE_SIDE)
        setting_unsupported(&config, "patch_size", "a tile must be 1 to %d patches wide",
                            MAX_TILE_SIDE);
    settings_close(&config);
}

static void read_features(const settings *config, vision_description *vision) {
    static const char key[] = "vision_feature_layer";
    if (strcmp(setting_string(config, "vision_feature_select_strategy"), "full") != 0)
        setting_unsupported(config, "vision_feature_select_strategy",
                            "only \"full\" is supported: this tower has no class token to drop");
    json_object *list = setting(config, key);
    size_t count = one_or_list_length(list);
    if (count < 1 || count > MAX_FEATURE_LAYERS) {
        setting_unsupported(config, key, "it must name 1 to %d layers", MAX_FEATURE_LAYERS);
        return;
    }
    int states = vision->tower.layer_count + 1, deepest = 0;
    for (size_t i = 0; i < count; i++) {
        int state = setting_element(config, key, one_or_list_item(list, i), -states, states - 1);
        vision->feature_layers[i] = state < 0 ? state + states : state;
        deepest = max_int(deepest, vision->feature_layers[i]);
    }
    vision->feature_layer_count = (int)count;
    vision->tower.layer_count = deepest;
    vision->final_norm = setting_bool(config, "post_layernorm");

    vision->merge = setting_int(config, "scale_factor", 1, MAX_TILE_SIDE);
    vision->tiling.tile_side = vision->side / vision->merge;
    int64_t width = (int64_t)count * vision->merge * vision->merge * vision->tower.width;
    if (vision->side % vision->merge != 0 || width > MAX_WIDTH)
        setting_invalid(config, "scale_factor",
                        "it must divide a tile's %d patches, into rows of at most %d features",
                        vision->side, MAX_WIDTH);
    vision->feature_width = (int)width;
}

/* The family of text_config or vision_config. */
static const family *find_part(const settings *config, const char *part, const char *default_key,
                               family_role role) {
    const char *type = json_string_member(setting(config, part), "model_type");
    if (!type || json_member(config->fixed, default_key))
        type = setting_string(config, default_key);
    const family *row = family_find(type, role);
    if (!row && settings_ok(config))
        error_set(config->error, FELSIC_UNSUPPORTED,
                  "config.json: %s.model_type is \"%s\", which is not supported", part, type);
    return row;
}

static void read_vision_language(const char *folder, const settings *config, const family *row,
                                 model_description *model) {
    const family *decoder = find_part(config, "text_config", "text_model_type", FAMILY_DECODER);
    const family *tower = find_part(config, "vision_config", "vision_model_type", FAMILY_TOWER);
    if (!decoder || !tower) return;
    vision_description *vision = &model->vision;
    model->has_vision = true;
    vision->family = row;
    read_decoder(setting(config, "text_config"), decoder, "config.json: text_config.", model,
                 config->error);
    read_tower(setting(config, "vision_config"), tower, vision, config->error);
    read_features(config, vision);
    read_end_tokens(config, model);
    model->tied_head |= setting_bool(config, "tie_word_embeddings");
    model->defaults.keep_special_tokens = setting_bool(config, "keep_special_tokens");

    const char *key = setting(config, "image_token_index") ? "image_token_index" : "image_token_id";
    vision->image_token = setting_int(config, key, 0, model->vocab_size - 1);
    vision->projector_bias = setting_bool(config, "multimodal_projector_bias");
    vision->two_layer_projector = row->projector[1] != NULL;
    if (vision->two_layer_projector)
        vision->projector_activation = read_activation(config, "projector_hidden_act");
    if (settings_ok(config)) processor_read(folder, config, vision);
}

static bool read_config(const char *folder, const json_object *root, model_description *model,
                        felsic_error *error) {
    settings plain = {.given = root, .where = "config.json: ", .error = error};
    if (setting(&plain, "quantization_config"))
        setting_unsupported(&plain, "quantization_config",
                            "only unquantised weights are supported");
    const char *type = setting_string(&plain, "model_type");
    const family *row = family_find(type, FAMILY_DECODER);
    if (row) {
        read_decoder(root, row, plain.where, model, error);
    } else if ((row = family_find(type, FAMILY_VISION_LANGUAGE))) {
        settings config = settings_open(root, row->defaults, row->fixed, plain.where, error);
        read_vision_language(folder, &config, row, model);
        settings_close(&config);
    } else {
        setting_unsupported(&plain, "model_type", "that family is not supported");
        return false;
    }
    model->model_type = row->model_type;
    return settings_ok(&plain);
}

static bool read_generation_config(const char *folder, model_description *model,
                                   felsic_error *error) {
    json_object *root;
    if (!json_read_optional_file(folder, "generation_config.json", &root, error)) return false;
    settings config = {.given = root, .where = "generation_config.json: ", .error = error};
    read_end_tokens(&config, model);
    model->defaults.max_tokens = -1;
    felsic_sampling *sampling = &model->defaults.sampling;
    sampling->top_p = 1;
    sampling->repetition_penalty =
        (float)setting_number_or(&config, "repetition_penalty", SMALL, LARGE, 1);
    if (setting_bool(&config, "do_sample")) {
        sampling->temperature = (float)setting_number_or(&config, "temperature", 0, LARGE, 1);
        sampling->top_k = setting_int_or(&config, "top_k", 0, INT32_MAX, 50);
        sampling->top_p = (float)setting_number_or(&config, "top_p", 0, 1, 1);
        sampling->min_p = (float)setting_number_or(&config, "min_p", 0, 1, 0);
    }
    json_object_put(root);
    return settings_ok(&config);
}

bool description_read(const char *folder, model_description *description, felsic_error *error) {
    *description = (model_description){0};
    error->status = FELSIC_OK;
    json_object *root = json_read_file(folder, "config.json", error);
    bool read = root && read_config(folder, root, description, error) &&
                read_generation_config(folder, description, error);
    json_object_put(root);
    return read;
}
