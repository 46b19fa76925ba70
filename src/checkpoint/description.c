#include "checkpoint/description.h"

#include "base/file.h"
#include "checkpoint/processor.h"
#include "checkpoint/stack_config.h"
#include "checkpoint/vision_config.h"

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

static void read_text(const json_object *given, const family *row, const char *where,
                      model_description *model, felsic_error *error) {
    settings config = family_settings(row, given, where, error);
    read_decoder(&config, row, model);
    read_end_tokens(&config, model);
    settings_close(&config);
}

/* The family of text_config or vision_config. */
static const family *find_part(const settings *config, const char *part, const char *default_key,
                               family_role role) {
    const char *type = json_string_member(setting(config, part), "model_type");
    if (!type || json_member(config->fixed, default_key))
        type = setting_string(config, default_key);
    const family *row = family_find(type, role);
    if (row && row->tiling == TILING_WHOLE && !setting_fixed(config, default_key)) row = NULL;
    if (!row && settings_ok(config))
        error_set(config->error, FELSIC_UNSUPPORTED,
                  "config.json: %s.model_type is \"%s\", which is not supported", part, type);
    return row;
}

/* Granite 4 Vision has been shipped as a base model with its training in an adapter beside it. */
static void refuse_shipped_adapter(const char *folder, const settings *config) {
    if (folder && settings_ok(config) && file_exists(path_join(folder, "adapter_config.json").text))
        error_set(config->error, FELSIC_UNSUPPORTED,
                  "%s holds adapter_config.json: merge that adapter into the weights", folder);
}

static void read_vision_language(const char *folder, const settings *config, const family *row,
                                 model_description *model) {
    const family *decoder = find_part(config, "text_config", "text_model_type", FAMILY_DECODER);
    const family *tower = find_part(config, "vision_config", "vision_model_type", FAMILY_TOWER);
    if (!decoder || !tower) return;
    read_text(setting(config, "text_config"), decoder, "config.json: text_config.", model,
              config->error);
    settings tower_config = family_settings(tower, setting(config, "vision_config"),
                                            "config.json: vision_config.", config->error);
    read_vision(config, row, &tower_config, tower, model);
    settings_close(&tower_config);
    read_end_tokens(config, model);
    model->tied_head |= setting_bool(config, "tie_word_embeddings");
    model->defaults.keep_special_tokens = setting_bool(config, "keep_special_tokens");
    if (has_qformers(&model->vision)) refuse_shipped_adapter(folder, config);
    if (settings_ok(config)) processor_read(folder, config, &model->vision);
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
        read_text(root, row, plain.where, model, error);
    } else if ((row = family_find(type, FAMILY_VISION_LANGUAGE))) {
        settings config = family_settings(row, root, plain.where, error);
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
    json_object *root = NULL;
    if (folder && !json_read_optional_file(folder, "generation_config.json", &root, error))
        return false;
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

bool description_read_parts(const json_object *config, const char *folder,
                            model_description *description, felsic_error *error) {
    *description = (model_description){0};
    error->status = FELSIC_OK;
    return read_config(folder, config, description, error) &&
           read_generation_config(folder, description, error);
}

bool description_read(const char *folder, model_description *description, felsic_error *error) {
    json_object *root = json_read_file(folder, "config.json", error);
    bool read = root && description_read_parts(root, folder, description, error);
    json_object_put(root);
    return read && (!description->vision.processor_assumed ||
                    failure(error, FELSIC_IO, "%s has no preprocessor_config.json", folder));
}
