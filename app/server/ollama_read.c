/* Requests of Ollama's API. Options for loading, such as num_ctx and keep_alive, are passed over:
 * the models stay loaded, with their whole context. */
#include "server/dialects.h"
#include "server/writing.h"

static const unsupported_field UNSUPPORTED_OPTIONS[] = {
    {"mirostat", NULL}, {"tfs_z", "1"}, {"typical_p", "1"}, {0}};

static void read_options(request *into, const fields *options) {
    refuse_unsupported(options, UNSUPPORTED_OPTIONS);
    read_sampling(into, options);
    read_token_cap(into, options, "num_predict");
    int window = -1;
    read_integer(options, "repeat_last_n", -1, INT_MAX, &window);
    float *penalty = &into->answer.sampling.repetition_penalty;
    if (window == 0) *penalty = 1;
    if (window > 0 && window < into->model->info->context && *penalty != 1)
        refuse_field(options, "repeat_last_n",
                     "is not supported, except as 0 or -1: the penalty covers the whole context");
}

static void read_common(request *into, const fields *body) {
    fields options = object_field(body, "options");
    read_token_cap(into, body, "num_predict");
    read_options(into, &options);
    /* To Ollama, 0 is no cap. */
    if (into->answer.max_tokens == 0) into->answer.max_tokens = into->model->defaults.max_tokens;
    into->streams = into->whole_calls = true;
    read_flag(body, "stream", &into->streams);
    read_top_logprobs(into, body);

    const char *format = is_string(any_field(body, "format")) ? word_field(body, "format") : NULL;
    if (format && strcmp(format, "json") == 0)
        require_json_object(into, body, "format");
    else if (format && format[0] != '{')
        refuse_field(body, "format", "must be \"json\" or a JSON Schema");
    else
        read_schema(into, body, "format");
}

/* It may also be a level, such as "high". */
static void read_think(request *into, const fields *body) {
    if (!any_field(body, "think")) return;
    bool thinks = true;
    if (!is_string(any_field(body, "think"))) read_flag(body, "think", &thinks);
    set_thinking(into, body, "think", thinks);
}

/* The text at `key`, after the images that are beside it. */
static json_object *read_content(request *into, const fields *from, const char *key) {
    json_object *text = typed_field(from, key, json_type_string);
    json_object *images = list_field(from, "images");
    if (!images) return text ? json_object_get(text) : json_object_new_string("");
    json_object *parts = new_list();
    for (size_t i = 0; i < length_of(images); i++)
        append_value(parts,
                     request_add_image(into, from, "images", json_object_array_get_idx(images, i)));
    append_value(parts, text_part(text));
    return parts;
}

/* Rewrites it in place, as the template takes it. */
static void read_message(request *into, const fields *message) {
    if (!message->object) return;
    put_value(message->object, "content", read_content(into, message, "content"));
    json_object_object_del(message->object, "images");
    if (!list_field(message, "tool_calls")) json_object_object_del(message->object, "tool_calls");
}

void ollama_read_chat(request *into, const fields *body) {
    read_common(into, body);
    json_object *messages = list_field(body, "messages");
    if (!messages) return;
    for (size_t i = 0; i < length_of(messages); i++) {
        fields message = item_fields(body, "messages", i);
        read_message(into, &message);
    }
    request_set_messages(into, json_object_get(messages));
    read_think(into, body);
    read_template_variables(into, body);
}

static void append_message(json_object *messages, const char *role, json_object *content) {
    json_object *message = append_object(messages);
    put_string(message, "role", role);
    put_value(message, "content", content);
}

static void read_raw_prompt(request *into, const fields *body, json_object *prompt) {
    if (word_field(body, "system")) refuse_field(body, "system", "does not go with raw or suffix");
    if (into->source.suffix && list_field(body, "images"))
        refuse_field(body, "images", "does not go with suffix");
    json_object_put(read_content(into, body, "prompt"));
    into->source.texts = new_list();
    append_value(into->source.texts, prompt ? json_object_get(prompt) : json_object_new_string(""));
}

void ollama_read_generate(request *into, const fields *body) {
    static const unsupported_field UNSUPPORTED[] = {{"context", NULL}, {"template", NULL}, {0}};
    read_common(into, body);
    refuse_unsupported(body, UNSUPPORTED);
    read_suffix(into, body);
    bool raw = false;
    read_flag(body, "raw", &raw);
    json_object *prompt = typed_field(body, "prompt", json_type_string);
    if (!json_object_get_string_len(prompt) && !into->source.suffix && !list_field(body, "images"))
        return;
    if (raw || into->source.suffix) {
        read_raw_prompt(into, body, prompt);
    } else {
        json_object *messages = new_list(), *system = typed_field(body, "system", json_type_string);
        if (json_object_get_string_len(system))
            append_message(messages, "system", json_object_get(system));
        append_message(messages, "user", read_content(into, body, "prompt"));
        request_set_messages(into, messages);
    }
    read_think(into, body);
}
