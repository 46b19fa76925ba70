#include "text/merging.h"

#include <string.h>

enum { NO_SYMBOL = -1 };

typedef struct {
    int32_t id, previous, next;
    int32_t result; /* of merging with the next symbol */
    uint32_t rank;  /* of that merge, or NO_RANK */
} bpe_symbol;

/* A word as a linked list, with a min-heap of rank << 32 | position. A key goes stale, and is
 * skipped, when its symbol's rank changes. */
typedef struct {
    const bpe_encoder *encoder;
    bpe_symbol *symbols;
    uint64_t *queue;
    size_t queued;
} bpe_word;

static void queue_push(bpe_word *word, uint64_t key) {
    size_t at = word->queued++;
    for (; at > 0 && word->queue[(at - 1) / 2] > key; at = (at - 1) / 2)
        word->queue[at] = word->queue[(at - 1) / 2];
    word->queue[at] = key;
}

static uint64_t queue_pop(bpe_word *word) {
    uint64_t *queue = word->queue, least = queue[0], last = queue[--word->queued];
    size_t at = 0;
    for (size_t child = 1; child < word->queued; at = child, child = 2 * at + 1) {
        child += child + 1 < word->queued && queue[child + 1] < queue[child];
        if (last <= queue[child]) break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    return least;
}

static bool may_produce(const bpe_encoder *self, int32_t id) {
    return !self->guarded || !self->model->tokens->entries[id].control;
}

static void rank_pair(bpe_word *word, int32_t at) {
    bpe_symbol *symbol = &word->symbols[at];
    symbol->rank = NO_RANK;
    if (symbol->next == NO_SYMBOL) return;
    const bpe_merge *merge =
        merge_slot(word->encoder->model, symbol->id, word->symbols[symbol->next].id);
    if (merge->rank == NO_RANK || !may_produce(word->encoder, merge->result)) return;
    symbol->rank = merge->rank;
    symbol->result = merge->result;
    queue_push(word, (uint64_t)merge->rank << 32 | (uint32_t)at);
}

static void merge_all(bpe_word *word) {
    while (word->queued) {
        uint64_t key = queue_pop(word);
        int32_t at = (int32_t)(key & UINT32_MAX);
        bpe_symbol *symbol = &word->symbols[at];
        if (symbol->rank != key >> 32) continue;
        bpe_symbol *absorbed = &word->symbols[symbol->next];
        absorbed->rank = NO_RANK;
        symbol->id = symbol->result;
        symbol->next = absorbed->next;
        if (symbol->next != NO_SYMBOL) word->symbols[symbol->next].previous = at;
        if (symbol->previous != NO_SYMBOL) rank_pair(word, symbol->previous);
        rank_pair(word, at);
    }
}

/* Merges these letters as a word of their own. */
static void merge_letters(bpe_word *word, const int32_t *letters, int32_t count) {
    for (int32_t at = 0; at < count; at++)
        word->symbols[at] = (bpe_symbol){
            .id = letters[at], .previous = at - 1, .next = at + 1 < count ? at + 1 : NO_SYMBOL};
    for (int32_t at = 0; at < count; at++) rank_pair(word, at);
    merge_all(word);
}

static int32_t symbol_end(const bpe_word *word, int32_t at, int32_t count) {
    return word->symbols[at].next == NO_SYMBOL ? count : word->symbols[at].next;
}

/* Takes a long word a window at a time, and keeps each one's tokens short of its end. Tokens are
 * the whole word's if no two neighbours merge across their seam when they stand alone, so that is
 * checked where windows meet. False if it does not hold. */
static bool merge_in_windows(bpe_word *word, const int32_t *letters, int32_t count,
                             int32_t window) {
    for (int32_t start = 0, last_length = 0; start < count;) {
        int32_t size = min_int(window, count - start), at = 0, previous = 0;
        int32_t kept = size == count - start ? size : size - size / 8;
        merge_letters(word, letters + start, size);
        int32_t first_length = symbol_end(word, 0, size);
        for (; at < kept; at = symbol_end(word, previous = at, size))
            buffer_append(word->encoder->ids, &word->symbols[at].id, sizeof(int32_t));
        if (start > 0) {
            merge_letters(word, letters + start - last_length, last_length + first_length);
            if (word->symbols[0].next != last_length) return false;
        }
        last_length = at - previous;
        start += at;
    }
    return true;
}

static void add_letter(int32_t *letters, int32_t *count, int32_t id) {
    if (id != NO_TOKEN) letters[(*count)++] = id;
}

static int32_t list_bytes(const bpe_model *model, text_span text, int32_t *letters) {
    int32_t count = 0;
    bool after_unknown = false;
    for (size_t i = 0; i < text.length; i++) {
        int32_t id = model->byte_ids[(unsigned char)text.bytes[i]];
        bool unknown = id == NO_TOKEN;
        if (unknown && !(model->fuse_unknown && after_unknown)) id = model->unknown;
        after_unknown = unknown;
        add_letter(letters, &count, id);
    }
    return count;
}

/* As in the reference, an unknown character's token waits behind any that fall back on bytes. */
static int32_t list_characters(const bpe_model *model, text_span text, int32_t *letters) {
    int32_t count = 0, waiting = NO_TOKEN;
    for (size_t at = 0, length; at < text.length; at += length) {
        const char *bytes = text.bytes + at;
        character letter = character_first(bytes, text.length - at);
        int32_t id = character_id(model, letter);
        length = letter.length;
        if (id == NO_TOKEN && has_bytes(model, bytes, length)) {
            for (size_t i = 0; i < length; i++)
                add_letter(letters, &count, model->byte_ids[(unsigned char)bytes[i]]);
            continue;
        }
        if (id != NO_TOKEN || !model->fuse_unknown) add_letter(letters, &count, waiting);
        add_letter(letters, &count, id);
        waiting = id == NO_TOKEN ? model->unknown : NO_TOKEN;
    }
    add_letter(letters, &count, waiting);
    return count;
}

static bool encode_by_merging(bpe_encoder *self, text_span text) {
    enum { FIRST_WINDOW = 1024 };
    if (!buffer_reserve(&self->letters, text.length * sizeof(int32_t))) return false;
    int32_t *letters = (int32_t *)self->letters.data;
    int32_t count = self->model->alphabet ? list_characters(self->model, text, letters)
                                          : list_bytes(self->model, text, letters);
    size_t earlier = self->ids->length;
    for (int32_t window = min_int(count, FIRST_WINDOW);;
         window = window > count / 8 ? count : window * 8) {
        /* A seam's two tokens may each fill a window. A merge takes one key and adds at most two.
         */
        size_t most = window == count ? (size_t)count : 2 * (size_t)window;
        if (!buffer_reserve(&self->symbols, most * sizeof(bpe_symbol)) ||
            !buffer_reserve(&self->queue, 2 * most * sizeof(uint64_t)))
            return false;
        bpe_word word = {self, (bpe_symbol *)self->symbols.data, (uint64_t *)self->queue.data, 0};
        if (merge_in_windows(&word, letters, count, window)) return !self->ids->failed;
        self->ids->length = earlier;
    }
}

static bool may_cut(const bpe_model *model, character left, character right) {
    size_t bit = seam_bit(left, right);
    return !(model->alphabet->seams[bit / 8] >> bit % 8 & 1) &&
           character_id(model, left) != NO_TOKEN && character_id(model, right) != NO_TOKEN;
}

static bool encode_in_pieces(bpe_encoder *self, text_span word) {
    size_t start = 0;
    character left = character_first(word.bytes, word.length);
    for (size_t at = left.length; at < word.length; at += left.length) {
        character right = character_first(word.bytes + at, word.length - at);
        if (may_cut(self->model, left, right)) {
            if (!encode_by_merging(self, (text_span){word.bytes + start, at - start})) return false;
            start = at;
        }
        left = right;
    }
    return encode_by_merging(self, (text_span){word.bytes + start, word.length - start});
}

static int32_t whole_word_id(bpe_encoder *self, text_span word) {
    buffer *spelling = &self->spelling;
    spelling->length = 0;
    bool spelled = self->model->alphabet ? !memchr(word.bytes, '\0', word.length) &&
                                               buffer_append(spelling, word.bytes, word.length)
                                         : spell_bytes(word, spelling);
    return spelled ? spelling_id(self->model->whole_words, spelling->data) : NO_TOKEN;
}

static bool encode_word(bpe_encoder *self, text_span word) {
    int32_t id = self->model->whole_words ? whole_word_id(self, word) : NO_TOKEN;
    if (self->spelling.failed) return false;
    if (id != NO_TOKEN && may_produce(self, id)) return buffer_append(self->ids, &id, sizeof id);
    return self->model->alphabet ? encode_in_pieces(self, word) : encode_by_merging(self, word);
}

bool bpe_encode(bpe_encoder *self, text_span word, felsic_error *error) {
    if (word.length > INT32_MAX)
        return failure(error, FELSIC_TOO_LARGE, "the text has a word of over 2 GB");
    return encode_word(self, word) || out_of_memory(error, "tokens");
}

void bpe_encoder_free(bpe_encoder *self) {
    buffer_free(&self->letters);
    buffer_free(&self->symbols);
    buffer_free(&self->queue);
    buffer_free(&self->spelling);
}
