#include "text/bpe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { NO_RANK = 0, NO_SYMBOL = -1 };

typedef struct bpe_merge {
    int32_t left, right, result;
    uint32_t rank; /* from 1; NO_RANK in a free slot */
} bpe_merge;

enum { CODE_POINTS = 0x110000, SEAM_BITS = 1 << 20 };

typedef struct bpe_alphabet {
    int32_t ids[CODE_POINTS]; /* plus one, so that most pages are never touched */
    /* A bit for the hash of each two characters that some merge joins. A whole text may be one
     * word, and is merged a piece at a time, cut where there is no such seam. */
    uint8_t seams[SEAM_BITS / 8];
} bpe_alphabet;

static int32_t character_id(const bpe_model *self, character letter) {
    return self->alphabet->ids[letter.code] - 1;
}

static size_t seam_bit(character left, character right) {
    return mix_bits((uint64_t)left.code << 32 | (uint32_t)right.code) % SEAM_BITS;
}

/* The pair's slot, or the free one where it would go. */
static bpe_merge *merge_slot(const bpe_model *self, int32_t left, int32_t right) {
    for (size_t slot = mix_bits((uint64_t)left << 32 | (uint32_t)right);; slot++) {
        bpe_merge *merge = &self->merges[slot & self->slot_mask];
        if (merge->rank == NO_RANK || (merge->left == left && merge->right == right)) return merge;
    }
}

bool bpe_check(const json_object *model, felsic_error *error) {
    if (!json_object_is_type(model, json_type_object))
        return failure(error, FELSIC_BAD_INPUT, "there is no model");
    const char *type = json_string_member(model, "type");
    if (type && strcmp(type, "BPE") != 0)
        return failure(error, FELSIC_UNSUPPORTED, "model: type %s is not supported", type);

    static const char *const MUST_BE_OFF[] = {"continuing_subword_prefix", "end_of_word_suffix",
                                              "dropout"};
    /* As booleans, null, 0 and "" are false too. */
    for (size_t i = 0; i < COUNT_OF(MUST_BE_OFF); i++)
        if (json_object_get_boolean(json_member(model, MUST_BE_OFF[i])))
            return failure(error, FELSIC_UNSUPPORTED, "model.%s is not supported", MUST_BE_OFF[i]);
    return true;
}

/* A merge is written as ["a", "b"] or as "a b". */
static bool merge_halves(json_object *item, text_span *left, text_span *right) {
    if (json_list_length(item) == 2) {
        *left = component_text(json_object_array_get_idx(item, 0));
        *right = component_text(json_object_array_get_idx(item, 1));
        return left->bytes && right->bytes;
    }
    text_span line = component_text(item);
    const char *space = line.bytes ? strchr(line.bytes, ' ') : NULL;
    if (!space || strchr(space + 1, ' ')) return false;
    *left = (text_span){line.bytes, (size_t)(space - line.bytes)};
    *right = (text_span){space + 1, line.length - left->length - 1};
    return true;
}

static bool add_merge(bpe_model *self, const json_object *spellings, json_object *item,
                      size_t index, buffer *joined, felsic_error *error) {
    const char *line = component_text(item).bytes;
    if (line && strncmp(line, "#version", strlen("#version")) == 0) return true;
    text_span left, right;
    if (!merge_halves(item, &left, &right))
        return failure(error, FELSIC_BAD_INPUT, "model.merges[%zu] is not a pair of tokens", index);

    joined->length = 0;
    if (!buffer_reserve(joined, left.length + right.length)) return out_of_memory(error, "merges");
    bpe_merge merge = {.rank = (uint32_t)index + 1, .right = spelling_id(spellings, right.bytes)};
    buffer_append(joined, left.bytes, left.length);
    merge.left = spelling_id(spellings, joined->data);
    buffer_append(joined, right.bytes, right.length);
    merge.result = spelling_id(spellings, joined->data);
    if (merge.left == NO_TOKEN || merge.right == NO_TOKEN || merge.result == NO_TOKEN)
        return failure(error, FELSIC_BAD_INPUT,
                       "model.merges[%zu]: \"%s\" or a half of it is not in the vocabulary", index,
                       joined->data);
    *merge_slot(self, merge.left, merge.right) = merge;
    if (self->alphabet && left.length && right.length) {
        size_t bit = seam_bit(character_last(left.bytes, left.length),
                              character_first(right.bytes, right.length));
        self->alphabet->seams[bit / 8] |= 1 << bit % 8;
    }
    return true;
}

static bool load_merges(bpe_model *self, const json_object *spellings, const json_object *list,
                        buffer *scratch, felsic_error *error) {
    if (!list) return failure(error, FELSIC_BAD_INPUT, "model.merges is missing or not a list");
    size_t count = json_list_length(list), slots = 1;
    while (slots < 2 * count) slots *= 2;
    self->slot_mask = slots - 1;
    self->merges = allocate(slots, sizeof *self->merges, "merges", error);
    if (!self->merges) return false;
    for (size_t i = 0; i < count; i++)
        if (!add_merge(self, spellings, json_object_array_get_idx(list, i), i, scratch, error))
            return false;
    return true;
}

static bool load_bytes(bpe_model *self, const json_object *spellings, bool fallback,
                       buffer *scratch, felsic_error *error) {
    if (fallback)
        return failure(error, FELSIC_UNSUPPORTED,
                       "model.byte_fallback with ByteLevel is not supported");
    for (int i = 0; i < 256; i++) {
        char byte = (char)i;
        if (!spell_bytes((text_span){&byte, 1}, scratch)) return out_of_memory(error, "merges");
        self->byte_ids[i] = spelling_id(spellings, scratch->data);
    }
    return true;
}

static bool load_alphabet(bpe_model *self, json_object *spellings, bool fallback,
                          felsic_error *error) {
    self->alphabet = allocate(1, sizeof *self->alphabet, "the vocabulary", error);
    if (!self->alphabet) return false;
    json_object_object_foreach(spellings, spelling, id) {
        size_t length = strlen(spelling);
        character first = character_first(spelling, length);
        if (length && first.length == length)
            self->alphabet->ids[first.code] = json_object_get_int(id) + 1;
    }
    for (int i = 0; i < 256; i++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", i);
        self->byte_ids[i] = fallback ? spelling_id(spellings, name) : NO_TOKEN;
    }
    return true;
}

static bool load_unknown(bpe_model *self, const json_object *spellings, const char *unknown,
                         felsic_error *error) {
    self->unknown = unknown ? spelling_id(spellings, unknown) : NO_TOKEN;
    for (int i = 0; i < 256 && unknown && self->unknown == NO_TOKEN; i++)
        if (self->byte_ids[i] == NO_TOKEN)
            return failure(error, FELSIC_BAD_INPUT,
                           "model.unk_token \"%s\" is not in the vocabulary", unknown);
    return true;
}

bool bpe_load(bpe_model *self, const json_object *model, const vocabulary *tokens,
              felsic_error *error) {
    json_object *spellings = json_member(model, "vocab");
    const json_object *merges = json_typed_member(model, "merges", json_type_array);
    bool ignore_merges = false, fallback = false;
    buffer scratch = {0};
    bool loaded = component_flag(model, "ignore_merges", &ignore_merges, error) &&
                  component_flag(model, "fuse_unk", &self->fuse_unknown, error) &&
                  component_flag(model, "byte_fallback", &fallback, error) &&
                  (tokens->rules.byte_level ? load_bytes(self, spellings, fallback, &scratch, error)
                                            : load_alphabet(self, spellings, fallback, error)) &&
                  load_unknown(self, spellings, json_string_member(model, "unk_token"), error) &&
                  load_merges(self, spellings, merges, &scratch, error);
    buffer_free(&scratch);
    self->tokens = tokens;
    self->whole_words = ignore_merges ? json_object_get(spellings) : NULL;
    return loaded;
}

void bpe_free(bpe_model *self) {
    json_object_put(self->whole_words);
    free(self->merges);
    free(self->alphabet);
}

static bool has_bytes(const bpe_model *self, const char *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (self->byte_ids[(unsigned char)bytes[i]] == NO_TOKEN) return false;
    return true;
}

bool bpe_skips(const bpe_model *self, const char *bytes, character letter) {
    return self->unknown == NO_TOKEN && !has_bytes(self, bytes, letter.length) &&
           !(self->alphabet && (letter.code == ' ' || character_id(self, letter) != NO_TOKEN));
}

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
