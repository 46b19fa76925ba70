#include "checkpoint/vision_config.h"

#include <math.h>
#include <string.h>

#include "checkpoint/qformer_config.h"
#include "checkpoint/rope_config.h"
#include "checkpoint/stack_config.h"

enum {
    MAX_TILE_SIZE = 4096,
    MAX_PATCH_SIZE = 256,
    MAX_TILE_SIDE = 128,
    MAX_FRAMES = 16,
    MAX_MERGE = 16
};

static void read_tower(const settings *config, const family *row, vision_description *vision) {
    read_stack(config, row, &vision->tower);
    vision->saved_layers = vision->tower.layer_count;
    vision->pooling_head = setting_bool(config, "vision_use_head");
    vision->class_token = row->names->class_token != NULL;
    vision->first_norm = row->names->first_norm != NULL;
    vision->patch_size = setting_int(config, "patch_size", 1, MAX_PATCH_SIZE);
    vision->frames = setting_int(config, "temporal_patch_size", 1, MAX_FRAMES);
    setting_int(config, "num_channels", 3, 3);
}

/* A tower that takes tiles of one size. */
static void read_tiles(const settings *config, const settings *tower_config,
                       vision_description *vision) {
    vision->tiling.tile_size = setting_int(tower_config, "image_size", 1, MAX_TILE_SIZE);
    vision->side = vision->tiling.tile_size / vision->patch_size;
    if (vision->side < 1 || vision->side > MAX_TILE_SIDE)
        setting_unsupported(tower_config, "patch_size", "a tile must be 1 to %d patches wide",
                            MAX_TILE_SIDE);
    vision->merge = setting_int(config, "scale_factor", 1, MAX_MERGE);
    vision->tiling.tile_side = vision->side / vision->merge;
    if (vision->side % vision->merge != 0)
        setting_invalid(config, "scale_factor", "it must divide a tile's %d patches", vision->side);
}

static void read_streams(const settings *config, vision_description *vision) {
    static const char key[] = "deepstack_visual_indexes";
    json_object *list = setting(config, key);
    if (one_or_list_length(list) > MAX_STREAMS) {
        setting_unsupported(config, key, "at most %d are supported", MAX_STREAMS);
        return;
    }
    vision->stream_count = (int)one_or_list_length(list);
    for (int i = 0, least = 0; i < vision->stream_count; i++) {
        least = vision->stream_layers[i] =
            1 + setting_element(config, key, one_or_list_item(list, i), least,
                                vision->saved_layers - 1);
        vision->stream_depths[i] = i + 1;
    }
}

/* A tower that takes an image of any size at once. */
static void read_whole_images(const settings *config, int decoder_width,
                              vision_description *vision) {
    static const char table[] = "num_position_embeddings";
    int positions = setting_int(config, table, 1, MAX_TILE_SIDE * MAX_TILE_SIDE);
    vision->side = (int)sqrt(positions);
    if (vision->side * vision->side != positions)
        setting_unsupported(config, table, "it must be a square");
    vision->merge = setting_int(config, "spatial_merge_size", 1, MAX_MERGE);
    vision->tiling.tile_size = vision->patch_size * vision->merge;
    vision->tiling.tile_side = 1;
    if (setting_int(config, "out_hidden_size", 1, MAX_WIDTH) != decoder_width)
        setting_invalid(config, "out_hidden_size", "the decoder's hidden_size is %d",
                        decoder_width);
    read_axial_rope(config, vision->tower.attention.head_size, &vision->tower.attention.rope);
    read_streams(config, vision);
}

/* "default" drops the tower's first row, and "full" keeps it. */
static void read_strategy(const settings *config, vision_description *vision) {
    static const char key[] = "vision_feature_select_strategy";
    const char *strategy = setting_string(config, key);
    bool full = strcmp(strategy, "full") == 0;
    vision->tiling.class_row = full && vision->class_token;
    if (!full && strcmp(strategy, "default") != 0)
        setting_invalid(config, key, "it must be \"default\" or \"full\"");
    if (!full && !vision->class_token)
        setting_unsupported(config, key, "this tower has no class token to drop");
    if (vision->tiling.class_row && vision->tiling.scheme != TILING_CROP)
        setting_unsupported(config, key, "a class token has no place in a grid of tiles");
}

int read_hidden_state(const settings *config, const char *key, json_object *value,
                      const vision_description *vision) {
    int states = vision->saved_layers + 1;
    int state = setting_element(config, key, value, -states, states - 1);
    return state < 0 ? state + states : state;
}

static void read_features(const settings *config, vision_description *vision) {
    static const char key[] = "vision_feature_layer";
    json_object *list = setting(config, key);
    size_t count = one_or_list_length(list);
    if (count < 1 || count > MAX_FEATURE_LAYERS) {
        setting_unsupported(config, key, "it must name 1 to %d layers", MAX_FEATURE_LAYERS);
        return;
    }
    int deepest = 0;
    for (size_t i = 0; i < count; i++) {
        vision->feature_layers[i] =
            read_hidden_state(config, key, one_or_list_item(list, i), vision);
        deepest = max_int(deepest, vision->feature_layers[i]);
    }
    vision->feature_layer_count = (int)count;
    vision->tower.layer_count = deepest;
    vision->final_norm = setting_bool(config, "post_layernorm");
    vision->feature_width = (int)count * vision->merge * vision->merge * vision->tower.width;
    if (vision->feature_width > MAX_WIDTH)
        setting_unsupported(config, "vision_config", "a row may have at most %d features",
                            MAX_WIDTH);
}

void read_vision(const settings *config, const family *row, const settings *tower_config,
                 const family *tower_row, model_description *model) {
    vision_description *vision = &model->vision;
    bool whole = row->tiling == TILING_WHOLE;
    model->has_vision = true;
    vision->family = row;
    vision->tiling.scheme = row->tiling;
    read_tower(tower_config, tower_row, vision);
    if (whole)
        read_whole_images(tower_config, model->decoder.width, vision);
    else
        read_tiles(config, tower_config, vision);
    read_strategy(config, vision);
    if (setting_declared(config, "qformer_config"))
        read_qformers(config, model);
    else
        read_features(config, vision);
    vision->image_token = setting_int(config, "image_token_id", 0, model->vocab_size - 1);
    vision->projector_bias = setting_bool(config, "multimodal_projector_bias");
    if (!row->names->projector.hidden) return;
    vision->projector_width = whole ? vision->feature_width : model->decoder.width;
    vision->projector_activation = read_activation(config, "projector_hidden_act");
}
