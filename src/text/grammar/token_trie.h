/* The tokens that a grammar may choose from, arranged by their bytes. A zeroed trie is empty. */
#ifndef FELSIC_TEXT_GRAMMAR_TOKEN_TRIE_H
#define FELSIC_TEXT_GRAMMAR_TOKEN_TRIE_H

#include "text/grammar/matcher.h"

enum { LONGEST_TOKEN = 256 }; /* bytes; a longer one is left out */

typedef struct {
    const char *bytes;
    size_t length;
    int32_t id;
} trie_token;

typedef struct {
    int32_t token; /* that ends here, or -1 */
    int32_t end;   /* the node after its last descendant */
    uint8_t byte, depth;
    uint16_t plain_height; /* the most bytes from here to a token's end if all are plain, or 0 */
} trie_node;

typedef struct {
    trie_node *nodes; /* each before its descendants */
    int count;
} token_trie;

/* Reorders `tokens`, which have from 1 to LONGEST_TOKEN bytes each. */
bool token_trie_build(token_trie *self, trie_token *tokens, int count, felsic_error *error);
void token_trie_free(token_trie *self);

/* Copies the scores of the tokens that may come next, and leaves the rest of `masked` alone. */
void token_trie_mask(const token_trie *self, matcher *grammar, const float *scores, float *masked);

/* The longest token that `text` begins with; its id is -1 if there is none. */
trie_token token_trie_longest(const token_trie *self, const char *text, size_t length);

#endif
