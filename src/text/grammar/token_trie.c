#include "text/grammar/token_trie.h"

#include <stdlib.h>
#include <string.h>

static int compare_tokens(const void *first, const void *second) {
    const trie_token *a = first, *b = second;
    int order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
    return order ? order : a->length != b->length ? (int)(a->length - b->length) : a->id - b->id;
}

/* The last byte is never shared, so that two tokens of the same bytes get a node each. */
static int shared_bytes(const trie_token *tokens, int index) {
    if (index == 0) return 0;
    const trie_token *token = &tokens[index], *before = token - 1;
    size_t count = 0;
    while (count + 1 < token->length && count < before->length &&
           token->bytes[count] == before->bytes[count])
        count++;
    return (int)count;
}

static void measure_plain_heights(token_trie *self) {
    for (int at = self->count - 1; at >= 0; at--) {
        trie_node *node = &self->nodes[at];
        int below = 0;
        bool plain = is_plain_byte(node->byte);
        for (int child = at + 1; child < node->end; child = self->nodes[child].end) {
            plain &= self->nodes[child].plain_height > 0;
            below = max_int(below, self->nodes[child].plain_height);
        }
        node->plain_height = plain ? below + 1 : 0;
    }
}

bool token_trie_build(token_trie *self, trie_token *tokens, int count, felsic_error *error) {
    qsort(tokens, count, sizeof *tokens, compare_tokens);
    size_t total = 0;
    for (int i = 0; i < count; i++) total += tokens[i].length - shared_bytes(tokens, i);
    *self = (token_trie){allocate(total, sizeof *self->nodes, "the vocabulary's trie", error), 0};
    if (!self->nodes) return false;
    int path[LONGEST_TOKEN] = {0}, depth = 0;
    for (int i = 0; i < count; i++) {
        for (int shared = shared_bytes(tokens, i); depth > shared;)
            self->nodes[path[--depth]].end = self->count;
        for (; depth < (int)tokens[i].length; depth++) {
            path[depth] = self->count++;
            self->nodes[path[depth]] =
                (trie_node){-1, (int32_t)total, tokens[i].bytes[depth], depth, 0};
        }
        self->nodes[self->count - 1].token = tokens[i].id;
    }
    measure_plain_heights(self);
    return true;
}

void token_trie_free(token_trie *self) {
    free(self->nodes);
    *self = (token_trie){0};
}

/* A node without a token repeats the last leaf's, which is faster than a branch. */
static const trie_node *allow_subtree(const trie_node *node, const trie_node *end,
                                      const float *scores, float *masked) {
    for (int32_t last = end[-1].token; node < end; node++) {
        int32_t id = node->token < 0 ? last : node->token;
        masked[id] = scores[id];
    }
    return end;
}

void token_trie_mask(const token_trie *self, matcher *grammar, const float *scores, float *masked) {
    state_id states[LONGEST_TOKEN + 1] = {grammar->current};
    const trie_node *node = self->nodes, *end = node + self->count;
    while (node < end) {
        state_id from = states[node->depth];
        if (node->plain_height && node->plain_height <= matcher_state(grammar, from)->plain_room) {
            node = allow_subtree(node, self->nodes + node->end, scores, masked);
            continue;
        }
        state_id next = matcher_step(grammar, from, node->byte);
        if (next == STATE_DEAD) {
            node = self->nodes + node->end;
            continue;
        }
        states[node->depth + 1] = next;
        if (node->token >= 0) masked[node->token] = scores[node->token];
        node++;
    }
}

trie_token token_trie_longest(const token_trie *self, const char *text, size_t length) {
    trie_token longest = {.bytes = text, .id = -1};
    for (int at = 0; at < self->count;) {
        const trie_node *node = &self->nodes[at];
        bool matches = node->depth < length && node->byte == (uint8_t)text[node->depth];
        if (matches && node->token >= 0)
            longest = (trie_token){text, node->depth + 1U, node->token};
        at = matches ? at + 1 : node->end;
    }
    return longest;
}
