#include "text/tokenizer.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "text/added.h"
#include "text/bpe.h"
#include "text/characters.h"
#include "text/postprocessor.h"
#include "text/pretokenizer.h"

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

static bool check_decoder(void *target, const char *type, const json_object *component,
                          felsic_error *error) {
    (void)target, (void)component;
    return strcmp(type, "ByteLevel") == 0 || unsupported_type(error, type);
}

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
           component_read(root, "decoder", "decoders", check_decoder, NULL, error) &&
           load_tokens(self, root, error) && bpe_load(&self->bpe, model, &self->tokens, error) &&
           postprocessor_load(&self->frame, root, self->tokens.size, error);
}

felsic_tokenizer *tokenizer_load(const char *folder, felsic_error *error) {
    json_object *root = json_read_file(folder, FILE_NAME, error);
    if (!root) return NULL;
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
    if (!text.untrusted || bpe->unknown != NO_TOKEN) return true;
    for (size_t at = 0; at < text.length; at++) {
        if (!text.untrusted[at] || bpe->byte_ids[(unsigned char)text.bytes[at]] != NO_TOKEN)
            continue;
        while ((text.bytes[at] & 0xC0) == 0x80) at--;
        return failure(error, FELSIC_BAD_INPUT, "the model's vocabulary cannot spell U+%04X",
                       (unsigned)character_first(text.bytes + at, text.length - at).code);
    }
    return true;
}

static bool take_word(void *merger, text_span word, felsic_error *error) {
    return bpe_encode(merger, word, error);
}

/* Added tokens are matched twice: some in the text as given, and the others in what lies between
 * those, once it is normalized. */
static bool encode_text(encoding *self, flagged_text text, bool normalized, felsic_error *error) {
    const felsic_tokenizer *tokenizer = self->tokenizer;
    added_scan scan = {.tokens = &tokenizer->added, .text = text, .normalized = normalized};
    flagged_text plain;
    int32_t id;
    while (added_scan_next(&scan, &plain, &id)) {
        bool encoded =
            normalized
                ? pretokenizer_split(&tokenizer->words, (text_span){plain.bytes, plain.length},
                                     &self->splitter, error)
                : normalizer_apply(&tokenizer->normalizer, &plain, &self->normalized, error) &&
                      encode_text(self, plain, true, error);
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
    bool encoded = encode_text(&self, text, false, error);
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
