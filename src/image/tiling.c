/* Sizes are worked out in doubles, operation for operation as transformers does it: a product that
 * lands just beside an integer changes a side by a pixel, and can change the grid. */
#include "image/tiling.h"

#include <limits.h>
#include <math.h>

#include "base/numbers.h"

/* Idefics3's processor holds its first resize to this, whatever the config says. */
enum { SPLIT_MAX_EDGE = 4096 };
/* Qwen's processor refuses an image that is longer than this. */
enum { WHOLE_MAX_ASPECT = 200 };

/* The pinpoint that keeps the most of the image's pixels, then the smallest, then the earliest. */
static image_extent best_pinpoint(const tiling_config *config, image_extent image) {
    image_extent best = {0};
    double best_kept = -1, best_area = 0;
    for (int i = 0; i < config->pinpoint_count; i++) {
        image_extent canvas = {config->pinpoints[i].width, config->pinpoints[i].height};
        double scale =
            fmin((double)canvas.width / image.width, (double)canvas.height / image.height);
        double kept = fmin(trunc(image.width * scale) * trunc(image.height * scale),
                           (double)image.width * image.height);
        double area = (double)canvas.width * canvas.height;
        if (kept > best_kept || (kept == best_kept && area < best_area)) {
            best = canvas;
            best_kept = kept;
            best_area = area;
        }
    }
    return best;
}

static image_extent fit_canvas(image_extent image, image_extent canvas) {
    double across = (double)canvas.width / image.width, down = (double)canvas.height / image.height;
    if (across < down)
        return (image_extent){canvas.width,
                              min_int((int)ceil(image.height * across), canvas.height)};
    return (image_extent){min_int((int)ceil(image.width * down), canvas.width), canvas.height};
}

/* Returns the row count. The reference rounds each quotient to 7 decimals and truncates it, which
 * is exact division for any side within IMAGE_MAX_SIDE. */
static int64_t plan_anyres(const tiling_config *config, image_extent image, tiling_plan *plan) {
    image_extent canvas = best_pinpoint(config, image);
    plan->scaled = fit_canvas(image, canvas);
    plan->grid_rows = canvas.height / config->tile_size;
    plan->grid_columns = canvas.width / config->tile_size;
    int64_t side = config->tile_side;
    int64_t rows = plan->grid_rows * side, columns = plan->grid_columns * side;
    if (image.width * rows > image.height * columns)
        plan->trim_rows = (int)((rows - image.height * columns / image.width) / 2);
    else
        plan->trim_columns = (int)((columns - image.width * rows / image.height) / 2);
    return side * side + (rows - 2LL * plan->trim_rows) * (columns - 2LL * plan->trim_columns + 1);
}

/* Keeps the aspect ratio. The short side is truncated, then raised to a multiple of `unit`. */
static image_extent with_long_side(image_extent image, int length, int unit) {
    double aspect = (double)image.width / image.height;
    bool wide = image.width >= image.height;
    int other = max_int(divide_up((int)(wide ? length / aspect : length * aspect), unit) * unit, 1);
    return wide ? (image_extent){length, other} : (image_extent){other, length};
}

static image_extent split_first_size(const tiling_config *config, image_extent image) {
    if (config->longest_edge == 0) return image;
    image_extent size = with_long_side(image, config->longest_edge, 2);
    bool too_long = max_int(size.width, size.height) > SPLIT_MAX_EDGE;
    return too_long ? with_long_side(size, SPLIT_MAX_EDGE, 1) : size;
}

/* Returns the row count. */
static int64_t plan_split(const tiling_config *config, image_extent image, tiling_plan *plan) {
    int tile = config->tile_size;
    image_extent size = plan->scaled = split_first_size(config, image);
    int long_tiles = divide_up(max_int(size.width, size.height), tile);
    if (config->split && long_tiles > 1) {
        image_extent canvas = with_long_side(size, long_tiles * tile, 1);
        plan->grid_rows = divide_up(canvas.height, tile);
        plan->grid_columns = divide_up(canvas.width, tile);
    }
    int64_t tiles = (int64_t)plan->grid_rows * plan->grid_columns + 1;
    return tiles * config->tile_side * config->tile_side;
}

/* Whole squares: the nearest count on each side, or as near as the limits on pixels allow. */
static bool plan_whole(const tiling_config *config, image_extent image, tiling_plan *plan,
                       felsic_error *error) {
    double width = image.width, height = image.height, unit = config->tile_size;
    if (fmax(width, height) / fmin(width, height) > WHOLE_MAX_ASPECT)
        return failure(error, FELSIC_UNSUPPORTED,
                       "an image of %dx%d is too narrow: this model takes sides of up to %d to 1",
                       image.width, image.height, WHOLE_MAX_ASPECT);
    double rows = nearbyint(height / unit), columns = nearbyint(width / unit),
           pixels = rows * columns * unit * unit;
    if (pixels > config->max_pixels) {
        double shrink = sqrt(height * width / config->max_pixels);
        rows = fmax(1, floor(height / shrink / unit));
        columns = fmax(1, floor(width / shrink / unit));
    } else if (pixels < config->min_pixels) {
        double grow = sqrt(config->min_pixels / (height * width));
        rows = ceil(height * grow / unit);
        columns = ceil(width * grow / unit);
    }
    if (!image_check_size((int64_t)(columns * unit), (int64_t)(rows * unit), error)) return false;
    *plan = (tiling_plan){.grid_rows = (int)rows,
                          .grid_columns = (int)columns,
                          .tile_count = 1,
                          .row_count = (int)(rows * columns)};
    return true;
}

double tiling_useful_side(const tiling_config *config, double aspect) {
    /* Where a model sets no limit, or one that would take hours: a letter page at 200 dpi. */
    static const double AMPLE_PIXELS = 1700 * 2200;
    double stretch = fmax(aspect, 1 / aspect), ample = sqrt(AMPLE_PIXELS * stretch), height = 0;
    switch (config->scheme) {
    case TILING_ANYRES:
        for (int i = 0; i < config->pinpoint_count; i++)
            height = fmax(height,
                          fmin(config->pinpoints[i].height, config->pinpoints[i].width / aspect));
        return round(height * fmax(aspect, 1));
    case TILING_SPLIT:
        return config->longest_edge ? min_int(config->longest_edge, SPLIT_MAX_EDGE) : ample;
    case TILING_CROP:
        return ceil(max_int(config->shortest_edge, config->tile_size) * stretch);
    default:
        return fmin(ample, sqrt(config->max_pixels * stretch));
    }
}

int tiling_tile_rows(const tiling_config *config) {
    return config->tile_side * config->tile_side + config->class_row;
}

bool tiling_make_plan(const tiling_config *config, int width, int height, tiling_plan *plan,
                      felsic_error *error) {
    *plan = (tiling_plan){0};
    if (!image_check_size(width, height, error)) return false;
    image_extent image = {width, height};
    if (config->scheme == TILING_WHOLE) return plan_whole(config, image, plan, error);
    int64_t rows = config->scheme == TILING_ANYRES  ? plan_anyres(config, image, plan)
                   : config->scheme == TILING_SPLIT ? plan_split(config, image, plan)
                                                    : tiling_tile_rows(config);
    int64_t tiles = (int64_t)plan->grid_rows * plan->grid_columns + 1;
    if (rows > INT_MAX || tiles > INT_MAX / config->tile_side / config->tile_side)
        return failure(error, FELSIC_TOO_LARGE, "an image of %dx%d would take %lld tiles", width,
                       height, (long long)tiles);
    plan->tile_count = (int)tiles;
    plan->row_count = (int)rows;
    return true;
}

static int kept_columns(const tiling_config *config, const tiling_plan *plan) {
    return plan->grid_columns * config->tile_side - 2 * plan->trim_columns;
}

bool tiling_is_newline(const tiling_config *config, const tiling_plan *plan, int row) {
    int woven = row - tiling_tile_rows(config), columns = kept_columns(config, plan);
    return woven >= 0 && woven % (columns + 1) == columns;
}

int tiling_row(const tiling_config *config, const tiling_plan *plan, int tile, int index) {
    int side = config->tile_side;
    if (config->scheme != TILING_ANYRES || tile == 0) return tile * side * side + index;
    int row = (tile - 1) / plan->grid_columns * side + index / side - plan->trim_rows;
    int column = (tile - 1) % plan->grid_columns * side + index % side - plan->trim_columns;
    int rows = plan->grid_rows * side - 2 * plan->trim_rows;
    int columns = kept_columns(config, plan);
    if (row < 0 || row >= rows || column < 0 || column >= columns) return -1;
    return side * side + row * (columns + 1) + column;
}
