/* From text, or a conversation, to a prompt. */
#include "engine/prompt.h"

#include <string.h>

#include "api/model.h"
#include "base/plain_locale.h"
#include "text/template/history.h"

bool model_check_images(const felsic_model *model, int image_count, felsic_error *error) {
    if (image_count < 0) return failure(error, FELSIC_BAD_INPUT, "a negative count of images");
    return image_count == 0 || model->info.image_token >= 0 ||
           failure(error, FELSIC_UNSUPPORTED, "this is a text model (%s): it cannot read images",
                   model->info.model_type);
}

bool felsic_model_plan_image(const felsic_model *model, const felsic_image *image,
                             felsic_image_plan *plan, felsic_error *error) {
    const tiling_config *tiling = &model->checkpoint.description.vision.tiling;
    tiling_plan made;
    if (!model_check_images(model, 1, error) ||
        !tiling_make_plan(tiling, image->width, image->height, &made, error))
        return false;
    *plan = (felsic_image_plan){
        .width = image->width,
        .height = image->height,
        .grid_columns = made.grid_columns,
        .grid_rows = made.grid_rows,
        .tile_count = made.tile_count,
        .tile_size = tiling->tile_size,
        .rows = made.row_count,
        .fit = tiling->scheme == TILING_ANYRES ? FELSIC_PADDED
               : tiling->scheme == TILING_CROP ? FELSIC_CROPPED
                                               : FELSIC_STRETCHED,
    };
    return true;
}

static bool check_markers(const felsic_model *model, const int32_t *ids, size_t count,
                          int image_count, felsic_error *error) {
    size_t markers = 0;
    for (size_t i = 0; i < count; i++) markers += ids[i] == model->info.image_token;
    if (markers == (size_t)image_count) return true;
    token_piece marker = tokenizer_piece(model->tokenizer, model->info.image_token);
    return failure(error, FELSIC_BAD_INPUT, "the prompt has %zu %.*s marker%s, but %d image%s",
                   markers, (int)marker.length, marker.length ? marker.bytes : "",
                   markers == 1 ? "" : "s", image_count, image_count == 1 ? "" : "s");
}

/* Counting the tokens of a text that cannot possibly fit could take a minute. */
static bool check_length(const felsic_model *model, size_t length, felsic_error *error) {
    enum { ALWAYS_COUNTED = 1 << 20, MOST_BYTES_PER_TOKEN = 32 };
    return length <= ALWAYS_COUNTED ||
           length / MOST_BYTES_PER_TOKEN <= (size_t)model->info.context ||
           failure(error, FELSIC_TOO_LARGE,
                   "the prompt has %zu bytes, but the context holds %d tokens", length,
                   model->info.context);
}

static felsic_prompt *prompt_from_text(const felsic_model *model, const tokenizer_input *input,
                                       felsic_image *const *images, int image_count,
                                       felsic_error *error) {
    buffer encoded = {0};
    felsic_prompt *prompt = NULL;
    if (model_check_images(model, image_count, error) &&
        check_length(model, input->length, error) &&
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

/* As an object, whichever way it was given. */
static json_object *parse_chat(const char *text, felsic_error *error) {
    bool is_object = text[strspn(text, " \t\r\n")] == '{';
    json_object *given =
        json_parse(text, strlen(text), is_object ? json_type_object : json_type_array, error);
    if (!given) error_prefix(error, "messages");
    if (!given || is_object) return given;
    json_object *chat = json_object_new_object();
    if (chat && json_object_object_add(chat, "messages", given) == 0) return chat;
    json_object_put(given);
    json_object_put(chat);
    out_of_memory(error, "the chat");
    return NULL;
}

static bool render_chat(const felsic_model *model, json_object *chat, buffer *text,
                        buffer *untrusted, felsic_error *error) {
    if (!history_adapt(&model->speech, chat, error)) return false;
    chat_input input = {json_object_get(json_member(chat, "messages")), chat, true};
    json_object_object_del(chat, "messages");
    bool rendered = chat_template_render(model->chat, &input, text, untrusted, error);
    json_object_put(input.messages);
    return rendered;
}

static bool asks_for_thinking(const json_object *chat) {
    return json_object_get_boolean(json_member(chat, "thinking")) ||
           json_object_get_boolean(json_member(chat, "enable_thinking"));
}

felsic_prompt *felsic_prompt_chat(const felsic_model *model, const char *chat,
                                  felsic_image *const *images, int image_count,
                                  felsic_error *error) {
    if (!model_check_images(model, image_count, error)) return NULL;
    if (!model->chat) {
        *error = model->chat_error;
        return NULL;
    }
    json_object *parsed = parse_chat(chat, error);
    buffer text = {0}, untrusted = {0};
    felsic_prompt *prompt = NULL;
    locale_t hosts = enter_plain_locale();
    bool rendered = parsed && render_chat(model, parsed, &text, &untrusted, error);
    leave_plain_locale(hosts);
    if (rendered) {
        tokenizer_input input = {
            .text = text.data, .length = text.length, .untrusted = untrusted.data};
        /* As transformers' processors do, and its tokenizers do not. */
        input.add_special_tokens = model->info.image_token >= 0 &&
                                   tokenizer_lacks_bos(model->tokenizer, text.data, text.length);
        prompt = prompt_from_text(model, &input, images, image_count, error);
    }
    if (prompt) {
        prompt->opens_text = true;
        prompt->thinking = dialect_thinking_start(&model->speech, text.data, text.length,
                                                  asks_for_thinking(parsed));
    }
    buffer_free(&untrusted);
    buffer_free(&text);
    json_object_put(parsed);
    return prompt;
}

felsic_prompt *felsic_prompt_infill(const felsic_model *model, const char *prefix,
                                    size_t prefix_length, const char *suffix, size_t suffix_length,
                                    felsic_error *error) {
    if (!model->infill_markers) {
        error_set(error, FELSIC_UNSUPPORTED,
                  "this model has no fill-in-the-middle tokens, so it takes no suffix");
        return NULL;
    }
    const char *parts[] = {prefix, suffix, ""};
    const size_t lengths[] = {prefix_length, suffix_length, 0};
    buffer text = {0}, untrusted = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *marker = model->infill_markers[i];
        buffer_append(&text, marker, strlen(marker));
        buffer_append(&text, parts[i], lengths[i]);
        while (untrusted.length < text.length && !untrusted.failed)
            buffer_append(&untrusted, &(uint8_t){text.length - untrusted.length <= lengths[i]}, 1);
    }
    tokenizer_input input = {text.data, text.length, untrusted.data, .add_special_tokens = true};
    felsic_prompt *prompt = NULL;
    if (text.failed || untrusted.failed)
        out_of_memory(error, "the prompt");
    else
        prompt = prompt_from_text(model, &input, NULL, 0, error);
    buffer_free(&untrusted);
    buffer_free(&text);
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
