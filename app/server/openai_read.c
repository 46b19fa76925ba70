/* Requests of the OpenAI API, with the extensions that vLLM and llama.cpp have made usual. */
#include <stdlib.h>

#include "server/dialects.h"
#include "server/writing.h"

static const unsupported_field UNSUPPORTED[] = {
    {"add_generation_prompt", "true"},
    {"audio", NULL},
    {"chat_template", NULL},
    {"continue_final_message", NULL},
    {"echo", NULL},
    {"function_call", "\"none\""},
    {"functions", NULL},
    {"grammar", NULL},
    {"guided_choice", NULL},
    {"guided_grammar", NULL},
    {"guided_regex", NULL},
    {"include_stop_str_in_output", NULL},
    {"min_tokens", NULL},
    {"mirostat", NULL},
    {"modalities", "[\"text\"]"},
    {"moderation", NULL},
    {"prompt_logprobs", NULL},
    {"stop_token_ids", NULL},
    {"truncate_prompt_tokens", NULL},
    {"typical_p", "1"},
    {"use_beam_search", NULL},
    {"verbosity", "\"medium\""},
    {"web_search_options", "false"},
    {0},
};

static const unsupported_field UNSUPPORTED_OUTPUTS[] = {
    {"choice", NULL}, {"grammar", NULL}, {"regex", NULL}, {"structural_tag", NULL}, {0}};

static bool is_word(const char *word, const char *expected) {
    return word && strcmp(word, expected) == 0;
}

static void read_logit_bias(request *into, const fields *body) {
    json_object *biases = typed_field(body, "logit_bias", json_type_object);
    if (!biases) return;
    int vocab_size = into->model->info->vocab_size;
    into->biases =
        must(calloc((size_t)json_object_object_length(biases) + 1, sizeof *into->biases));
    into->answer.logit_bias = into->biases;
    fields values = object_field(body, "logit_bias");
    json_object_object_foreach(biases, key, value) {
        char *end;
        long token = strtol(key, &end, 10);
        if (end == key || *end || token < 0 || token >= vocab_size) {
            refuse_field(body, "logit_bias",
                         "takes token ids from 0 to %d as its keys, not '%.40s'", vocab_size - 1,
                         key);
        } else if (value) {
            felsic_token_value *bias = &into->biases[into->answer.logit_bias_count++];
            bias->token = (int32_t)token;
            read_real(&values, key, -100, 100, &bias->value);
        }
    }
}

static void read_response_format(request *into, const fields *body) {
    fields format = object_field(body, "response_format");
    const char *type = word_field(&format, "type");
    if (is_word(type, "json_schema")) {
        fields inner = object_field(&format, "json_schema");
        read_schema(into, &inner, "schema");
        if (!into->source.rules.schema) refuse_field(&inner, "schema", "is needed");
    } else if (is_word(type, "json_object")) {
        read_schema(into, &format, "schema");
        if (!into->source.rules.schema) require_json_object(into, body, "response_format");
    } else if (format.object && !is_word(type, "text")) {
        refuse_field(&format, "type", "must be text, json_object or json_schema");
    }
}

static void read_output_rules(request *into, const fields *body) {
    read_response_format(into, body);
    fields outputs = object_field(body, "structured_outputs");
    refuse_unsupported(&outputs, UNSUPPORTED_OUTPUTS);
    read_schema(into, &outputs, "json");
    bool any_object = false;
    read_flag(&outputs, "json_object", &any_object);
    if (any_object) require_json_object(into, &outputs, "json_object");
    read_schema(into, body, "guided_json");
    read_schema(into, body, "json_schema");
}

static void read_opposite(const fields *body, const char *key, bool *value) {
    bool given = !*value;
    read_flag(body, key, &given);
    *value = !given;
}

static void read_common(request *into, const fields *body) {
    refuse_unsupported(body, UNSUPPORTED);
    read_sampling(into, body);
    read_logit_bias(into, body);
    read_token_cap(into, body, "max_tokens");
    read_token_cap(into, body, "max_completion_tokens");
    read_output_rules(into, body);
    read_integer(body, "n", 1, MAX_ANSWERS, &into->copies);
    int best_of = 1;
    read_integer(body, "best_of", 1, INT_MAX, &best_of);
    if (best_of > into->copies) refuse_field(body, "best_of", "is not supported, except as n");

    read_flag(body, "stream", &into->streams);
    fields stream_options = object_field(body, "stream_options");
    read_flag(&stream_options, "include_usage", &into->tells_usage);
    read_flag(body, "return_progress", &into->tells_progress);
    read_flag(body, "return_token_ids", &into->tells_tokens);
    read_flag(body, "ignore_eos", &into->answer.ignore_eos);
    read_opposite(body, "skip_special_tokens", &into->answer.keep_special_tokens);
    read_opposite(body, "cache_prompt", &into->answer.no_reuse);
    into->answer.no_reuse |= into->model->defaults.no_reuse;
}

static json_object *read_part(request *into, const fields *part) {
    const char *type = word_field(part, "type");
    if (is_word(type, "image_url")) {
        json_object *image = any_field(part, "image_url");
        return request_add_image(into, part, "image_url",
                                 is_string(image) ? image : json_object_object_get(image, "url"));
    }
    if (is_word(type, "file")) {
        fields file = object_field(part, "file");
        return request_add_image(into, &file, "file_data", any_field(&file, "file_data"));
    }
    if (!is_word(type, "text") && !is_word(type, "refusal")) {
        refuse_field(part, "type", "must be text, image_url or file, not '%.40s'",
                     type ? type : "");
        return text_part(NULL);
    }
    json_object *text = typed_field(part, type, json_type_string);
    if (!text) refuse_field(part, type, "is needed");
    return text_part(text);
}

/* Rewrites it in place, as the template takes it. */
static void read_message(request *into, const fields *message) {
    if (!message->object) return;
    if (any_field(message, "function_call"))
        refuse_field(message, "function_call", "is not supported; use tool_calls");
    if (!list_field(message, "tool_calls")) json_object_object_del(message->object, "tool_calls");
    json_object *content = any_field(message, "content");
    if (!content && is_word(word_field(message, "role"), "assistant"))
        put_string(message->object, "content", "");
    if (!json_object_is_type(content, json_type_array)) return;
    json_object *parts = new_list();
    for (size_t i = 0; i < length_of(content); i++) {
        fields part = item_fields(message, "content", i);
        append_value(parts, read_part(into, &part));
    }
    put_value(message->object, "content", parts);
}

static void read_tool_choice(felsic_rules *rules, const fields *body) {
    json_object *choice = any_field(body, "tool_choice");
    const char *word = is_string(choice) ? word_field(body, "tool_choice") : NULL;
    if (json_object_is_type(choice, json_type_object)) {
        fields named = object_field(body, "tool_choice"),
               function = object_field(&named, "function");
        rules->tool_name = word_field(&function, "name");
    }
    if (rules->tool_name || is_word(word, "required") || is_word(word, "any"))
        rules->tool_choice = FELSIC_TOOLS_REQUIRED;
    else if (is_word(word, "none"))
        rules->tool_choice = FELSIC_TOOLS_NONE;
    else if (choice && !is_word(word, "auto"))
        refuse_field(body, "tool_choice", "must be auto, none, required, or name a function");
    if (rules->tool_choice == FELSIC_TOOLS_REQUIRED && !rules->tools)
        refuse_field(body, "tool_choice", "asks for a call, but there are no tools");
    read_opposite(body, "parallel_tool_calls", &rules->single_call);
}

void openai_read_chat(request *into, const fields *body) {
    read_common(into, body);
    read_top_logprobs(into, body);
    json_object *messages = list_field(body, "messages");
    if (!messages) {
        refuse_field(body, "messages", "must be a list of one or more");
        return;
    }
    for (size_t i = 0; i < length_of(messages); i++) {
        fields message = item_fields(body, "messages", i);
        read_message(into, &message);
    }
    request_set_messages(into, json_object_get(messages));
    const char *effort = word_field(body, "reasoning_effort");
    if (effort)
        set_thinking(into, body, "reasoning_effort",
                     !is_word(effort, "none") && !is_word(effort, "minimal"));
    read_template_variables(into, body);
    read_tool_choice(&into->source.rules, body);
}

/* A prompt is a string or a list of token ids, and there may be a list of them. */
static void read_prompts(request *into, const fields *body) {
    json_object *given = any_field(body, "prompt");
    bool several = json_object_is_type(given, json_type_array) && length_of(given) &&
                   !json_object_is_type(json_object_array_get_idx(given, 0), json_type_int);
    into->source.texts = new_list();
    for (size_t i = 0; i < (several ? length_of(given) : 1); i++) {
        json_object *prompt = several ? json_object_array_get_idx(given, i) : given;
        if (is_string(prompt) ||
            (json_object_is_type(prompt, json_type_array) && !into->source.suffix))
            append_value(into->source.texts, json_object_get(prompt));
        else
            refuse_field(body, "prompt", "must be a string%s, or a list of such",
                         into->source.suffix ? "" : " or a list of token ids");
    }
}

void openai_read_completion(request *into, const fields *body) {
    static const unsupported_field CHAT_ONLY[] = {{"tools", NULL}, {"documents", NULL}, {0}};
    read_common(into, body);
    refuse_unsupported(body, CHAT_ONLY);
    read_suffix(into, body);
    read_prompts(into, body);
    if (json_object_is_type(any_field(body, "logprobs"), json_type_boolean)) {
        read_top_logprobs(into, body);
    } else {
        into->answer.logprobs = any_field(body, "logprobs") != NULL;
        read_integer(body, "logprobs", 0, FELSIC_MAX_TOP_LOGPROBS, &into->answer.top_logprobs);
    }
}
