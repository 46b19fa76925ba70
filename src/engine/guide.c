#include "engine/guide.h"

#include <math.h>
#include <stdlib.h>

static const char WHAT[] = "the grammar's vocabulary";

bool guide_is_end_token(const guide *self, int32_t id) {
    for (int i = 0; i < self->model->end_token_count; i++)
        if (self->model->end_tokens[i] == id) return true;
    return false;
}

bool guide_spells(const guide *self, token_piece piece) {
    return !piece.special || dialect_has_marker(self->speech, piece.bytes, piece.length);
}

/* Of length 0 for a token that a grammar cannot choose. */
static token_piece usable_piece(const guide *self, int32_t id) {
    token_piece piece = tokenizer_piece(self->tokenizer, id);
    if (piece.length > LONGEST_TOKEN || !guide_spells(self, piece) || guide_is_end_token(self, id))
        piece.length = 0;
    return piece;
}

bool guide_prepare(guide *self, felsic_error *error) {
    if (self->masked) return true;
    trie_token *tokens = allocate(self->model->vocab_size, sizeof *tokens, WHAT, error);
    if (!tokens) return false;
    int count = 0;
    for (int32_t id = 0; id < self->model->vocab_size; id++) {
        token_piece piece = usable_piece(self, id);
        if (piece.length) tokens[count++] = (trie_token){piece.bytes, piece.length, id};
    }
    token_trie_free(&self->trie);
    if (token_trie_build(&self->trie, tokens, count, error))
        self->masked = allocate(self->model->vocab_size, sizeof *self->masked, WHAT, error);
    free(tokens);
    return self->masked;
}

void guide_free(guide *self) {
    token_trie_free(&self->trie);
    free(self->masked);
}

static state_id follow_token(const guide *self, matcher *grammar, state_id from, int32_t id) {
    token_piece piece = usable_piece(self, id);
    return piece.length ? matcher_follow(grammar, from, piece.bytes, piece.length) : STATE_DEAD;
}

bool guide_allows(const guide *self, answer_reader *answer, int32_t id, bool may_end) {
    if (guide_is_end_token(self, id)) return may_end && reader_may_end(answer);
    return follow_token(self, &answer->matcher, answer->matcher.current, id) != STATE_DEAD;
}

const float *guide_mask(const guide *self, answer_reader *answer, const float *scores,
                        bool may_end) {
    const model_description *model = self->model;
    for (int32_t id = 0; id < model->vocab_size; id++) self->masked[id] = -INFINITY;
    token_trie_mask(&self->trie, &answer->matcher, scores, self->masked);
    for (int i = 0; i < model->end_token_count && may_end && reader_may_end(answer); i++) {
        int32_t id = model->end_tokens[i];
        if (id >= 0 && id < model->vocab_size) self->masked[id] = scores[id];
    }
    return self->masked;
}

static size_t forced_text(matcher *grammar, char text[LONGEST_TOKEN]) {
    size_t length = 0;
    for (state_id at = grammar->current; length < LONGEST_TOKEN; length++) {
        int byte = matcher_forced_byte(grammar, at);
        if (byte < 0) break;
        text[length] = (char)byte;
        at = matcher_step(grammar, at, byte);
    }
    return length;
}

int32_t guide_forced_marker(const guide *self, answer_reader *answer) {
    char text[LONGEST_TOKEN];
    size_t length = forced_text(&answer->matcher, text);
    trie_token first = token_trie_longest(&self->trie, text, length);
    return dialect_has_marker(self->speech, first.bytes, first.length) ? first.id : -1;
}

int guide_draft(const guide *self, answer_reader *answer, int32_t *drafts, int guessed, int most) {
    int allowed = 0, forced = 0;
    size_t guessed_length = 0;
    for (state_id at = answer->matcher.current; allowed < guessed; allowed++) {
        at = follow_token(self, &answer->matcher, at, drafts[allowed]);
        if (at == STATE_DEAD) break;
        guessed_length += usable_piece(self, drafts[allowed]).length;
    }
    char text[LONGEST_TOKEN];
    size_t length = forced_text(&answer->matcher, text);
    if (length <= guessed_length) return allowed;
    for (size_t done = 0; forced < most; forced++) {
        trie_token next = token_trie_longest(&self->trie, text + done, length - done);
        if (next.id < 0) break;
        drafts[forced] = next.id;
        done += next.length;
    }
    return forced;
}
