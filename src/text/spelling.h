/* How tokenizer.json spells the bytes of a token, as its decoder tells. Byte-level BPE has one
 * printable character for each byte. SentencePiece-style BPE has the text itself, with a marker for
 * a space and tokens such as <0x0A> for single bytes. */
#ifndef FELSIC_TEXT_SPELLING_H
#define FELSIC_TEXT_SPELLING_H

#include "base/buffer.h"
#include "text/component.h"

typedef struct {
    bool byte_level, byte_tokens;
    space_marker marker; /* empty for none */
    size_t trimmed;      /* how many leading spaces of a text's first token are not part of it */
} spelling_rules;

/* `byte_level` is what the pre-tokenizer says, and the decoder must agree. */
bool spelling_rules_load(spelling_rules *self, const json_object *root, bool byte_level,
                         felsic_error *error);

/* Returns the count of `bytes`, which is at most the spelling's length. */
size_t unspell(const spelling_rules *rules, text_span spelling, char *bytes);
/* Replaces the contents of `spelling` with the byte-level one. */
bool spell_bytes(text_span bytes, buffer *spelling);

#endif
