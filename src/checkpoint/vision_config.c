#include "checkpoint/vision_config.h"

#include <string.h>

#include "checkpoint/stack_config.h"

enum { MAX_TILE_SIZE = 4096, MAX_PATCH_SIZE = 256, MAX_TILE_SIDE = 128 };

static void read_tower(const settings *config, const family *row, vision_description *vision) {
    read_stack(config, row, &vision->tower);
    vision->saved_layers = vision->tower.layer_count;
    vision->pooling_head = setting_bool(config, "vision_use_head");
    setting_int(config, "num_channels", 3, 3);
    vision->tiling.tile_size = setting_int(config, "image_size", 1, MAX_TILE_SIZE);
    vision->patch_size = setting_int(config, "patch_size", 1, MAX_PATCH_SIZE);
    vision->side = vision->tiling.tile_size / vision->patch_size;
    if (vision->side < 1 || vision->side > MAX_TILE_SIDE)
        setting_unsupported(config, "patch_size", "a tile must be 1 to %d patches wide",
                            MAX_TILE_SIDE);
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

void read_vision(const settings *config, const family *row, const settings *tower_config,
                 const family *tower_row, model_description *model) {
    vision_description *vision = &model->vision;
    model->has_vision = true;
    vision->family = row;
    read_tower(tower_config, tower_row, vision);
    read_features(config, vision);
    vision->image_token = setting_int(config, "image_token_id", 0, model->vocab_size - 1);
    vision->projector_bias = setting_bool(config, "multimodal_projector_bias");
    vision->two_layer_projector = row->names->projector[1] != NULL;
    if (vision->two_layer_projector)
        vision->projector_activation = read_activation(config, "projector_hidden_act");
}
