#include "checkpoint/qformer_config.h"

#include <stdlib.h>
#include <string.h>

#include "checkpoint/family_table.h"
#include "checkpoint/stack_config.h"
#include "checkpoint/vision_config.h"

enum { USUAL_HEAD_SIZE = 64 };

// clang-format off
#define BLIP2 JSON( \
    "model_type": "blip_2_qformer", "num_hidden_layers": 12, "cross_attention_frequency": 2, \
    "intermediate_size": 3072, "hidden_act": "gelu", "layer_norm_eps": 1e-12)
/* A qformer_config that is there, even an empty one, has BLIP-2's defaults. */
static const char GIVEN_DEFAULTS[] = OBJECT(BLIP2);
static const char ABSENT_DEFAULTS[] =
    OBJECT(BLIP2 JSON(, "num_hidden_layers": 1, "cross_attention_frequency": 1));
// clang-format on

/* The class builds a dense Granite decoder, whatever the config calls it. */
static void check_decoder_type(const settings *config) {
    settings text = {.given = setting(config, "text_config"),
                     .where = "config.json: text_config.",
                     .error = config->error};
    const char *type = setting_string(&text, "model_type");
    if (*type && strcmp(type, "granite") != 0 && strcmp(type, "granite4_vision_text") != 0)
        setting_unsupported(&text, "model_type",
                            "granite4_vision runs only over a dense granite decoder, as in "
                            "granite-vision-4.1-4b");
}

static void read_layers(const settings *config, qformer_description *qformer) {
    json_object *given = setting(config, "qformer_config");
    if (given && !json_object_is_type(given, json_type_object))
        setting_invalid(config, "qformer_config", "it must be an object");
    settings own = settings_open(given, given ? GIVEN_DEFAULTS : ABSENT_DEFAULTS, NULL,
                                 "config.json: qformer_config.", config->error);
    if (strcmp(setting_string(&own, "model_type"), "blip_2_qformer") != 0)
        setting_unsupported(&own, "model_type", "only blip_2_qformer is supported");
    qformer->layer_count = setting_int(&own, "num_hidden_layers", 1, MAX_LAYERS);
    qformer->cross_period = setting_int(&own, "cross_attention_frequency", 1, INT32_MAX);
    qformer->mlp_width = setting_int(&own, "intermediate_size", 1, MAX_WIDTH);
    qformer->activation = read_activation(&own, "hidden_act");
    qformer->norm_epsilon = (float)setting_number(&own, "layer_norm_eps", 0, LARGE);
    qformer->text_mlp = setting_bool(&own, "use_qformer_text_input");
    settings_close(&own);
}

/* The class derives these from the tower, whatever qformer_config says. */
static void derive_heads(const settings *config, int width, qformer_description *qformer) {
    qformer->heads = width / USUAL_HEAD_SIZE;
    if (qformer->heads > 0 && width % qformer->heads == 0) return;
    setting_refuse(config, FELSIC_BAD_INPUT, "vision_config.hidden_size",
                   json_member(setting(config, "vision_config"), "hidden_size"),
                   "the Q-Former's heads, one for each %d, must divide it", USUAL_HEAD_SIZE);
}

static void read_windows(const settings *config, vision_description *vision) {
    static const char key[] = "downsample_rate";
    char *end;
    long queries = strtol(setting_string(config, key), &end, 10);
    long patches = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || queries < 1 || patches < 1) {
        setting_invalid(config, key, "it must be a fraction such as \"4/8\"");
    } else if (vision->side % patches != 0) {
        setting_invalid(config, key, "its windows must divide a tile's %d patches", vision->side);
    } else if (queries > patches) {
        setting_unsupported(config, key, "at most 1 is supported");
    } else {
        vision->qformer.query_side = (int)queries;
        vision->qformer.window_side = (int)patches;
        vision->tiling.tile_side = (int)(vision->side / patches * queries);
    }
}

/* As in the class, a stream replaces an earlier one of the same depth, and one for a layer that the
 * decoder lacks is never added. */
static void add_stream(const settings *config, const char *key, json_object *depth_value, int state,
                       int projector, model_description *model) {
    vision_description *vision = &model->vision;
    int depth = setting_element(config, key, depth_value, INT32_MIN, INT32_MAX), stream = 0;
    if (depth < 0 || depth >= model->decoder.layer_count) return;
    while (stream < vision->stream_count && vision->stream_depths[stream] != depth) stream++;
    if (stream == MAX_STREAMS) {
        setting_unsupported(config, key, "at most %d streams are supported", MAX_STREAMS);
        return;
    }
    vision->stream_count = max_int(vision->stream_count, stream + 1);
    vision->stream_layers[stream] = state;
    vision->stream_depths[stream] = depth;
    vision->qformer.stream_projectors[stream] = projector;
}

static void read_averaging_streams(const settings *config, model_description *model) {
    static const char key[] = "deepstack_layer_map";
    json_object *list = setting(config, key);
    size_t count = json_list_length(list);
    bool paired = json_object_is_type(list, json_type_array) && count <= MAX_LAYERS;
    for (size_t i = 0; paired && i < count; i++)
        paired = json_list_length(json_object_array_get_idx(list, i)) == 2;
    if (!paired) {
        setting_invalid(config, key, "it must list pairs of a tower's layer and a decoder's");
        return;
    }
    model->vision.qformer.averaging_count = (int)count;
    for (size_t i = 0; i < count; i++) {
        json_object *pair = json_object_array_get_idx(list, i);
        int state = read_hidden_state(config, key, one_or_list_item(pair, 0), &model->vision);
        add_stream(config, key, one_or_list_item(pair, 1), state, (int)i, model);
    }
}

static void read_corner_streams(const settings *config, model_description *model) {
    static const char key[] = "spatial_target_layers", source[] = "spatial_vision_layer";
    const qformer_description *qformer = &model->vision.qformer;
    json_object *list = setting(config, key);
    size_t count = json_list_length(list);
    if (!json_object_is_type(list, json_type_array) || count > CORNERS) {
        setting_invalid(config, key, "it must list up to %d layers", CORNERS);
        return;
    }
    if (count > 0 && qformer->window_side != 2 * qformer->query_side)
        setting_invalid(config, "downsample_rate", "with %s it must be a half", key);
    int state = read_hidden_state(config, source, setting(config, source), &model->vision);
    for (size_t i = 0; i < count; i++)
        add_stream(config, key, one_or_list_item(list, i), state, qformer->averaging_count + (int)i,
                   model);
}

void read_qformers(const settings *config, model_description *model) {
    vision_description *vision = &model->vision;
    check_decoder_type(config);
    /* In this class only the outer config ties the head. */
    model->tied_head = false;
    vision->feature_width = vision->tower.width;
    read_layers(config, &vision->qformer);
    derive_heads(config, vision->tower.width, &vision->qformer);
    read_windows(config, vision);
    read_averaging_streams(config, model);
    read_corner_streams(config, model);
    if (vision->stream_count == 0)
        setting_invalid(config, "deepstack_layer_map", "no stream reaches the decoder's %d layers",
                        model->decoder.layer_count);
    vision->tower.layer_count = 0;
    for (int i = 0; i < vision->stream_count; i++)
        vision->tower.layer_count = max_int(vision->tower.layer_count, vision->stream_layers[i]);
}
