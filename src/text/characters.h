/* UTF-8, and classes of characters as the `tokenizers` library sees them. */
#ifndef FELSIC_TEXT_CHARACTERS_H
#define FELSIC_TEXT_CHARACTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int32_t code;
    size_t length; /* in bytes; 0 where the text is not UTF-8 */
} character;

typedef struct {
    int32_t first, last;
} code_range;

/* The first and last characters of a text that is not empty. */
character character_first(const char *text, size_t length);
character character_last(const char *text, size_t length);

/* The offset of the first byte that is not UTF-8, or `length`. */
size_t characters_valid_length(const char *text, size_t length);

bool character_is_space(int32_t code);
bool character_is_word(int32_t code);

/* Where PCRE2 10.42 (Unicode 14) and the reference (Unicode 16) may disagree on a letter, its case,
 * a mark, a number or a space: an old character of the reference's class and of the same length in
 * UTF-8. Otherwise `code`. */
int32_t character_stand_in(int32_t code);

/* True for characters that the reference's normal forms (Unicode 9) neither change, move nor join,
 * though utf8proc's might. */
bool character_is_inert(int32_t code);

#endif
