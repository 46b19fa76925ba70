/* Q6 and Q4: weights that are stored in fewer bits, and expand exactly to Q8's bytes. A slab is
 * expanded once into the first-level cache, so that one tile serves all three.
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

INLINE vushort load_halves(const char *source) {
    return (vushort)vec_load(source);
}

INLINE void store_word(char *words, int word, vushort biased) {
    vec_store(words + (size_t)word * PANEL_ROW_BYTES,
              (vfloat)(biased ^ (uint16_t)((NARROW_BIAS ^ Q8_WEIGHT_BIAS) * 0x0101)));
}

/* These two expand one vector's columns of a block. */
INLINE void expand_q6(const char *stored, char *words) {
    UNROLLED for (int word = 0; word < BLOCK_WORDS; word += 4) {
        vushort fourth = (vushort){0} + 0x0202;
        UNROLLED for (int i = 0; i < 3; i++, stored += PANEL_ROW_BYTES) {
            vushort codes = load_halves(stored);
            store_word(words, word + i, (codes & 0xfcfc) | 0x0202);
            fourth |= (codes & 0x0303) << (6 - 2 * i);
        }
        store_word(words, word + 3, fourth);
    }
}

/* Every level that a code is given fits a byte, so two at a time can be computed in 16 bits. */
INLINE void expand_q4(const char *stored, char *words) {
    vushort cells = load_halves(stored);
    UNROLLED for (int first = 0; first < BLOCK_WORDS; first += Q8_RUN, cells >>= 8) {
        vushort spacing = (cells & 15) + LEAST_SPACING;
        vushort base = CELL_BASE(spacing, cells >> 4 & 15) * 0x0101;
        UNROLLED for (int word = first; word < first + Q8_RUN; word += 2) {
            vushort codes = load_halves(stored += PANEL_ROW_BYTES);
            store_word(words, word, (codes & 0x0f0f) * spacing + base);
            store_word(words, word + 1, (codes >> 4 & 0x0f0f) * spacing + base);
        }
    }
}

#endif
