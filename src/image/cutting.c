/* The pixels of the tiles that tiling.c has planned. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "image/pixels.h"
#include "image/tiling.h"

static size_t tile_bytes(const tiling_config *config) {
    return (size_t)config->tile_size * config->tile_size * 3;
}

static size_t grid_bytes(const tiling_config *config, const tiling_plan *plan) {
    return tile_bytes(config) * plan->grid_rows * plan->grid_columns;
}

size_t tiling_tile_bytes(const tiling_config *config, const tiling_plan *plan) {
    return config->scheme == TILING_WHOLE ? grid_bytes(config, plan) : tile_bytes(config);
}

static image_extent grid_canvas(const tiling_config *config, const tiling_plan *plan) {
    return (image_extent){plan->grid_columns * config->tile_size,
                          plan->grid_rows * config->tile_size};
}

/* Replaces `*image` by a resized one, which `*owned` then holds. */
static bool rescale(const tiling_config *config, image_extent size, thread_pool *pool,
                    felsic_image *image, felsic_image *owned, felsic_error *error) {
    if (size.width == image->width && size.height == image->height) return true;
    felsic_image resized = {0};
    bool ok = image_allocate(&resized, size.width, size.height, 3, error) &&
              image_resize(image, config->filter, pool, &resized, error);
    image_release(owned);
    *image = *owned = resized;
    return ok;
}

/* Centres the image on a black canvas, and cuts that into tiles, row by row. */
static void cut_grid(const tiling_config *config, const tiling_plan *plan,
                     const felsic_image *image, uint8_t *tiles) {
    int size = config->tile_size;
    image_extent canvas = grid_canvas(config, plan);
    int left = (canvas.width - image->width) / 2, top = (canvas.height - image->height) / 2;
    memset(tiles, 0, grid_bytes(config, plan));
    for (int y = top; y < top + image->height; y++) {
        for (int x = left, count; x < left + image->width; x += count) {
            count = min_int(size - x % size, left + image->width - x);
            int index = y / size * plan->grid_columns + x / size;
            felsic_image tile = {size, size, tiles + index * tile_bytes(config)};
            memcpy(image_pixel(&tile, x % size, y % size), image_pixel(image, x - left, y - top),
                   (size_t)count * 3);
        }
    }
}

static bool cut_overview(const tiling_config *config, const felsic_image *image, thread_pool *pool,
                         uint8_t *tile, felsic_error *error) {
    felsic_image overview = {.width = config->tile_size, .height = config->tile_size};
    overview.pixels = tile;
    return image_resize(image, config->filter, pool, &overview, error);
}

/* Copies as much of the middle of one image as fits into the middle of another. */
static void copy_centred(const felsic_image *from, const felsic_image *to) {
    int width = min_int(from->width, to->width), height = min_int(from->height, to->height);
    for (int y = 0; y < height; y++)
        memcpy(image_pixel(to, (to->width - width) / 2, (to->height - height) / 2 + y),
               image_pixel(from, (from->width - width) / 2, (from->height - height) / 2 + y),
               (size_t)width * 3);
}

/* Replaces `*image` by a square one, which `*owned` then holds. */
static bool pad_to_square(const tiling_config *config, felsic_image *image, felsic_image *owned,
                          felsic_error *error) {
    int side = max_int(image->width, image->height);
    if (!image_allocate(owned, side, side, 3, error)) return false;
    for (size_t i = 0; i < (size_t)side * side; i++)
        memcpy(owned->pixels + i * 3, config->background, 3);
    copy_centred(image, owned);
    *image = *owned;
    return true;
}

static image_extent with_short_side(const felsic_image *image, int length) {
    double short_side = min_int(image->width, image->height),
           long_side = max_int(image->width, image->height);
    int other = (int)fmin(length * long_side / short_side, INT_MAX);
    return image->width <= image->height ? (image_extent){length, other}
                                         : (image_extent){other, length};
}

static bool cut_middle(const tiling_config *config, felsic_image image, thread_pool *pool,
                       uint8_t *pixels, felsic_error *error) {
    felsic_image owned = {0}, tile = {.width = config->tile_size, .height = config->tile_size};
    tile.pixels = pixels;
    bool ok = !config->pad || pad_to_square(config, &image, &owned, error);
    image_extent size = config->shortest_edge ? with_short_side(&image, config->shortest_edge)
                                              : (image_extent){tile.width, tile.height};
    ok = ok && rescale(config, size, pool, &image, &owned, error);
    if (ok)
        copy_centred(&image, &tile);
    else
        error_prefix(error, "the image, padded and resized for this model");
    image_release(&owned);
    return ok;
}

bool tiling_cut(const tiling_config *config, const tiling_plan *plan, const felsic_image *image,
                thread_pool *pool, uint8_t *tiles, felsic_error *error) {
    if (config->scheme == TILING_CROP) return cut_middle(config, *image, pool, tiles, error);
    felsic_image scaled = *image, owned = {0};
    image_extent canvas = grid_canvas(config, plan);
    bool has_grid = plan->grid_rows > 0, ok;
    if (config->scheme == TILING_WHOLE) {
        ok = rescale(config, canvas, pool, &scaled, &owned, error);
    } else if (config->scheme == TILING_ANYRES) {
        ok = cut_overview(config, image, pool, tiles, error) &&
             rescale(config, plan->scaled, pool, &scaled, &owned, error);
        tiles += tile_bytes(config);
    } else {
        /* Each resize starts from the one before, the overview's too. */
        uint8_t *last = tiles + (plan->tile_count - 1) * tile_bytes(config);
        ok = rescale(config, plan->scaled, pool, &scaled, &owned, error) &&
             (!has_grid || rescale(config, canvas, pool, &scaled, &owned, error)) &&
             cut_overview(config, &scaled, pool, last, error);
    }
    if (ok && has_grid) cut_grid(config, plan, &scaled, tiles);
    image_release(&owned);
    return ok;
}
