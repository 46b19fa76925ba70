#include "server/request.h"

#include <stdlib.h>

#include "server/writing.h"

void request_init(request *self, const served_model *model) {
    *self = (request){.model = model, .answer = model->defaults, .copies = 1};
    self->answer.sampling.seed = random_bits();
    self->answer.stop = (const char *const *)self->stops;
    self->answer.stop_count = 0;
    self->source.images = new_list();
}

void request_drop_source(request *self) {
    json_object_put(self->source.chat);
    json_object_put(self->source.texts);
    json_object_put(self->source.images);
    self->source = (request_source){0};
}

void request_free(request *self) {
    request_drop_source(self);
    for (int i = 0; i < self->answer.stop_count; i++) free(self->stops[i]);
    free(self->biases);
}

void request_set_messages(request *self, json_object *messages) {
    self->source.chat = new_object();
    put_value(self->source.chat, "messages", messages);
    self->answer.split_thinking = true;
}

json_object *request_add_image(request *self, const fields *from, const char *key,
                               json_object *image) {
    if (is_string(image))
        append_value(self->source.images, json_object_get(image));
    else
        refuse_field(from, key, "must give an image as a string in base64");
    json_object *part = new_object();
    put_string(part, "type", "image");
    return part;
}

void request_repeat_images(request *self, const int *counts) {
    json_object *messages = json_object_object_get(self->source.chat, "messages");
    for (size_t i = 0; i < length_of(messages); i++) {
        json_object *message = json_object_array_get_idx(messages, i);
        json_object *parts = json_object_object_get(message, "content");
        if (!json_object_is_type(parts, json_type_array)) continue;
        json_object *repeated = new_list();
        for (size_t k = 0; k < length_of(parts); k++) {
            json_object *part = json_object_array_get_idx(parts, k);
            int count = json_object_object_get(part, "text") ? 1 : *counts++;
            while (count--) append_value(repeated, json_object_get(part));
        }
        put_value(message, "content", repeated);
    }
}

json_object *text_part(json_object *text) {
    json_object *part = new_object();
    put_string(part, "type", "text");
    put_value(part, "text", text ? json_object_get(text) : json_object_new_string(""));
    return part;
}

static void add_stop(request *self, const fields *from, json_object *stop) {
    int length = json_object_get_string_len(stop);
    if (!is_string(stop) || has_nul(stop))
        refuse_field(from, "stop", "must be a string or a list of strings, with no NUL character");
    else if (length > MAX_STOP_BYTES || self->answer.stop_count == MAX_STOPS)
        refuse_field(from, "stop", "takes at most %d strings of %d bytes", MAX_STOPS,
                     MAX_STOP_BYTES);
    else if (length > 0)
        self->stops[self->answer.stop_count++] = must(strdup(json_object_get_string(stop)));
}

static void read_stops(request *self, const fields *from) {
    json_object *stop = any_field(from, "stop");
    if (json_object_is_type(stop, json_type_array))
        for (size_t i = 0; i < length_of(stop); i++)
            add_stop(self, from, json_object_array_get_idx(stop, i));
    else if (stop)
        add_stop(self, from, stop);
}

/* To most servers, -1 asks for a random seed. */
static void read_seed(const fields *from, uint64_t *seed) {
    json_object *given = typed_field(from, "seed", json_type_int);
    int64_t value = json_object_get_int64(given);
    if (given && value != -1) *seed = value < 0 ? (uint64_t)value : json_object_get_uint64(given);
}

void read_sampling(request *self, const fields *from) {
    felsic_sampling *sampling = &self->answer.sampling;
    read_real(from, "temperature", 0, 1000, &sampling->temperature);
    read_integer(from, "top_k", -1, INT_MAX, &sampling->top_k);
    if (sampling->top_k < 0) sampling->top_k = 0;
    read_real(from, "top_p", 0, 1, &sampling->top_p);
    read_real(from, "min_p", 0, 1, &sampling->min_p);
    read_real(from, "repetition_penalty", 0.001, 1000, &sampling->repetition_penalty);
    read_real(from, "repeat_penalty", 0.001, 1000, &sampling->repetition_penalty);
    read_real(from, "presence_penalty", -1000, 1000, &sampling->presence_penalty);
    read_real(from, "frequency_penalty", -1000, 1000, &sampling->frequency_penalty);
    read_seed(from, &sampling->seed);
    read_stops(self, from);
}

void read_token_cap(request *self, const fields *from, const char *key) {
    read_integer(from, key, -2, INT_MAX, &self->answer.max_tokens);
}

void read_top_logprobs(request *self, const fields *from) {
    read_flag(from, "logprobs", &self->answer.logprobs);
    read_integer(from, "top_logprobs", 0, FELSIC_MAX_TOP_LOGPROBS, &self->answer.top_logprobs);
    if (self->answer.top_logprobs && !self->answer.logprobs)
        refuse_field(from, "top_logprobs", "needs logprobs to be true");
}

static void pass_on_list(request *self, const fields *from, const char *key) {
    json_object *list = list_field(from, key);
    if (list) put_value(self->source.chat, key, json_object_get(list));
}

void read_template_variables(request *self, const fields *from) {
    fields variables = object_field(from, "chat_template_kwargs");
    if (any_field(&variables, "messages")) refuse_field(&variables, "messages", "cannot be set");
    if (from->trouble->status) return;
    if (variables.object) {
        json_object_object_foreach(variables.object, name, value) {
            if (value) put_value(self->source.chat, name, json_object_get(value));
        }
    }
    pass_on_list(self, from, "documents");
    pass_on_list(self, from, "tools");
    json_object *tools = list_field(from, "tools");
    if (!tools) tools = list_field(&variables, "tools");
    if (tools) self->source.rules.tools = compact_json(tools);
}

void set_thinking(request *self, const fields *from, const char *key, bool thinks) {
    if (self->model->info->has_thinking && self->source.chat) {
        /* Granite 3 and Granite 4 name it differently. */
        put_flag(self->source.chat, "thinking", thinks);
        put_flag(self->source.chat, "enable_thinking", thinks);
    } else if (thinks) {
        refuse_field(from, key, "is not supported: %s",
                     self->source.chat ? "this model does not support thinking"
                                       : "a raw prompt has no template");
    }
}

static void set_schema(request *self, const fields *from, const char *key, const char *schema) {
    const char *earlier = self->source.rules.schema;
    if (earlier && strcmp(earlier, schema) != 0)
        refuse_field(from, key, "differs from another schema in the request");
    self->source.rules.schema = schema;
}

void read_schema(request *self, const fields *from, const char *key) {
    json_object *given = any_field(from, key);
    if (!given) return;
    const char *schema = is_string(given) ? word_field(from, key) : compact_json(given);
    if (schema) set_schema(self, from, key, schema);
}

void require_json_object(request *self, const fields *from, const char *key) {
    set_schema(self, from, key, "{\"type\":\"object\"}");
}

void read_suffix(request *self, const fields *from) {
    json_object *suffix = typed_field(from, "suffix", json_type_string);
    if (!json_object_get_string_len(suffix)) return;
    if (!self->model->info->has_infill)
        refuse_field(from, "suffix", "is not supported: this model cannot fill in the middle");
    self->source.suffix = suffix;
}
