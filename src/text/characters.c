#include "text/characters.h"

#include <utf8proc.h>

#include "base/numbers.h"

/* Added by Unicode 15 and 16. */
static const code_range NEW_LETTERS[] = {
    {0x1C89, 0x1C8A},   {0xA7CB, 0xA7CD},   {0xA7DA, 0xA7DC},   {0x105C0, 0x105F3},
    {0x10D4A, 0x10D65}, {0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x1123F, 0x11240},
    {0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E}, {0x11390, 0x113B5},
    {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0},
    {0x11F02, 0x11F02}, {0x11F04, 0x11F10}, {0x11F12, 0x11F33}, {0x1342F, 0x1342F},
    {0x13441, 0x13446}, {0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D40, 0x16D6C},
    {0x18CFF, 0x18CFF}, {0x1B132, 0x1B132}, {0x1B155, 0x1B155}, {0x1DF25, 0x1DF2A},
    {0x1E030, 0x1E06D}, {0x1E4D0, 0x1E4EB}, {0x1E5D0, 0x1E5ED}, {0x1E5F0, 0x1E5F0},
    {0x2B739, 0x2B739}, {0x2EBF0, 0x2EE5D}, {0x31350, 0x323AF},
};
static const code_range NEW_NUMBERS[] = {
    {0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9}, {0x11F50, 0x11F59},
    {0x16130, 0x16139}, {0x16D70, 0x16D79}, {0x1CCF0, 0x1CCF9}, {0x1D2C0, 0x1D2D3},
    {0x1E4F0, 0x1E4F9}, {0x1E5F1, 0x1E5FA},
};

static const code_range NEW_CAPITALS[] = {
    {0x1C89, 0x1C89}, {0xA7CB, 0xA7CC}, {0xA7DA, 0xA7DA}, {0xA7DC, 0xA7DC}, {0x10D50, 0x10D65}};
static const code_range NEW_SMALL_LETTERS[] = {
    {0x1C8A, 0x1C8A}, {0xA7CD, 0xA7CD}, {0xA7DB, 0xA7DB}, {0x10D70, 0x10D85}, {0x1DF25, 0x1DF2A}};
static const code_range NEW_MARKS[] = {
    {0x897, 0x897},     {0xCF3, 0xCF3},     {0xECE, 0xECE},     {0x10D69, 0x10D6D},
    {0x10EFC, 0x10EFF}, {0x11241, 0x11241}, {0x113B8, 0x113C0}, {0x113C2, 0x113C2},
    {0x113C5, 0x113C5}, {0x113C7, 0x113CA}, {0x113CC, 0x113D0}, {0x113D2, 0x113D2},
    {0x113E1, 0x113E2}, {0x11F00, 0x11F01}, {0x11F03, 0x11F03}, {0x11F34, 0x11F3A},
    {0x11F3E, 0x11F42}, {0x11F5A, 0x11F5A}, {0x13440, 0x13440}, {0x13447, 0x13455},
    {0x1611E, 0x1612F}, {0x1E08F, 0x1E08F}, {0x1E4EC, 0x1E4EF}, {0x1E5EE, 0x1E5EF},
};

/* Added by Unicode 10 to 14, with a combining class or a decomposition. */
static const code_range NEW_TO_NORMALIZING[] = {
    {0x7FD, 0x7FD},     {0x898, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},
    {0xC3C, 0xC3C},     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},
    {0x1ABF, 0x1ACE},   {0x1DF6, 0x1DFA},   {0x32FF, 0x32FF},   {0xA7F2, 0xA7F4},
    {0xA82C, 0xA82C},   {0xAB69, 0xAB69},   {0x10781, 0x107BA}, {0x10D24, 0x10D27},
    {0x10EAB, 0x10EAC}, {0x10F46, 0x10F50}, {0x10F82, 0x10F85}, {0x11070, 0x11070},
    {0x1133B, 0x1133B}, {0x1145E, 0x1145E}, {0x11839, 0x1183A}, {0x11930, 0x11943},
    {0x119E0, 0x119E0}, {0x11A34, 0x11A34}, {0x11A47, 0x11A47}, {0x11A99, 0x11A99},
    {0x11D42, 0x11D45}, {0x11D97, 0x11D97}, {0x16FF0, 0x16FF1}, {0x1E130, 0x1E136},
    {0x1E2AE, 0x1E2AE}, {0x1E2EC, 0x1E2EF}, {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9},
};

/* Old characters of each class, of three and of four bytes. */
static const struct {
    const code_range *ranges;
    size_t count;
    int32_t narrow, wide;
} STAND_INS[] = {
    {NEW_CAPITALS, COUNT_OF(NEW_CAPITALS), 0x1E00, 0x10400},
    {NEW_SMALL_LETTERS, COUNT_OF(NEW_SMALL_LETTERS), 0x1E01, 0x10428},
    {NEW_LETTERS, COUNT_OF(NEW_LETTERS), 0xA500, 0x10000},
    {NEW_NUMBERS, COUNT_OF(NEW_NUMBERS), 0xA620, 0x104A0},
    {NEW_MARKS, COUNT_OF(NEW_MARKS), 0x20D0, 0x101FD},
};

/* Symbols that count as alphabetic: letters in circles and squares. */
static const code_range ENCLOSED_LETTERS[] = {
    {0x24B6, 0x24E9}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}};

enum {
    MONGOLIAN_VOWEL_SEPARATOR = 0x180E, /* a space to PCRE2 alone */
    ZERO_WIDTH_NON_JOINER = 0x200C,
    ZERO_WIDTH_JOINER = 0x200D,
    INVISIBLE_SEPARATOR = 0x2063,
    HANGUL_VOWEL_O_YAE = 0x11A7, /* utf8proc 2.8 loses it after a syllable */
};

static bool in_sorted_ranges(int32_t code, const code_range *ranges, size_t count) {
    for (size_t i = 0; i < count && ranges[i].first <= code; i++)
        if (code <= ranges[i].last) return true;
    return false;
}

character character_first(const char *text, size_t length) {
    int32_t code = (unsigned char)*text;
    if (code < 0x80) return (character){code, 1};
    utf8proc_ssize_t used =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)length, &code);
    return (character){code, used > 0 ? (size_t)used : 0};
}

character character_last(const char *text, size_t length) {
    size_t start = length - 1;
    while (start > 0 && (text[start] & 0xC0) == 0x80) start--;
    return character_first(text + start, length - start);
}

size_t characters_valid_length(const char *text, size_t length) {
    size_t at = 0;
    for (size_t step = 1; step && at < length; at += step)
        step = character_first(text + at, length - at).length;
    return at;
}

bool character_is_space(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return (code >= '\t' && code <= '\r') || code == 0x85 ||
           (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool character_is_word(int32_t code) {
    utf8proc_category_t category = utf8proc_category(character_stand_in(code));
    /* From LU to NL lie the letters, the marks, the digits and the letter-like numbers. */
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC || code == ZERO_WIDTH_NON_JOINER ||
           code == ZERO_WIDTH_JOINER ||
           in_sorted_ranges(code, ENCLOSED_LETTERS, COUNT_OF(ENCLOSED_LETTERS));
}

int32_t character_stand_in(int32_t code) {
    if (code == MONGOLIAN_VOWEL_SEPARATOR) return INVISIBLE_SEPARATOR;
    /* Nothing new lies among punctuation and the common CJK characters, or past them in the plane.
     */
    if ((code >= 0x2000 && code < 0xA700) || (code >= 0xA800 && code <= 0xFFFF)) return code;
    for (size_t i = 0; i < COUNT_OF(STAND_INS); i++)
        if (in_sorted_ranges(code, STAND_INS[i].ranges, STAND_INS[i].count))
            return code <= 0xFFFF ? STAND_INS[i].narrow : STAND_INS[i].wide;
    return code;
}

bool character_is_inert(int32_t code) {
    return code == HANGUL_VOWEL_O_YAE || character_stand_in(code) != code ||
           in_sorted_ranges(code, NEW_TO_NORMALIZING, COUNT_OF(NEW_TO_NORMALIZING));
}
