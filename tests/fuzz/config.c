/* A folder's settings, as the loader and `inspect` read them, and an adapter's. */
#include "checkpoint/adapter_config.h"
#include "checkpoint/checkpoint.h"
#include "inspect/inspect.h"
#include "parts.h"

static void plan_images(const tiling_config *tiling) {
    static const int SIZES[][2] = {{1, 1}, {850, 1100}, {1000000, 1}, {2, 70000}};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        tiling_plan plan;
        if (!tiling_make_plan(tiling, SIZES[i][0], SIZES[i][1], &plan, &(felsic_error){0}))
            continue;
        require(plan.tile_count > 0 && plan.row_count > 0 && tiling_tile_bytes(tiling, &plan) > 0);
        require(tiling_row(tiling, &plan, plan.tile_count - 1, 0) < plan.row_count);
    }
}

static void read_adapter(const char *folder) {
    felsic_error error = {0};
    json_object *given = json_read_file(folder, "adapter_config.json", &error);
    if (!given) return;
    settings config = adapter_settings(given, &error);
    lora_shape shape = read_lora_shape(&config, "model.layers.1.self_attn.k_proj");
    require(!settings_close(&config) || (shape.rank > 0 && shape.rank <= MAX_RANK));
    json_object_put(given);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const FILES[] = {"config.json",           "generation_config.json",
                                        "processor_config.json", "preprocessor_config.json",
                                        "adapter_config.json",   NULL};
    const char *folder = parts_as_files(data, size, FILES);
    felsic_error error = {0};
    checkpoint model;
    if (!checkpoint_describe(&model, folder, &(felsic_options){.threads = 1}, &error))
        require_message(&error);
    else if (model.description.has_vision)
        plan_images(&model.description.vision.tiling);
    checkpoint_close(&model);
    free(inspect_model(folder, &(felsic_inspection){.tp = 2, .image_width = 9, .image_height = 700},
                       &error));
    read_adapter(folder);
    return 0;
}
