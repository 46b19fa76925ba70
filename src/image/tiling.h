/* Cutting an image into the tower's tiles, and where each tile's rows go in the prompt. */
#ifndef FELSIC_IMAGE_TILING_H
#define FELSIC_IMAGE_TILING_H

#include "image/resize.h"

typedef enum {
    TILING_ANYRES, /* an overview, then a grid that is woven, unpadded and given newline rows */
    TILING_SPLIT,  /* a grid tile after tile, then an overview */
    TILING_CROP,   /* one tile, cut from the middle */
    TILING_WHOLE,  /* the whole image goes through the tower at once, as a grid of squares that each
                      yield a row */
} tiling_scheme;

enum { MAX_PINPOINTS = 128 };

typedef struct {
    tiling_scheme scheme;
    resize_filter filter;
    int tile_size; /* pixels on a side */
    int tile_side; /* prompt rows on a side: a tile yields its square */
    /* TILING_ANYRES */
    int pinpoint_count;
    struct {
        int height, width; /* multiples of tile_size */
    } pinpoints[MAX_PINPOINTS];
    /* TILING_SPLIT */
    int longest_edge; /* the image is first resized to this; 0 for no resize */
    bool split;
    /* TILING_CROP */
    int shortest_edge; /* the image is first resized to this; 0 to squeeze it into the tile */
    bool pad;          /* before that it is made square with `background` */
    uint8_t background[3];
    bool class_row; /* the tile yields one more row, ahead of its patches' */
    /* TILING_WHOLE, where tile_size is a square's */
    int min_pixels, max_pixels;
} tiling_config;

typedef struct {
    int width, height;
} image_extent;

typedef struct {
    image_extent scaled; /* with TILING_ANYRES or TILING_SPLIT: what it is first resized to */
    int grid_rows, grid_columns; /* both 0 when there is only the overview */
    int tile_count;              /* with the overview; 1 for a whole image */
    int row_count;               /* image rows in the prompt, with newline rows */
    int trim_rows, trim_columns; /* what unpadding drops from each edge of the woven grid */
} tiling_plan;

bool tiling_make_plan(const tiling_config *config, int width, int height, tiling_plan *plan,
                      felsic_error *error);

/* The long side at which an image of this width over height gives the model all that it can take.
 */
double tiling_useful_side(const tiling_config *config, double aspect);

/* Of each tile, unless it is a whole image. */
int tiling_tile_rows(const tiling_config *config);
size_t tiling_tile_bytes(const tiling_config *config, const tiling_plan *plan);

/* Fills `tiles` with squares of [tile_size, tile_size, 3], in the reference's order. */
bool tiling_cut(const tiling_config *config, const tiling_plan *plan, const felsic_image *image,
                thread_pool *pool, uint8_t *tiles, felsic_error *error);

/* Which of the image's rows a tile's `index`-th row becomes, or -1 if unpadding drops it. */
int tiling_row(const tiling_config *config, const tiling_plan *plan, int tile, int index);
/* With TILING_ANYRES: whether that row of the image ends a line of the grid. No tile supplies it.
 */
bool tiling_is_newline(const tiling_config *config, const tiling_plan *plan, int row);

#endif
