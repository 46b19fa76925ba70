#include "text/postprocessor.h"

#include <string.h>

enum { MAX_SIDE_IDS = 1024 };

typedef struct {
    postprocessor *result;
    int32_t id_limit;
    int texts; /* places for the text met so far */
} frame_reader;

static bool read_special(frame_reader *reader, const json_object *component, const char *name,
                         felsic_error *error) {
    const json_object *special = json_member(json_member(component, "special_tokens"), name);
    const json_object *ids = json_typed_member(special, "ids", json_type_array);
    if (!ids) return failure(error, FELSIC_BAD_INPUT, "special_tokens has no ids for %s", name);
    buffer *side = reader->texts ? &reader->result->after : &reader->result->before;
    for (size_t i = 0; i < json_list_length(ids); i++) {
        const json_object *value = json_object_array_get_idx(ids, i);
        int32_t id = json_object_is_type(value, json_type_int) ? json_object_get_int(value) : -1;
        if (id < 0 || id >= reader->id_limit)
            return failure(error, FELSIC_BAD_INPUT, "an id of %s is not in the vocabulary", name);
        if (side->length == MAX_SIDE_IDS * sizeof id)
            return failure(error, FELSIC_TOO_LARGE, "over %d tokens on one side of the text",
                           MAX_SIDE_IDS);
        if (!buffer_append(side, &id, sizeof id)) return out_of_memory(error, "special tokens");
    }
    return true;
}

static bool read_template(frame_reader *reader, const json_object *component, felsic_error *error) {
    if (reader->texts)
        return failure(error, FELSIC_UNSUPPORTED, "a second TemplateProcessing is not supported");
    const json_object *single = json_member(component, "single");
    for (size_t i = 0; i < json_list_length(single); i++) {
        const json_object *item = json_object_array_get_idx(single, i);
        const char *special = json_string_member(json_member(item, "SpecialToken"), "id");
        const char *text = json_string_member(json_member(item, "Sequence"), "id");
        if (text && strcmp(text, "A") == 0)
            reader->texts++;
        else if (!special)
            return failure(error, FELSIC_BAD_INPUT, "single[%zu] is not $A or a special token", i);
        else if (!read_special(reader, component, special, error))
            return false;
    }
    return reader->texts == 1 ||
           failure(error, FELSIC_UNSUPPORTED, "a template without exactly one $A is not supported");
}

static bool read_processor(void *reader, const char *type, const json_object *component,
                           felsic_error *error) {
    if (strcmp(type, "TemplateProcessing") == 0) return read_template(reader, component, error);
    /* ByteLevel changes only offsets. */
    return strcmp(type, "ByteLevel") == 0 || unsupported_type(error, type);
}

bool postprocessor_load(postprocessor *self, const json_object *root, int32_t id_limit,
                        felsic_error *error) {
    frame_reader reader = {self, id_limit, 0};
    return component_read(root, "post_processor", "processors", read_processor, &reader, error);
}

void postprocessor_free(postprocessor *self) {
    buffer_free(&self->before);
    buffer_free(&self->after);
}
