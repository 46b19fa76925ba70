#include "checkpoint/processor.h"

#include <math.h>
#include <string.h>

#include "checkpoint/family.h"

enum { MAX_CANVAS_SIDE = 1 << 15 };

static double channel_value(const settings *processor, const char *key, size_t channel) {
    json_object *list = setting(processor, key);
    bool one = !json_object_is_type(list, json_type_array);
    json_object *value =
        one || json_list_length(list) == 3 ? one_or_list_item(list, channel) : NULL;
    if (!value)
        setting_invalid(processor, key, "it must be a number, or one for each of 3 channels");
    return setting_number_element(processor, key, value, -1e6, 1e6);
}

static void read_levels(const settings *processor, float levels[3][256]) {
    bool normalize = setting_bool(processor, "do_normalize");
    double factor = setting_bool(processor, "do_rescale")
                        ? setting_number(processor, "rescale_factor", 0, 1e6)
                        : 1;
    for (size_t channel = 0; channel < 3; channel++) {
        float mean = normalize ? (float)channel_value(processor, "image_mean", channel) : 0;
        float deviation = normalize ? (float)channel_value(processor, "image_std", channel) : 1;
        if (!(deviation > 0)) setting_invalid(processor, "image_std", "it must be above 0");
        for (int byte = 0; byte < 256; byte++)
            levels[channel][byte] = ((float)(byte * factor) - mean) / deviation;
    }
}

/* A size is a number, or an object whose sides must then all be `expected`. */
static void check_size(const settings *processor, const char *key, int expected) {
    json_object *size = setting(processor, key);
    bool agrees = json_object_get_int(size) == expected;
    if (json_object_is_type(size, json_type_object)) {
        agrees = true;
        json_object_object_foreach(size, name, side) {
            (void)name;
            agrees = agrees && (!side || json_object_get_int(side) == expected);
        }
    }
    if (!agrees && processor->given)
        setting_unsupported(processor, key, "the tower's image_size is %d", expected);
}

/* Unlike json_object_equal, takes 384.0 for 384. */
static bool same_numbers(json_object *a, json_object *b) {
    if (!json_object_is_type(a, json_type_array))
        return json_object_get_double(a) == json_object_get_double(b);
    bool same = json_list_length(a) == json_list_length(b);
    for (size_t i = 0; same && i < json_list_length(a); i++)
        same = same_numbers(json_object_array_get_idx(a, i), json_object_array_get_idx(b, i));
    return same;
}

/* IBM has published Granite Vision's list both with and without the single tile at its head. */
static bool same_pinpoints(json_object *a, json_object *b, int tile_size) {
    size_t counts[2] = {json_list_length(a), json_list_length(b)};
    if (counts[0] < counts[1]) return same_pinpoints(b, a, tile_size);
    if (counts[0] != counts[1] + 1) return same_numbers(a, b);
    json_object *first = json_object_array_get_idx(a, 0);
    bool same = json_list_length(first) == 2;
    for (size_t side = 0; same && side < 2; side++)
        same = json_object_get_double(json_object_array_get_idx(first, side)) == tile_size;
    for (size_t i = 0; same && i < counts[1]; i++)
        same = same_numbers(json_object_array_get_idx(a, i + 1), json_object_array_get_idx(b, i));
    return same && counts[1] > 0;
}

static void read_pinpoints(const settings *processor, const settings *config,
                           tiling_config *tiling) {
    static const char key[] = "image_grid_pinpoints";
    json_object *list = setting(processor, key);
    size_t count = json_list_length(list);
    if (count < 1 || count > MAX_PINPOINTS) {
        setting_invalid(processor, key, "it must list 1 to %d sizes", MAX_PINPOINTS);
        return;
    }
    if (!same_pinpoints(list, setting(config, key), tiling->tile_size))
        setting_invalid(processor, key, "config.json has a different list");
    tiling->pinpoint_count = (int)count;
    for (size_t i = 0; i < count; i++) {
        json_object *pair = json_object_array_get_idx(list, i);
        int sides[2];
        for (size_t side = 0; side < 2; side++) {
            json_object *value = json_list_length(pair) == 2 ? one_or_list_item(pair, side) : pair;
            sides[side] = setting_element(processor, key, value, 1, MAX_CANVAS_SIDE);
            if (json_list_length(pair) != 2 || sides[side] % tiling->tile_size != 0)
                setting_refuse(processor, FELSIC_BAD_INPUT, key, pair,
                               "each must be a pair of multiples of %d", tiling->tile_size);
        }
        tiling->pinpoints[i].height = sides[0];
        tiling->pinpoints[i].width = sides[1];
    }
}

static void read_anyres(const settings *processor, const settings *config, tiling_config *tiling) {
    check_size(processor, "size", tiling->tile_size);
    check_size(processor, "crop_size", tiling->tile_size);
    read_pinpoints(processor->given ? processor : config, config, tiling);
}

static void read_split(const settings *processor, const json_object *outer, tiling_config *tiling) {
    check_size(processor, "max_image_size", tiling->tile_size);
    tiling->split = setting_bool(processor, "do_image_splitting");
    if (!processor->given) {
        tiling->longest_edge = 4 * tiling->tile_size;
    } else if (setting_bool(processor, "do_resize")) {
        json_object *edge = json_member(setting(processor, "size"), "longest_edge");
        tiling->longest_edge =
            setting_element(processor, "size.longest_edge", edge, 1, MAX_CANVAS_SIDE);
    }
    settings prompt = {
        .given = outer, .where = "processor_config.json: ", .error = processor->error};
    int rows = tiling->tile_side * tiling->tile_side;
    if (setting_int_or(&prompt, "image_seq_len", 1, INT32_MAX, rows) != rows)
        setting_invalid(&prompt, "image_seq_len", "the tower yields %d rows for a tile", rows);
}

static void require_resizing(const settings *processor) {
    if (!setting_bool(processor, "do_resize"))
        setting_unsupported(processor, "do_resize", "this model needs its images resized");
}

static void read_crop(const settings *processor, tiling_config *tiling) {
    static const char padding_type[] = "LlavaImageProcessor";
    tiling->shortest_edge = processor->given ? 0 : tiling->tile_size;
    if (!processor->given) return;
    require_resizing(processor);
    if (setting_bool(processor, "use_square_size"))
        setting_unsupported(processor, "use_square_size", "that is not supported");
    json_object *size = setting(processor, "size");
    json_object *edge =
        json_object_is_type(size, json_type_int) ? size : json_member(size, "shortest_edge");
    bool crops = setting_bool(processor, "do_center_crop");
    if (!edge)
        check_size(processor, "size", tiling->tile_size);
    else if (!crops || json_member(size, "longest_edge"))
        setting_unsupported(processor, "size", "that does not give every image the tower's size");
    else
        tiling->shortest_edge =
            setting_element(processor, "size", edge, tiling->tile_size, MAX_CANVAS_SIDE);
    if (edge || (crops && setting_given(processor, "crop_size")))
        check_size(processor, "crop_size", tiling->tile_size);

    tiling->pad = setting_bool(processor, "do_pad") &&
                  strncmp(setting_string(processor, "image_processor_type"), padding_type,
                          strlen(padding_type)) == 0;
    for (size_t channel = 0; tiling->pad && channel < 3; channel++)
        tiling->background[channel] =
            (uint8_t)fmin(fmax(channel_value(processor, "image_mean", channel) * 255, 0), 255);
}

static int read_pixel_limit(const settings *processor, const char *key, const char *edge) {
    if (setting(processor, key)) return setting_int(processor, key, 1, INT32_MAX);
    return setting_element(processor, "size", json_member(setting(processor, "size"), edge), 1,
                           INT32_MAX);
}

static void read_whole(const settings *processor, vision_description *vision) {
    const struct {
        const char *key;
        int value;
    } sizes[] = {{"patch_size", vision->patch_size},
                 {"temporal_patch_size", vision->frames},
                 {"merge_size", vision->merge}};
    for (size_t i = 0; processor->given && i < COUNT_OF(sizes); i++)
        if (setting_int(processor, sizes[i].key, 1, INT32_MAX) != sizes[i].value)
            setting_invalid(processor, sizes[i].key, "config.json has %d", sizes[i].value);
    require_resizing(processor);
    vision->tiling.min_pixels = read_pixel_limit(processor, "min_pixels", "shortest_edge");
    vision->tiling.max_pixels = read_pixel_limit(processor, "max_pixels", "longest_edge");
}

void processor_read(const char *folder, const settings *config, vision_description *vision) {
    felsic_error *error = config->error;
    json_object *outer = NULL, *own = NULL;
    if (folder && !json_read_optional_file(folder, "processor_config.json", &outer, error)) return;
    /* transformers 5 saves the image processor inside the processor's file. */
    json_object *given = json_member(outer, "image_processor");
    if (!given && folder) json_read_optional_file(folder, "preprocessor_config.json", &own, error);
    if (own) given = own;
    vision->processor_assumed = !given;

    const char *where =
        own ? "preprocessor_config.json: " : "processor_config.json: image_processor.";
    settings processor =
        settings_open(given, vision->family->processor_defaults, NULL, where, error);
    tiling_config *tiling = &vision->tiling;
    tiling->filter = setting_int(&processor, "resample", FILTER_LANCZOS, FILTER_BICUBIC);
    read_levels(&processor, vision->levels);
    if (tiling->scheme == TILING_ANYRES)
        read_anyres(&processor, config, tiling);
    else if (tiling->scheme == TILING_SPLIT)
        read_split(&processor, outer, tiling);
    else if (tiling->scheme == TILING_CROP)
        read_crop(&processor, tiling);
    else
        read_whole(&processor, vision);
    settings_close(&processor);
    json_object_put(own);
    json_object_put(outer);
}
