#include "checkpoint/stack_config.h"

#include <math.h>
#include <string.h>

#include "checkpoint/mamba_config.h"
#include "checkpoint/rope_config.h"

activation read_activation(const settings *config, const char *key) {
    static const struct {
        const char *name;
        activation kind;
    } known[] = {
        {"silu", ACTIVATION_SILU},
        {"swish", ACTIVATION_SILU},
        {"gelu", ACTIVATION_GELU},
        {"gelu_python", ACTIVATION_GELU},
        {"gelu_new", ACTIVATION_GELU_TANH},
        {"gelu_fast", ACTIVATION_GELU_TANH},
        {"gelu_accurate", ACTIVATION_GELU_TANH},
        {"gelu_pytorch_tanh", ACTIVATION_GELU_TANH},
        {"gelu_python_tanh", ACTIVATION_GELU_TANH},
        {"quick_gelu", ACTIVATION_QUICK_GELU},
        {"relu", ACTIVATION_RELU},
        {"relu2", ACTIVATION_RELU_SQUARED},
        {"tanh", ACTIVATION_TANH},
        {"linear", ACTIVATION_NONE},
    };
    const char *name = setting_string(config, key);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(name, known[i].name) == 0) return known[i].kind;
    setting_unsupported(config, key,
                        "only silu, the gelus, relu, relu2, tanh and linear are supported");
    return ACTIVATION_NONE;
}

static void read_heads(const settings *config, int width, attention_shape *attention) {
    attention->heads = setting_int(config, "num_attention_heads", 1, MAX_HEADS);
    attention->kv_heads =
        setting_int_or(config, "num_key_value_heads", 1, MAX_HEADS, attention->heads);
    attention->head_size =
        setting_int_or(config, "head_dim", 1, MAX_HEAD_SIZE, width / attention->heads);
    if (attention->heads % attention->kv_heads != 0)
        setting_invalid(config, "num_key_value_heads", "it must divide num_attention_heads (%d)",
                        attention->heads);
    if (setting_fixed(config, "head_dim") && width % attention->heads != 0)
        setting_invalid(config, "num_attention_heads", "it must divide the width (%d)", width);
    if (attention->head_size < 1 || attention->head_size > MAX_HEAD_SIZE)
        setting_unsupported(config, "num_attention_heads", "a head's size must be 1 to %d, not %d",
                            MAX_HEAD_SIZE, attention->head_size);
}

static void read_score_scales(const settings *config, stack_description *stack) {
    double size = setting_number_or(config, "query_pre_attn_scalar", SMALL, LARGE,
                                    stack->attention.head_size);
    double scale =
        setting_number_or(config, "attention_multiplier", -LARGE, LARGE,
                          setting_bool(config, "scale_attn_weights") ? 1 / sqrt(size) : 1);
    bool by_depth = setting_bool(config, "scale_attn_by_inverse_layer_idx");
    for (int i = 0; i < stack->layer_count; i++)
        stack->layers[i].attention.scale = (float)(by_depth ? scale / (i + 1) : scale);
    stack->attention.soft_cap =
        (float)setting_number_or(config, "attn_logit_softcapping", 1e-6, 1e12, 0);
}

void read_stack(const settings *config, const family *row, stack_description *stack) {
    stack->family = row;
    stack->layer_count = setting_int(config, "num_hidden_layers", 1, MAX_LAYERS);
    stack->width = setting_int(config, "hidden_size", 1, MAX_WIDTH);
    stack->mlp_width = setting_int_or(config, "intermediate_size", 1, MAX_WIDTH, 4 * stack->width);
    stack->activation = read_activation(config, "hidden_act");
    stack->gated = !row->ungated;
    stack->output_bias = setting_bool(config, "attention_bias");
    stack->qkv_bias = stack->output_bias || setting_bool(config, "qkv_bias");
    stack->mlp_bias = setting_bool(config, "mlp_bias");
    stack->layer_norm = row->layer_norm;
    stack->norm_epsilon = (float)setting_number(
        config, row->layer_norm ? "layer_norm_eps" : "rms_norm_eps", 0, LARGE);
    stack->head_norms = row->names->query_norm != NULL;
    stack->result_norms = row->names->attention_result_norm != NULL;
    stack->residual_multiplier =
        (float)setting_number(config, "residual_multiplier", -LARGE, LARGE);
    stack->attention.cached_layers[REACH_FULL] = 1;
    read_heads(config, stack->width, &stack->attention);
    read_score_scales(config, stack);
}

/* 0 for none. */
static int read_window(const settings *config, const family *row, int context) {
    static const char key[] = "sliding_window";
    if (!setting_bool(config, "use_sliding_window")) return 0;
    /* In a class without windows the reference obeys this key when it decodes, and not before. */
    settings stated = {.given = config->given, .where = config->where, .error = config->error};
    bool denied =
        setting(&stated, "use_sliding_window") && !setting_bool(&stated, "use_sliding_window");
    int stray = json_object_get_int(setting(&stated, key));
    if (setting_fixed(config, key) && !denied && stray > 0 && stray < context)
        setting_unsupported(&stated, key, "%s has no sliding windows", row->model_type);
    return setting_int_or(config, key, 1, INT32_MAX, 0);
}

static bool is_either(const char *name, const char *old_spelling, const char *new_spelling) {
    return strcmp(name, old_spelling) == 0 || strcmp(name, new_spelling) == 0;
}

/* A class that lacks layer_types accepts a list that only says what it does anyway. A class's
 * default names one type for every layer. */
static void read_layer_types(const settings *config, int window, stack_description *stack) {
    static const char key[] = "layer_types";
    bool decides = !setting_fixed(config, key);
    json_object *types = decides ? setting(config, key) : setting_given(config, key);
    bool by_default = types && !setting_given(config, key), has_mamba = stack->family->names->mamba;
    size_t count = by_default ? (size_t)stack->layer_count : one_or_list_length(types);
    for (size_t i = 0; i < count && i < (size_t)stack->layer_count; i++) {
        json_object *type = one_or_list_item(types, by_default ? 0 : i);
        const char *name = type ? json_object_get_string(type) : "";
        attention_reach reach = strcmp(name, "sliding_attention") == 0 ? REACH_WINDOW : REACH_FULL;
        const char *problem = NULL;
        if (has_mamba && is_either(name, "mamba", "linear_attention"))
            stack->layers[i].recurrent = true;
        else if (reach == REACH_FULL && !is_either(name, "attention", "full_attention"))
            problem = has_mamba ? "only attention and Mamba layers are supported"
                                : "only attention layers are supported";
        else if (reach == REACH_WINDOW && window == 0)
            problem = "no sliding_window is in use";
        else if (!decides && reach != stack->layers[i].attention.reach)
            problem = "this family's layers are all alike";
        if (problem)
            setting_refuse(config, FELSIC_UNSUPPORTED, key, type, "%s (this is layer %zu)", problem,
                           i);
        stack->layers[i].attention.reach = reach;
    }
    if (count != 0 && count != (size_t)stack->layer_count)
        setting_invalid(config, "num_hidden_layers", "layer_types lists %zu layers", count);
}

static void read_reaches(const settings *config, const family *row, int context,
                         stack_description *stack) {
    int window = read_window(config, row, context);
    int border = setting_int_or(config, "max_window_layers", 0, INT32_MAX, INT32_MAX);
    for (int i = 0; window > 0 && i < stack->layer_count; i++)
        if (row->alternating_windows ? i % 2 == 0 && i < border : i >= border)
            stack->layers[i].attention.reach = REACH_WINDOW;
    read_layer_types(config, window, stack);

    int *cached = stack->attention.cached_layers;
    cached[REACH_FULL] = 0;
    for (int i = 0; i < stack->layer_count; i++) {
        attention_layer *layer = &stack->layers[i].attention;
        if (window >= context) layer->reach = REACH_FULL;
        if (stack->layers[i].recurrent)
            stack->layers[i].mamba_slot = stack->mamba.layers++;
        else
            layer->slot = cached[layer->reach]++;
    }
    stack->attention.window = cached[REACH_WINDOW] > 0 ? window : 0;
}

static void read_experts(const settings *config, const family *row, stack_description *stack) {
    experts_shape *experts = &stack->experts;
    bool can_be_dense = row->names->mlp.up != NULL;
    experts->count = setting_int(config, "num_experts", can_be_dense ? 0 : 1, MAX_EXPERTS);
    if (experts->count == 0) return;
    experts->chosen = setting_int(config, "num_experts_per_tok", 1, experts->count);
    experts->width = setting_int(config, "moe_intermediate_size", 1, MAX_WIDTH);
    experts->normalized = setting_bool(config, "norm_topk_prob");
    experts->shared_width = setting_int(config, "shared_expert_intermediate_size", 0, MAX_WIDTH);
    experts->shared_gate = experts->shared_width > 0 && row->names->shared_gate;

    int step = setting_int(config, "decoder_sparse_step", 1, INT32_MAX);
    for (int i = 0; i < stack->layer_count; i++) stack->layers[i].sparse = (i + 1) % step == 0;
    json_object *dense = setting(config, "mlp_only_layers");
    for (size_t i = 0; i < one_or_list_length(dense); i++) {
        int layer =
            setting_element(config, "mlp_only_layers", one_or_list_item(dense, i), 0, INT32_MAX);
        if (layer < stack->layer_count) stack->layers[layer].sparse = false;
    }
    bool all_sparse = true;
    for (int i = 0; i < stack->layer_count; i++) all_sparse &= stack->layers[i].sparse;
    if (all_sparse) stack->mlp_width = 0;
}

void read_decoder(const settings *config, const family *row, model_description *model) {
    stack_description *stack = &model->decoder;
    read_stack(config, row, stack);
    stack->attention.causal = true;
    model->vocab_size = setting_int(config, "vocab_size", 1, MAX_VOCABULARY);
    model->context = setting_int(config, "max_position_embeddings", 1, MAX_CONTEXT);
    model->learned_positions = row->names->positions != NULL;
    read_rope(config, stack->attention.head_size, &stack->attention.rope, &model->context);
    model->rereads = row->rereads && stack->attention.rope.growth == ROPE_SWITCHED;
    read_reaches(config, row, model->context, stack);
    if (stack->mamba.layers > 0) read_mamba(config, stack);
    read_experts(config, row, stack);

    model->embedding_multiplier =
        (float)(row->scaled_embeddings
                    ? sqrt(stack->width)
                    : setting_number(config, "embedding_multiplier", -LARGE, LARGE));
    model->logits_scaling = (float)setting_number(config, "logits_scaling", SMALL, LARGE);
    model->logits_cap = (float)setting_number_or(config, "final_logit_softcapping", 1e-6, 1e12, 0);
    model->tied_head = setting_bool(config, "tie_word_embeddings");
}
