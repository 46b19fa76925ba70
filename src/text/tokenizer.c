#include "text/tokenizer.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "text/added.h"
#include "text/characters.h"
#include "text/merging.h"
#include "text/postprocessor.h"
#include "text/pretokenizer.h"
#include "text/tokenizer_config.h"

static const char FILE_NAME[] = "tokenizer.json";

/* The stages, in the order that text meets them. */
struct felsic_tokenizer {
    added_tokens added;
    text_normalizer normalizer;
    pretokenizer words;
    bpe_model bpe;
    postprocessor frame;
    vocabulary tokens;
};

static bool load_tokens(felsic_tokenizer *self, const json_object *root, felsic_error *error) {
    json_object *spellings = json_member(json_member(root, "model"), "vocab");
    const json_object *added = json_member(root, "added_tokens");
    if (!vocabulary_load(&self->tokens, spellings, json_list_length(added), error)) return false;
    if (added_tokens_load(&self->added, added, spellings, &self->normalizer, &self->tokens, error))
        return true;
    error_prefix(error, "added_tokens");
    return false;
}

static bool load_stages(felsic_tokenizer *self, const json_object *root, felsic_error *error) {
    const json_object *model = json_member(root, "model");
    return bpe_check(model, error) && normalizer_load(&self->normalizer, root, error) &&
           pretokenizer_load(&self->words, root, error) &&
           spelling_rules_load(&self->tokens.rules, root, self->words.byte_level, error) &&
           load_tokens(self, root, error) && bpe_load(&self->bpe, model, &self->tokens, error) &&
           postprocessor_load(&self->frame, root, self->tokens.size, error);
}

felsic_tokenizer *tokenizer_load(const char *folder, felsic_error *error) {
    json_object *root = json_read_file(folder, FILE_NAME, error);
    if (!root || !tokenizer_config_apply(folder, root, error)) {
        json_object_put(root);
        return NULL;
    }
    felsic_tokenizer *self = allocate(1, sizeof *self, "the tokenizer", error);
    bool loaded = self && load_stages(self, root, error);
    json_object_put(root);
    if (loaded) return self;
    file_path path = path_join(folder, FILE_NAME);
    error_prefix(error, path.text);
    tokenizer_free(self);
    return NULL;
}

void tokenizer_free(felsic_tokenizer *tokenizer) {
    if (!tokenizer) return;
    added_tokens_free(&tokenizer->added);
    normalizer_free(&tokenizer->normalizer);
    pretokenizer_free(&tokenizer->words);
    bpe_free(&tokenizer->bpe);
    postprocessor_free(&tokenizer->frame);
    vocabulary_free(&tokenizer->tokens);
    free(tokenizer);
}

/* All that one call changes. */
typedef struct {
    const felsic_tokenizer *tokenizer;
    normalizer_scratch normalized;
    word_splitter splitter;
    bpe_encoder merger;
} encoding;

static bool check_text(const bpe_model *bpe, flagged_text text, felsic_error *error) {
    size_t valid = characters_valid_length(text.bytes, text.length);
    if (valid < text.length)
        return failure(error, FELSIC_BAD_INPUT, "the text is not valid UTF-8 at byte %zu", valid);
    for (size_t at = 0; text.untrusted && at < text.length; at++) {
        if (!text.untrusted[at] || bpe->byte_ids[(unsigned char)text.bytes[at]] != NO_TOKEN)
            continue;
        size_t start = at;
        while ((text.bytes[start] & 0xC0) == 0x80) start--;
        character letter = character_first(text.bytes + start, text.length - start);
        if (bpe_skips(bpe, text.bytes + start, letter))
            return failure(error, FELSIC_BAD_INPUT, "the model's vocabulary cannot spell U+%04X",
                           (unsigned)letter.code);
    }
    return true;
}

static bool take_word(void *merger, text_span word, felsic_error *error) {
    return bpe_encode(merger, word, error);
}

/* Added tokens are matched twice: some in the text as given, and the others in what lies between
 * those, once it is normalized. */
static bool encode_text(encoding *self, flagged_text text, bool normalized, bool first,
                        felsic_error *error) {
    const felsic_tokenizer *tokenizer = self->tokenizer;
    added_scan scan = {.tokens = &tokenizer->added, .text = text, .normalized = normalized};
    flagged_text plain;
    int32_t id;
    while (added_scan_next(&scan, &plain, &id)) {
        first = first && plain.bytes == text.bytes;
        bool encoded =
            normalized
                ? pretokenizer_split(&tokenizer->words, (text_span){plain.bytes, plain.length},
                                     first, &self->splitter, error)
                : normalizer_apply(&tokenizer->normalizer, &plain, &self->normalized, error) &&
                      encode_text(self, plain, true, first, error);
        if (!encoded) return false;
        if (id != NO_TOKEN) buffer_append(self->merger.ids, &id, sizeof id);
    }
    return true;
}

bool tokenizer_encode(const felsic_tokenizer *tokenizer, const tokenizer_input *input, buffer *ids,
                      felsic_error *error) {
    flagged_text text = {input->text, input->length, input->untrusted};
    if (!check_text(&tokenizer->bpe, text, error)) return false;
    encoding self = {
        .tokenizer = tokenizer,
        .splitter = {.take_word = take_word, .user = &self.merger},
        .merger = {.model = &tokenizer->bpe, .ids = ids, .guarded = flagged_any_untrusted(text)},
    };
    postprocessor frame = input->add_special_tokens ? tokenizer->frame : (postprocessor){0};
    buffer_append(ids, frame.before.data, frame.before.length);
    bool encoded = encode_text(&self, text, false, true, error);
    buffer_append(ids, frame.after.data, frame.after.length);

    normalizer_scratch_free(&self.normalized);
    word_splitter_free(&self.splitter);
    bpe_encoder_free(&self.merger);
    return encoded && (!ids->failed || out_of_memory(error, "tokens"));
}

int32_t tokenizer_size(const felsic_tokenizer *tokenizer) {
    return tokenizer->tokens.size;
}

int32_t tokenizer_added_token(const felsic_tokenizer *tokenizer, const char *text) {
    return added_tokens_id(&tokenizer->added, text);
}

token_piece tokenizer_piece(const felsic_tokenizer *tokenizer, int32_t id) {
    const vocabulary *tokens = &tokenizer->tokens;
    if (id < 0 || id >= tokens->size) return (token_piece){.bytes = ""};
    const vocabulary_entry *entry = &tokens->entries[id];
    return (token_piece){tokens->bytes.data + entry->offset, entry->length, entry->special};
}

token_piece tokenizer_opening_piece(const felsic_tokenizer *tokenizer, int32_t id) {
    token_piece piece = tokenizer_piece(tokenizer, id);
    size_t most = tokenizer->tokens.rules.trimmed;
    for (; most && piece.length && *piece.bytes == ' '; most--, piece.length--) piece.bytes++;
    return piece;
}

bool tokenizer_lacks_bos(const felsic_tokenizer *tokenizer, const char *text, size_t length) {
    if (!tokenizer->frame.before.length) return false;
    token_piece bos = tokenizer_opening_piece(tokenizer, *(int32_t *)tokenizer->frame.before.data);
    return length < bos.length || memcmp(text, bos.bytes, bos.length) != 0;
}
