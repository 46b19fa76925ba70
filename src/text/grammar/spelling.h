/* Rules for characters and strings as they are written: in whole UTF-8, escaped if in JSON. */
#ifndef FELSIC_TEXT_GRAMMAR_SPELLING_H
#define FELSIC_TEXT_GRAMMAR_SPELLING_H

#include "base/buffer.h"
#include "text/characters.h"
#include "text/grammar/rules.h"

typedef enum { SPELLED_IN_JSON, SPELLED_BARE } spelling;

enum { LAST_CODE_POINT = 0x10FFFF };

/* Ranges in any order, which may overlap. */
typedef struct {
    code_range *ranges;
    int count, capacity;
} character_set;

void character_set_add(builder *b, character_set *self, int32_t first, int32_t last);
/* Reorders the ranges. */
character_set character_set_complement(builder *b, character_set self);

/* Each character in one way only: in JSON, escaped just where it must be. */
const rule *spell_character(builder *b, character_set set, spelling how);
/* In every way that there is. */
const rule *spell_any_character(builder *b, spelling how);
/* With its quotes, in JSON. */
const rule *spell_known_string(builder *b, const char *text, size_t length, spelling how);
/* Without quotes. */
const rule *spell_text_other_than(builder *b, const char **texts, int count, spelling how);
/* Adds the quotes, in JSON. */
const rule *spell_string(builder *b, const rule *text, spelling how);

/* Appends `text` as a JSON string. */
void append_json_string(buffer *json, const char *text, size_t length);

/* Where JSON may have whitespace: nothing, a space, or a line break and a short indent. */
const rule *spell_gap(builder *b);
const rule *spell_comma(builder *b);
const rule *spell_colon(builder *b);
/* `contents` is for one item or more. */
const rule *spell_brackets(builder *b, const char pair[2], const rule *contents, bool may_be_empty);

#endif
