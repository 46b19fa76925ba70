/* probe_api_vision FOLDER IMAGE OUT_FEATURES OUT_ROWS PRECISION [CPU]
 * Writes, as raw f32, the projector's input for every tile, and the image's packed rows. */
#include "api/model.h"
#include "engine/engine.h"
#include "probe.h"

static void write_rows(device *on, tensor rows, FILE *file) {
    size_t count = (size_t)rows.rows * rows.width;
    float *values = allocate(count, sizeof *values, "the rows", &error);
    require(values);
    ops_read(on, rows, values);
    require(fwrite(values, sizeof *values, count, file) == count);
    free(values);
}

int main(int argc, char **argv) {
    if (argc < 6) return 2;
    felsic_model *model = open_model(argv[1], argv[5], (felsic_options){.cpu = argv[6]});
    felsic_image *pixels = read_image(argv[2]);
    felsic_prompt *prompt =
        felsic_prompt_raw(model, "<image>", strlen("<image>"), &pixels, 1, &error);
    require(prompt);
    felsic_image_free(pixels);
    felsic_engine *engine = felsic_engine_create(model, &error);
    FILE *features = fopen(argv[3], "wb"), *packed = fopen(argv[4], "wb");
    require(engine && features && packed);

    vision_encoder *vision = &engine->vision;
    const prompt_image *image = prompt->images;
    size_t tile_size = model->checkpoint.description.vision.tiling.tile_size;
    tensor rows;
    require(vision_begin_image(vision, &image->plan, &rows, &error));
    for (int tile = 0; tile < image->plan.tile_count; tile++) {
        for (int step = 0; step < vision_tile_steps(vision); step++)
            vision_encode_step(vision, &image->plan, image->tiles, tile, step, rows);
        /* That left out the rows which unpadding drops. */
        int count = vision->features.rows;
        if (model->checkpoint.description.vision.tiling.scheme == TILING_ANYRES) {
            for (int i = 0; i < count; i++) vision->kept[i] = i;
            for (int step = 0; step < vision_tile_steps(vision); step++) {
                tower_step(&vision->tower, image->tiles + tile * tile_size * tile_size * 3, step);
                vision_collect(vision, step, count);
            }
        }
        write_rows(engine->device, vision->features, features);
    }
    write_rows(engine->device, rows, packed);

    require(fclose(features) == 0 && fclose(packed) == 0);
    tensor_free(&rows);
    felsic_engine_free(engine);
    felsic_prompt_free(prompt);
    felsic_model_free(model);
    return 0;
}
