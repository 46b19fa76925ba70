#include "conversation.h"

#include <string.h>

#include "console.h"

static json_object *add_part(json_object *parts, const char *type) {
    json_object *part = must(json_object_new_object());
    put_string(part, "type", type);
    append_value(parts, part);
    return part;
}

void conversation_add(conversation *self, const felsic_model *model, const char *role,
                      const char *text, size_t length) {
    int image_count = strcmp(role, "user") == 0 ? self->images.count - self->images_placed : 0;
    self->images_placed += image_count;
    json_object *content = json_object_new_string_len(text, (int)length);
    /* Templates of vision models are written for lists of parts, and the others for strings. */
    if (image_count || felsic_model_info(model)->image_token >= 0) {
        json_object *parts = must(json_object_new_array());
        for (int i = 0; i < image_count; i++) add_part(parts, "image");
        put_value(add_part(parts, "text"), "text", content);
        content = parts;
    }
    json_object *message = must(json_object_new_object());
    put_string(message, "role", role);
    put_value(message, "content", content);
    if (!self->messages) self->messages = must(json_object_new_array());
    append_value(self->messages, message);
}

felsic_prompt *conversation_prompt(const conversation *self, const felsic_model *model,
                                   felsic_error *error) {
    return felsic_prompt_chat(model, compact_json(self->messages), self->images.items,
                              self->images_placed, error);
}

conversation_mark conversation_position(const conversation *self) {
    return (conversation_mark){self->messages ? json_object_array_length(self->messages) : 0,
                               self->images_placed};
}

void conversation_rewind(conversation *self, conversation_mark mark) {
    size_t extra = conversation_position(self).messages - mark.messages;
    if (extra) json_object_array_del_idx(self->messages, mark.messages, extra);
    keep_first_images(&self->images, mark.images);
    self->images_placed = mark.images;
}

void conversation_free(conversation *self) {
    json_object_put(self->messages);
    keep_first_images(&self->images, 0);
}
