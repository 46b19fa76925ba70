#include "text/added.h"

#include <stdlib.h>
#include <string.h>

#include "text/characters.h"
#include "text/control.h"

enum { MAX_TOKEN_BYTES = 1024 }; /* each byte of a text may begin a search that long */

typedef struct added_token {
    int32_t id;
    bool special, control, normalized, single_word, lstrip, rstrip;
    text_span content; /* only while loading */
} added_token;

/* Nodes are numbered from 1. */
typedef struct {
    added_token *token; /* that ends here, or NULL */
    int32_t child, sibling;
    char byte;
} trie_node;

static trie_node *node_at(const added_trie *trie, int32_t number) {
    return number ? (trie_node *)trie->nodes.data + number - 1 : NULL;
}

/* A NULL parent is the root. */
static trie_node *trie_step(const added_trie *trie, const trie_node *parent, char byte) {
    trie_node *node = node_at(trie, parent ? parent->child : trie->roots[(unsigned char)byte]);
    while (node && node->byte != byte) node = node_at(trie, node->sibling);
    return node;
}

/* The node of a key that is not empty, or NULL when memory runs out. */
static trie_node *trie_insert(added_trie *trie, text_span key) {
    /* Reserved first, so that nodes stay where they are during the walk. */
    if (!buffer_reserve(&trie->nodes, key.length * sizeof(trie_node))) return NULL;
    trie_node *node = NULL;
    for (size_t i = 0; i < key.length; i++) {
        trie_node *next = trie_step(trie, node, key.bytes[i]);
        if (!next) {
            int32_t *first = node ? &node->child : &trie->roots[(unsigned char)key.bytes[i]];
            trie_node fresh = {.sibling = *first, .byte = key.bytes[i]};
            buffer_append(&trie->nodes, &fresh, sizeof fresh);
            *first = (int32_t)(trie->nodes.length / sizeof fresh);
            next = node_at(trie, *first);
        }
        node = next;
    }
    return node;
}

int32_t added_tokens_id(const added_tokens *self, const char *content) {
    const trie_node *node = NULL;
    for (; *content; content++) {
        node = trie_step(&self->by_content, node, *content);
        if (!node) break;
    }
    return node && node->token ? node->token->id : NO_TOKEN;
}

static bool check_length(size_t length, felsic_error *error) {
    return length <= MAX_TOKEN_BYTES ||
           failure(error, FELSIC_TOO_LARGE, "a token has over %d bytes", MAX_TOKEN_BYTES);
}

static bool read_token(added_token *token, const json_object *item, felsic_error *error) {
    text_span content = token->content = component_text(json_member(item, "content"));
    if (!content.bytes || characters_valid_length(content.bytes, content.length) < content.length)
        return failure(error, FELSIC_BAD_INPUT, "a token's content is missing or not UTF-8");
    if (!check_length(content.length, error) ||
        !component_flag(item, "special", &token->special, error))
        return false;
    token->normalized = !token->special;
    return component_flag(item, "normalized", &token->normalized, error) &&
           component_flag(item, "single_word", &token->single_word, error) &&
           component_flag(item, "lstrip", &token->lstrip, error) &&
           component_flag(item, "rstrip", &token->rstrip, error);
}

/* As in the reference, the ids in the list are not read: a token has its id in the vocab, or else
 * the next one past the vocab's count. A token listed again keeps its id, and stays special. */
static bool read_tokens(added_tokens *self, const json_object *list, const json_object *spellings,
                        felsic_error *error) {
    int32_t next_id = json_object_object_length(spellings);
    for (size_t i = 0; i < json_list_length(list); i++) {
        added_token token = {0};
        if (!read_token(&token, json_object_array_get_idx(list, i), error)) return false;
        if (!token.content.length) continue;
        trie_node *node = trie_insert(&self->by_content, token.content);
        if (!node) return out_of_memory(error, "added tokens");
        bool has_nul = strlen(token.content.bytes) < token.content.length;
        token.id = has_nul ? NO_TOKEN : spelling_id(spellings, token.content.bytes);
        if (node->token) {
            token.id = node->token->id;
            token.special |= node->token->special;
        } else {
            node->token = &self->tokens[self->count++];
        }
        if (token.id == NO_TOKEN) token.id = next_id++;
        *node->token = token;
    }
    return true;
}

static bool index_normalized(added_tokens *self, added_token *token,
                             const text_normalizer *normalizer, felsic_error *error) {
    normalizer_scratch scratch = {0};
    flagged_text key = {token->content.bytes, token->content.length, NULL};
    bool done =
        normalizer_apply(normalizer, &key, &scratch, error) && check_length(key.length, error);
    if (done && key.length) {
        trie_node *node = trie_insert(&self->by_normalized, (text_span){key.bytes, key.length});
        if (node && !node->token) node->token = token;
        done = node || out_of_memory(error, "added tokens");
    }
    normalizer_scratch_free(&scratch);
    return done;
}

bool added_tokens_load(added_tokens *self, const json_object *list, const json_object *spellings,
                       const text_normalizer *normalizer, vocabulary *tokens, felsic_error *error) {
    if (list && !json_object_is_type(list, json_type_array))
        return failure(error, FELSIC_BAD_INPUT, "expected a list");
    self->tokens = allocate(json_list_length(list), sizeof *self->tokens, "added tokens", error);
    if (!self->tokens || !read_tokens(self, list, spellings, error)) return false;

    markup_languages markup = {.doctags = added_tokens_id(self, "<doctag>") != NO_TOKEN,
                               .html = added_tokens_id(self, "<blockquote>") != NO_TOKEN};
    for (size_t i = 0; i < self->count; i++) {
        added_token *token = &self->tokens[i];
        token->control = is_control_token(token->content.bytes, token->special, markup);
        tokens->entries[token->id].special = token->special;
        tokens->entries[token->id].control = token->control;
        if (!vocabulary_set(tokens, token->id, token->content, error) ||
            (token->normalized && !index_normalized(self, token, normalizer, error)))
            return false;
        token->content = (text_span){0};
    }
    return true;
}

void added_tokens_free(added_tokens *self) {
    free(self->tokens);
    buffer_free(&self->by_content.nodes);
    buffer_free(&self->by_normalized.nodes);
}

typedef struct {
    const added_token *token;
    size_t start, end;
} added_match;

static added_match longest_at(const added_scan *scan, size_t start) {
    const added_trie *trie =
        scan->normalized ? &scan->tokens->by_normalized : &scan->tokens->by_content;
    added_match match = {NULL, start, start + 1};
    const trie_node *node = NULL;
    bool untrusted = false;
    for (size_t at = start; at < scan->text.length; at++) {
        node = trie_step(trie, node, scan->text.bytes[at]);
        if (!node) break;
        untrusted |= scan->text.untrusted && scan->text.untrusted[at];
        const added_token *token = node->token;
        if (token && token->normalized == scan->normalized && !(token->control && untrusted))
            match = (added_match){token, start, at + 1};
    }
    return match;
}

static bool touches_word(flagged_text text, added_match match) {
    size_t rest = text.length - match.end;
    return (match.start && character_is_word(character_last(text.bytes, match.start).code)) ||
           (rest && character_is_word(character_first(text.bytes + match.end, rest).code));
}

static void take_spaces(const added_scan *scan, added_match *match) {
    flagged_text text = scan->text;
    if (match->token->lstrip && match->start < scan->taken) match->start = scan->taken;
    while (match->token->lstrip && match->start > scan->taken) {
        character last = character_last(text.bytes, match->start);
        if (!character_is_space(last.code)) break;
        match->start -= last.length;
    }
    if (match->token->rstrip && match->end < scan->taken) match->end = scan->taken;
    while (match->token->rstrip && match->end < text.length) {
        character next = character_first(text.bytes + match->end, text.length - match->end);
        if (!character_is_space(next.code)) break;
        match->end += next.length;
    }
}

/* As in the reference, the search resumes where a token's own text ends, so a token of spaces may
 * match among spaces that the last one took. */
bool added_scan_next(added_scan *scan, flagged_text *before, int32_t *id) {
    size_t taken = scan->taken, length = scan->text.length;
    while (scan->searched < length) {
        added_match match = longest_at(scan, scan->searched);
        scan->searched = match.end;
        if (!match.token || (match.token->single_word && touches_word(scan->text, match))) continue;
        take_spaces(scan, &match);
        if (match.start >= match.end) continue;
        *before = flagged_slice(scan->text, taken, match.start > taken ? match.start : taken);
        *id = match.token->id;
        scan->taken = match.end;
        return true;
    }
    if (taken == length) return false;
    *before = flagged_slice(scan->text, taken, length);
    *id = NO_TOKEN;
    scan->taken = length;
    return true;
}
