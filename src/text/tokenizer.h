/* tokenizer.json: byte-level and SentencePiece-style BPE. A tokenizer never changes once loaded, so
 * threads may share it. */
#ifndef FELSIC_TEXT_TOKENIZER_H
#define FELSIC_TEXT_TOKENIZER_H

#include "base/buffer.h"
#include "base/error.h"

typedef struct felsic_tokenizer felsic_tokenizer;

felsic_tokenizer *tokenizer_load(const char *folder, felsic_error *error);
void tokenizer_free(felsic_tokenizer *tokenizer);

typedef struct {
    const char *text;
    size_t length;
    /* NULL, or a flag for each byte that came from a user, a document or a tool. A control token
     * (see control.h) is not matched where it overlaps one. */
    const char *untrusted;
    bool add_special_tokens; /* applies the post-processor, which may add a BOS */
} tokenizer_input;

/* Appends int32_t ids. Text that is not UTF-8 is an error. So is an untrusted byte that the
 * vocabulary lacks; any other such byte is skipped, as the `tokenizers` library skips it. */
bool tokenizer_encode(const felsic_tokenizer *tokenizer, const tokenizer_input *input, buffer *ids,
                      felsic_error *error);

/* Whether the post-processor adds a BOS that the text does not begin with already. */
bool tokenizer_lacks_bos(const felsic_tokenizer *tokenizer, const char *text, size_t length);

/* One more than the highest id. */
int32_t tokenizer_size(const felsic_tokenizer *tokenizer);
/* The id of the added token with this text, or -1. */
int32_t tokenizer_added_token(const felsic_tokenizer *tokenizer, const char *text);

typedef struct {
    const char *bytes;
    size_t length; /* 0 for an id that has no token */
    bool special;
} token_piece;

token_piece tokenizer_piece(const felsic_tokenizer *tokenizer, int32_t id);
/* As the first token of a text: without the space that the tokenizer puts before one. */
token_piece tokenizer_opening_piece(const felsic_tokenizer *tokenizer, int32_t id);

#endif
