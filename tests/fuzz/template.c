/* Compiles a chat template, and renders a chat with it. */
#include "parts.h"
#include "text/characters.h"
#include "text/template/chat_template.h"

static void render(const chat_template *loaded, json_object *chat) {
    felsic_error error = {0};
    buffer text = {0}, untrusted = {0};
    chat_input input = {json_member(chat, "messages"), chat, true};
    if (chat_template_render(loaded, &input, &text, &untrusted, &error))
        require(text.length == untrusted.length &&
                characters_valid_length(text.data, text.length) == text.length);
    else
        require_message(&error);
    buffer_free(&text);
    buffer_free(&untrusted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const FILES[] = {"chat_template.jinja", "tokenizer_config.json", NULL};
    felsic_error error = {0};
    chat_template *loaded = chat_template_load(parts_as_files(data, size, FILES), size % 2, &error);
    if (!loaded) require_message(&error);
    size_t length;
    char *text = part_copy(data, size, "chat", &length);
    json_object *chat = loaded && text ? json_parse(text, length, json_type_object, &error) : NULL;
    if (chat) render(loaded, chat);
    json_object_put(chat);
    free(text);
    chat_template_free(loaded);
    return 0;
}
