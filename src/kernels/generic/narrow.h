/* Q6 and Q4: weights that are stored in fewer bits, and expand exactly to Q8's bytes. So all three
 * have the same sums.
 *
 * Q6: a code c stands for 4c - 126. Three stored words hold three words' codes in their bytes' top
 *     six bits, and a fourth's, highest bits first, in what is left.
 * Q4: a cell is the 16 weights in the low or the high halves of a run's words. Its code c stands
 *     for cell_base + c * spacing. A block is a word of cells and then two words' codes to a word,
 *     low nibbles first. Each half of the word of cells has a byte for each run: the spacing in
 *     its low nibble and the centre in its high one. */
#ifndef FELSIC_KERNELS_GENERIC_NARROW_H
#define FELSIC_KERNELS_GENERIC_NARROW_H

#include "kernels/generic/vector.h"

enum {
    BLOCK_WORDS = BLOCK / 4,
    CELL = 2 * Q8_RUN,
    LEAST_SPACING = 2,
    CENTRE_STEP = 4,
    NARROW_BIAS = 128, /* of the expanded bytes, before Q8_WEIGHT_BIAS replaces it */
};

/* The biased level of a cell's code 0, from its spacing and its stored centre. */
#define CELL_BASE(spacing, centre) (NARROW_BIAS + CENTRE_STEP * ((centre)-8) - ((spacing)*15 >> 1))

INLINE vushort load_row(const char *block, int row) {
    return (vushort)vec_load(block + (size_t)row * PANEL_ROW_BYTES);
}

INLINE vint with_target_bias(vushort biased) {
    return (vint)(biased ^ (uint16_t)((NARROW_BIAS ^ Q8_WEIGHT_BIAS) * 0x0101));
}

INLINE void load_q6_run(const char *block, int half, vint *words) {
    UNROLLED for (int word = 0; word < Q8_RUN; word += 4) {
        vushort fourth = (vushort){0} + 0x0202;
        UNROLLED for (int i = 0; i < 3; i++) {
            vushort codes = load_row(block, (half * Q8_RUN + word) / 4 * 3 + i);
            words[word + i] = with_target_bias((codes & 0xfcfc) | 0x0202);
            fourth |= (codes & 0x0303) << (6 - 2 * i);
        }
        words[word + 3] = with_target_bias(fourth);
    }
}

typedef struct {
    vushort spacing, base;
} q4_cells;

/* The bare codes, a byte each. */
INLINE q4_cells load_q4_codes(const char *block, int half, vint *words) {
    UNROLLED for (int word = 0; word < Q8_RUN; word += 2) {
        vushort codes = load_row(block, 1 + (half * Q8_RUN + word) / 2);
        words[word] = (vint)(codes & 0x0f0f);
        words[word + 1] = (vint)(codes >> 4 & 0x0f0f);
    }
    vushort cells = load_row(block, 0) >> 8 * half, spacing = (cells & 15) + LEAST_SPACING;
    return (q4_cells){spacing, CELL_BASE(spacing, cells >> 4 & 15)};
}

/* Every level that a code is given fits a byte, so two at a time can be computed in 16 bits. */
INLINE void load_q4_run(const char *block, int half, vint *words) {
    q4_cells cells = load_q4_codes(block, half, words);
    UNROLLED for (int word = 0; word < Q8_RUN; word++) {
        words[word] = with_target_bias((vushort)words[word] * cells.spacing + cells.base * 0x0101);
    }
}

/* One vector's columns of a block's first or second run, as Q8 has them. */
INLINE void load_run(weight_format format, const char *block, int half, vint *words) {
    if (format == WEIGHTS_Q4) {
        load_q4_run(block, half, words);
    } else if (format == WEIGHTS_Q6) {
        load_q6_run(block, half, words);
    } else {
        UNROLLED for (int word = 0; word < Q8_RUN; word++) {
            words[word] = (vint)load_row(block, half * Q8_RUN + word);
        }
    }
}

#endif
