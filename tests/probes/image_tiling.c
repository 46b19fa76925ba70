/* Usage: plan|cut SCHEME FILTER TILE_SIZE TILE_SIDE LONGEST_EDGE SPLIT SHORTEST_EDGE PAD
 * MIN_PIXELS MAX_PIXELS [HEIGHT WIDTH]...
 *
 * Reads records of two int32 (width, height), and writes four (grid rows, grid columns, tiles,
 * rows). With `cut`, pixels follow each record in, and the tiles and their rows' places follow it
 * out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/pixels.h"
#include "image/tiling.h"

static tiling_config parse_config(int count, char **words) {
    tiling_config config = {.scheme = (tiling_scheme)atoi(words[0]),
                            .filter = (resize_filter)atoi(words[1]),
                            .tile_size = atoi(words[2]),
                            .tile_side = atoi(words[3]),
                            .longest_edge = atoi(words[4]),
                            .split = atoi(words[5]),
                            .shortest_edge = atoi(words[6]),
                            .pad = atoi(words[7]),
                            .background = {51, 102, 204},
                            .min_pixels = atoi(words[8]),
                            .max_pixels = atoi(words[9])};
    for (int i = 10; i + 1 < count && config.pinpoint_count < MAX_PINPOINTS; i += 2) {
        config.pinpoints[config.pinpoint_count].height = atoi(words[i]);
        config.pinpoints[config.pinpoint_count++].width = atoi(words[i + 1]);
    }
    return config;
}

static void write_rows(const tiling_config *config, const tiling_plan *plan) {
    int rows = config->scheme == TILING_WHOLE ? plan->row_count : tiling_tile_rows(config);
    for (int tile = 0; tile < plan->tile_count; tile++)
        for (int index = 0; index < rows; index++)
            fwrite(&(int32_t){tiling_row(config, plan, tile, index)}, sizeof(int32_t), 1, stdout);
}

static bool cut(const tiling_config *config, const tiling_plan *plan, int width, int height,
                felsic_error *error) {
    size_t bytes = plan->tile_count * tiling_tile_bytes(config, plan);
    uint8_t *tiles = allocate(bytes, 1, "tiles", error);
    if (!tiles) return false;
    memset(tiles, 0xa5, bytes); /* shows any byte that is left unwritten */
    felsic_image image = {0};
    thread_pool *pool = pool_create(2, error);
    bool ok = pool && image_allocate(&image, width, height, 3, error) &&
              fread(image.pixels, (size_t)width * height * 3, 1, stdin) == 1 &&
              tiling_cut(config, plan, &image, pool, tiles, error);
    if (ok) {
        fwrite(tiles, 1, bytes, stdout);
        write_rows(config, plan);
    }
    pool_free(pool);
    image_release(&image);
    free(tiles);
    return ok;
}

int main(int count, char **arguments) {
    if (count < 12) return 2;
    bool cutting = strcmp(arguments[1], "cut") == 0, ok = true;
    tiling_config config = parse_config(count - 2, arguments + 2);
    felsic_error error = {.message = "the input is cut short"};
    int32_t size[2];
    while (ok && fread(size, sizeof size, 1, stdin) == 1) {
        tiling_plan plan;
        ok = tiling_make_plan(&config, size[0], size[1], &plan, &error);
        int32_t counts[] = {plan.grid_rows, plan.grid_columns, plan.tile_count, plan.row_count};
        if (ok) fwrite(counts, sizeof counts, 1, stdout);
        if (ok && cutting) ok = cut(&config, &plan, size[0], size[1], &error);
    }
    if (!ok) fprintf(stderr, "%s\n", error.message);
    return !ok;
}
