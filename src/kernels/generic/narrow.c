/* Choosing the codes of Q6 and Q4, which narrow.h describes. A lane works on one cell. */
#include "kernels/generic/narrow.h"

#include "kernels/generic/rotation.h"

enum { CELLS = Q8_GROUP / CELL, BLOCK_CELLS = BLOCK / CELL, MOST_SPACING = LEAST_SPACING + 15 };

/* Leaves room for half the widest spacing, so that the nearest level always fits a byte. */
#define Q4_LIMIT (127 - MOST_SPACING / 2.0F)
#define Q6_LIMIT 127.5F

/* [place in the cell][cell] */
typedef struct {
    _Alignas(64) float values[CELL][CELLS]; /* in steps */
    float levels[CELL][CELLS];
    int32_t codes[CELL][CELLS];
    int32_t headers[CELLS];
} cell_group;

/* Cells are numbered by block, then run, then half; places by word, then byte. */
INLINE int value_index(int cell, int place) {
    int word = cell / 2 % 2 * Q8_RUN + place / 2, byte = cell % 2 * 2 + place % 2;
    return cell / BLOCK_CELLS * BLOCK + byte * BLOCK_WORDS + word;
}

INLINE vfloat clamp(vfloat v, float least, float most) {
    return -vec_max(vec_splat(-most), -vec_max(vec_splat(least), v));
}

INLINE vfloat nearest(vfloat v, float least, float most) {
    return vec_to_float(vec_round(clamp(v, least, most)));
}

/* Levels base + code * spacing. */
typedef struct {
    vfloat base, spacing;
    float last_code;
} ladder;

INLINE ladder q4_ladder(vfloat spacing, vfloat centre) {
    vint base = CELL_BASE(vec_round(spacing), vec_round(centre)) - NARROW_BIAS;
    return (ladder){vec_to_float(base), spacing, 15};
}

/* Gives the squared error, and with `keep` writes the codes and levels. */
INLINE vfloat fit(cell_group *group, int first, ladder rungs, bool keep) {
    vfloat inverse = 1 / rungs.spacing, squares = {0};
    for (int place = 0; place < CELL; place++) {
        vfloat above = vec_load(&group->values[place][first]) - rungs.base;
        vfloat code = nearest(above * inverse, 0, rungs.last_code);
        vfloat error = vec_fma(code, -rungs.spacing, above);
        squares = vec_fma(error, error, squares);
        if (!keep) continue;
        vec_store(&group->codes[place][first], (vfloat)vec_round(code));
        vec_store(&group->levels[place][first], vec_fma(code, rungs.spacing, rungs.base));
    }
    return squares;
}

/* Tries the ladders near the one that just spans the cell. */
INLINE void fit_q4(cell_group *group, int first) {
    vfloat high = vec_splat(-INFINITY), negated_low = high;
    for (int place = 0; place < CELL; place++) {
        high = vec_max(high, vec_load(&group->values[place][first]));
        negated_low = vec_max(negated_low, -vec_load(&group->values[place][first]));
    }
    vfloat middle = nearest((high - negated_low) / (2 * CENTRE_STEP) + 8, 0, 15);
    vfloat shift = (middle - 8) * CENTRE_STEP;
    vfloat spanning = vec_max(high - shift, negated_low + shift) / 7.5F;

    vfloat least = vec_splat(INFINITY), best_spacing = {0}, best_centre = {0};
    for (int wider = -2; wider <= 1; wider++) {
        vfloat spacing = nearest(spanning + (float)wider, LEAST_SPACING, MOST_SPACING);
        for (int higher = -1; higher <= 1; higher++) {
            vfloat centre = clamp(middle + (float)higher, 0, 15);
            vfloat squares = fit(group, first, q4_ladder(spacing, centre), false);
            vint better = squares < least;
            least = vec_select(better, squares, least);
            best_spacing = vec_select(better, spacing, best_spacing);
            best_centre = vec_select(better, centre, best_centre);
        }
    }
    fit(group, first, q4_ladder(best_spacing, best_centre), true);
    vec_store(group->headers + first,
              (vfloat)vec_round(best_spacing - LEAST_SPACING + best_centre * 16));
}

/* Gives the factor on the step that leaves the least error, or 0 if a cell is too long. */
INLINE float fit_group(weight_format format, cell_group *group, int cells) {
    vfloat products = {0}, squares = {0}, longest = {0};
    for (int first = 0; first < cells; first += LANES) {
        if (format == WEIGHTS_Q4)
            fit_q4(group, first);
        else
            fit(group, first, (ladder){vec_splat(-126), vec_splat(4), 63}, true);
        vfloat lengths = {0};
        for (int place = 0; place < CELL; place++) {
            vfloat level = vec_select(vec_lane_numbers() < cells - first,
                                      vec_load(&group->levels[place][first]), (vfloat){0});
            products = vec_fma(level, vec_load(&group->values[place][first]), products);
            lengths = vec_fma(level, level, lengths);
        }
        squares += lengths;
        longest = vec_max(longest, lengths);
    }
#ifdef Q8_SHORT_SUMS
    if (vec_largest(longest) > (WEIGHT_RUN_LENGTH + 2) * (WEIGHT_RUN_LENGTH + 2)) return 0;
#endif
    return fmaxf(vec_sum(products), FLT_MIN) / fmaxf(vec_sum(squares), 1);
}

/* Returns the scale. */
INLINE float quantize(weight_format format, const float *values, int count, cell_group *group) {
    vfloat rotated[Q8_GROUP / LANES] = {0};
    rotate(values, count, rotated);
    float step = weight_step(rotated, count, format == WEIGHTS_Q4 ? Q4_LIMIT : Q6_LIMIT);
    if (!isfinite(step)) return NAN;
    for (;;) {
        step *= 1.015F; /* until rounding leaves every cell short enough: nearly always at once */
        float inverse = 1 / step;
        for (int cell = 0; cell < CELLS; cell++) {
            UNROLLED for (int place = 0; place < CELL; place++) {
                group->values[place][cell] =
                    ((const float *)rotated)[value_index(cell, place)] * inverse;
            }
        }
        float factor = fit_group(format, group, count / CELL);
        if (factor > 0) return step * factor / (float)rotation_size(count);
    }
}

/* One word's four codes, a byte each. */
INLINE uint32_t word_codes(const cell_group *group, int block, int word) {
    int cell = block * BLOCK_CELLS + word / Q8_RUN * 2, place = word % Q8_RUN * 2;
    uint32_t codes = 0;
    UNROLLED for (int byte = 0; byte < 4; byte++) {
        codes |= (uint32_t)group->codes[place + byte % 2][cell + byte / 2] << 8 * byte;
    }
    return codes;
}

INLINE void store_q6(const cell_group *group, int block, uint32_t *stored) {
    for (int word = 0; word < BLOCK_WORDS; word += 4) {
        uint32_t fourth = word_codes(group, block, word + 3);
        for (int i = 0; i < 3; i++)
            *stored++ =
                word_codes(group, block, word + i) << 2 | (fourth >> (4 - 2 * i) & 0x03030303);
    }
}

INLINE void store_q4(const cell_group *group, int block, uint32_t *stored) {
    const int32_t *headers = group->headers + (size_t)block * BLOCK_CELLS;
    *stored++ = (uint32_t)(headers[0] | headers[2] << 8) | (uint32_t)(headers[1] | headers[3] << 8)
                                                               << 16;
    for (int word = 0; word < BLOCK_WORDS; word += 2)
        *stored++ = word_codes(group, block, word) | word_codes(group, block, word + 1) << 4;
}

INLINE void pack(weight_format format, const float *row, int inputs, char *panel, int column) {
    int width = padded_width(inputs);
    cell_group group = {0};
    for (int first = 0; first < width; first += Q8_GROUP) {
        int count = min_int(Q8_GROUP, width - first);
        float scale = quantize(format, row + first, count, &group);
        panel = write_column(&scale, 1, panel, column);
        for (int block = 0; block < count / BLOCK; block++) {
            uint32_t stored[BLOCK_WORDS];
            if (format == WEIGHTS_Q4)
                store_q4(&group, block, stored);
            else
                store_q6(&group, block, stored);
            panel = write_column(stored, weight_layout_of(format).block_words, panel, column);
        }
    }
}

static void pack_q6(const float *row, int inputs, char *panel, int column) {
    pack(WEIGHTS_Q6, row, inputs, panel, column);
}

static void pack_q4(const float *row, int inputs, char *panel, int column) {
    pack(WEIGHTS_Q4, row, inputs, panel, column);
}

void PER_TARGET(fill_narrow)(kernel_table *table) {
    table->matmul[WEIGHTS_Q6].pack = pack_q6;
    table->matmul[WEIGHTS_Q4].pack = pack_q4;
}
