/* From text, or a conversation, to a prompt. */
#include "engine/prompt.h"

#include <string.h>

#include "api/model.h"

static bool check_images(const felsic_model *model, int image_count, felsic_error *error) {
    if (image_count < 0) return failure(error, FELSIC_BAD_INPUT, "a negative count of images");
    return image_count == 0 || model->info.image_token >= 0 ||
           failure(error, FELSIC_UNSUPPORTED, "this is a text model (%s): it cannot read images",
                   model->info.model_type);
}

static bool check_markers(const felsic_model *model, const int32_t *ids, size_t count,
                          int image_count, felsic_error *error) {
    size_t markers = 0;
    for (size_t i = 0; i < count; i++) markers += ids[i] == model->info.image_token;
    return markers == (size_t)image_count ||
           failure(error, FELSIC_BAD_INPUT, "the prompt has %zu <image> marker%s, but %d image%s",
                   markers, markers == 1 ? "" : "s", image_count, image_count == 1 ? "" : "s");
}

static felsic_prompt *prompt_from_text(const felsic_model *model, const tokenizer_input *input,
                                       felsic_image *const *images, int image_count,
                                       felsic_error *error) {
    buffer encoded = {0};
    felsic_prompt *prompt = NULL;
    if (check_images(model, image_count, error) &&
        tokenizer_encode(model->tokenizer, input, &encoded, error)) {
        const int32_t *ids = (const int32_t *)encoded.data;
        size_t count = encoded.length / sizeof *ids;
        if (check_markers(model, ids, count, image_count, error))
            prompt = prompt_create(&model->checkpoint, model->tokenizer, ids, count, images,
                                   image_count, error);
    }
    buffer_free(&encoded);
    return prompt;
}

felsic_prompt *felsic_prompt_chat(const felsic_model *model, const char *messages,
                                  felsic_image *const *images, int image_count,
                                  felsic_error *error) {
    if (!check_images(model, image_count, error)) return NULL;
    if (!model->chat) {
        *error = model->chat_error;
        return NULL;
    }
    chat_input chat = {.add_generation_prompt = true};
    chat.messages = json_parse(messages, strlen(messages), json_type_array, error);
    if (!chat.messages) {
        error_prefix(error, "messages");
        return NULL;
    }
    buffer text = {0}, untrusted = {0};
    felsic_prompt *prompt = NULL;
    if (chat_template_render(model->chat, &chat, &text, &untrusted, error)) {
        tokenizer_input input = {
            .text = text.data, .length = text.length, .untrusted = untrusted.data};
        /* As transformers' processors do, and its tokenizers do not. */
        input.add_special_tokens = model->info.image_token >= 0 &&
                                   tokenizer_lacks_bos(model->tokenizer, text.data, text.length);
        prompt = prompt_from_text(model, &input, images, image_count, error);
        if (prompt) prompt->opens_text = chat.add_generation_prompt;
    }
    buffer_free(&untrusted);
    buffer_free(&text);
    json_object_put(chat.messages);
    return prompt;
}

felsic_prompt *felsic_prompt_raw(const felsic_model *model, const char *text, size_t length,
                                 felsic_image *const *images, int image_count,
                                 felsic_error *error) {
    tokenizer_input input = {.text = text, .length = length, .add_special_tokens = true};
    return prompt_from_text(model, &input, images, image_count, error);
}

felsic_prompt *felsic_prompt_from_tokens(const felsic_model *model, const int32_t *ids,
                                         size_t count, felsic_error *error) {
    return prompt_create(&model->checkpoint, model->tokenizer, ids, count, NULL, 0, error);
}

const int32_t *felsic_prompt_tokens(const felsic_prompt *prompt, int *count) {
    *count = prompt->length;
    return prompt->tokens;
}

void felsic_prompt_free(felsic_prompt *prompt) {
    prompt_free(prompt);
}
