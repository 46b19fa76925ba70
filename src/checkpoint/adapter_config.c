#include "checkpoint/adapter_config.h"

#include <math.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/buffer.h"
#include "checkpoint/family_table.h"
#include "checkpoint/stack_config.h"

static const char DEFAULTS[] = JSON({"r" : 8, "lora_alpha" : 8, "bias" : "none"});

static const struct {
    const char *key, *what;
} UNSUPPORTED[] = {
    {"use_dora", "DoRA"},
    {"use_qalora", "QA-LoRA"},
    {"use_bdlora", "block-diagonal LoRA"},
    {"arrow_config", "routing among adapters"},
    {"kasa_config", "KaSA"},
    {"monteclora_config", "MonteCLoRA"},
    {"lora_bias", "a bias in an adapter"},
    {"modules_to_save", "replacing whole modules"},
    {"trainable_token_indices", "replacing embeddings"},
    {"layer_replication", "repeating layers"},
    {"target_parameters", "adapting bare parameters, such as experts,"},
};

static bool asks_for_something(const json_object *value) {
    if (json_object_is_type(value, json_type_object)) return json_object_object_length(value) > 0;
    return json_list_length(value) > 0 || json_object_get_boolean(value);
}

/* The others change the base model's weights, unless the adapter was converted as it was saved. */
static void check_initialization(const settings *config) {
    static const char key[] = "init_lora_weights";
    static const char *const harmless[] = {"gaussian", "eva", "orthogonal", "mica", "nora"};
    if (!json_object_is_type(setting(config, key), json_type_string)) return;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strcasecmp(setting_string(config, key), harmless[i]) == 0) return;
    setting_unsupported(config, key, "that changes the base model; convert it to a plain LoRA");
}

settings adapter_settings(const json_object *given, felsic_error *error) {
    settings config = settings_open(given, DEFAULTS, NULL, "adapter_config.json: ", error);
    if (strcmp(setting_string(&config, "peft_type"), "LORA") != 0)
        setting_unsupported(&config, "peft_type", "only LORA is supported");
    for (size_t i = 0; i < COUNT_OF(UNSUPPORTED); i++)
        if (asks_for_something(setting(&config, UNSUPPORTED[i].key)))
            setting_unsupported(&config, UNSUPPORTED[i].key, "%s is not supported",
                                UNSUPPORTED[i].what);
    if (strcmp(setting_string(&config, "bias"), "none") != 0)
        setting_unsupported(&config, "bias", "training the base model's biases is not supported");
    if (setting(&config, "invocation_string") && !setting(&config, "alora_invocation_tokens"))
        setting_unsupported(&config, "invocation_string",
                            "an activated adapter needs PEFT's alora_invocation_tokens");
    check_initialization(&config);
    return config;
}

/* Whether the pattern matches the whole name, or all of it after a dot. */
static bool names_module(const settings *config, const char *key, const char *pattern,
                         const char *module) {
    buffer text = {0};
    buffer_printf(&text, "(.*\\.)?(%s)$", pattern);
    int status = PCRE2_ERROR_NOMEMORY;
    PCRE2_SIZE offset;
    pcre2_code *code = text.failed ? NULL
                                   : pcre2_compile((PCRE2_SPTR)text.data, text.length,
                                                   PCRE2_ANCHORED, &status, &offset, NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool usable = code && match;
    if (usable) status = pcre2_match(code, (PCRE2_SPTR)module, strlen(module), 0, 0, match, NULL);
    bool lacks_memory =
        !match || status == PCRE2_ERROR_NOMEMORY || status == PCRE2_ERROR_HEAP_FAILED;
    if (lacks_memory && settings_ok(config))
        out_of_memory(config->error, "a pattern");
    else if (!usable || status < PCRE2_ERROR_NOMATCH)
        setting_invalid(config, key, "\"%.100s\" is no usable regular expression", pattern);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    buffer_free(&text);
    return usable && status >= 0;
}

/* The value of the first pattern that names the module, or else the one for all. `key` becomes
 * the one that gave it. */
static json_object *value_for(const settings *config, const char **key, const char *patterns_key,
                              const char *module) {
    json_object *patterns = setting(config, patterns_key);
    if (!json_object_is_type(patterns, json_type_object)) {
        if (patterns) setting_invalid(config, patterns_key, "it must be an object");
        return setting(config, *key);
    }
    json_object_object_foreach(patterns, pattern, value) {
        if (!names_module(config, patterns_key, pattern, module)) continue;
        *key = patterns_key;
        return value;
    }
    return setting(config, *key);
}

lora_shape read_lora_shape(const settings *config, const char *module) {
    const char *rank_key = "r", *alpha_key = "lora_alpha";
    json_object *given_rank = value_for(config, &rank_key, "rank_pattern", module);
    json_object *given_alpha = value_for(config, &alpha_key, "alpha_pattern", module);
    int rank = setting_element(config, rank_key, given_rank, 1, MAX_RANK);
    double alpha = setting_number_element(config, alpha_key, given_alpha, -LARGE, LARGE);
    return (lora_shape){rank,
                        (float)(alpha / (setting_bool(config, "use_rslora") ? sqrt(rank) : rank))};
}
