#include "api/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/plain_locale.h"
#include "checkpoint/checksum.h"

static const char *const *find_infill_markers(const felsic_tokenizer *tokenizer) {
    static const char *const spellings[][3] = {
        {"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},
        {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t found = 0;
        while (found < 3 && tokenizer_added_token(tokenizer, spellings[i][found]) >= 0) found++;
        if (found == 3) return spellings[i];
    }
    return NULL;
}

static felsic_info summarize(const felsic_model *self) {
    const checkpoint *model = &self->checkpoint;
    const model_description *description = &model->description;
    return (felsic_info){
        .model_type = description->model_type,
        .cpu = model->options.cpu,
        .threads = model->options.threads,
        .vocab_size = description->vocab_size,
        .context = model->options.context,
        .image_token = description->has_vision ? description->vision.image_token : -1,
        .weight_bytes = model->weight_bytes,
        .decode_bytes = model->decoder_bytes,
        .kv_bytes_per_token = kv_page_bytes(&description->decoder.attention) / KV_PAGE,
        .defaults = description->defaults,
        .has_chat = self->chat,
        .has_tools = self->speech.calls && self->speech.reads_tools,
        .has_thinking = self->speech.thinking.open,
        .has_infill = self->infill_markers,
        .state_bytes = mamba_state_bytes(&description->decoder.mamba),
    };
}

static bool checksum_texts(const char *folder, uint64_t *checksum, felsic_error *error) {
    static const char *const names[] = {"config.json",
                                        "generation_config.json",
                                        "preprocessor_config.json",
                                        "processor_config.json",
                                        "tokenizer.json",
                                        "tokenizer_config.json",
                                        "added_tokens.json",
                                        "special_tokens_map.json",
                                        "chat_template.jinja",
                                        "chat_template.json",
                                        "additional_chat_templates/tool_use.jinja"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        mapped_file file;
        felsic_error cause = {0}; /* a file that is absent counts as empty */
        file_map(path_join(folder, names[i]).text, &file, &cause);
        if (cause.status == FELSIC_NO_MEMORY) return out_of_memory(error, names[i]);
        *checksum = HASH(*checksum, checksum_file(&file, file.size, 1));
        file_unmap(&file);
    }
    return true;
}

felsic_model *felsic_model_open(const char *folder, const felsic_options *options,
                                felsic_error *error) {
    felsic_model *self = allocate(1, sizeof *self, "the model", error);
    if (!self) return NULL;
    /* The weights come last, so that any other fault is found before they are packed. */
    if (!checkpoint_describe(&self->checkpoint, folder, options, error) ||
        !(self->tokenizer = tokenizer_load(folder, error)) ||
        !checksum_texts(folder, &self->text_checksum, error) ||
        !checkpoint_load_weights(&self->checkpoint, folder, error)) {
        felsic_model_free(self);
        return NULL;
    }
    locale_t hosts = enter_plain_locale();
    self->chat =
        chat_template_load(folder, self->checkpoint.description.has_vision, &self->chat_error);
    leave_plain_locale(hosts);
    if (!self->chat && self->chat_error.status == FELSIC_NO_MEMORY) {
        *error = self->chat_error;
        felsic_model_free(self);
        return NULL;
    }
    if (self->chat) self->speech = chat_template_dialect(self->chat);
    self->infill_markers = find_infill_markers(self->tokenizer);
    self->info = summarize(self);
    char path[PATH_MAX];
    if (realpath(folder, path))
        snprintf(self->name, sizeof self->name, "%s", strrchr(path, '/') + 1);
    return self;
}

void felsic_model_free(felsic_model *model) {
    if (!model) return;
    chat_template_free(model->chat);
    tokenizer_free(model->tokenizer);
    checkpoint_close(&model->checkpoint);
    free(model);
}

const felsic_info *felsic_model_info(const felsic_model *model) {
    return &model->info;
}

const char *felsic_model_token_bytes(const felsic_model *model, int32_t id, size_t *length) {
    token_piece piece = tokenizer_piece(model->tokenizer, id);
    *length = piece.length;
    return piece.bytes;
}
