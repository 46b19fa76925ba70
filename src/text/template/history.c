#include "text/template/history.h"

#include <string.h>

#include "text/template/conversation.h"
#include "text/template/print.h"

typedef struct {
    jinja *j;
    const dialect *speech;
    json_object *chat;
    json_object *messages; /* those that the template gets */
    size_t index;          /* of the one being read */
} adapter;

/* These two take over `item`, so that nothing leaks when the job ends early. */
static json_object *put(const adapter *a, json_object *object, const char *key, json_object *item) {
    if (item && json_object_object_add(object, key, item) == 0) return item;
    json_object_put(item);
    jinja_fail(a->j, FELSIC_NO_MEMORY, "not enough memory for the chat");
}

static json_object *append(const adapter *a, json_object *items, json_object *item) {
    if (item && json_object_array_add(items, item) == 0) return item;
    json_object_put(item);
    jinja_fail(a->j, FELSIC_NO_MEMORY, "not enough memory for the chat");
}

static void put_text(const adapter *a, json_object *object, const char *key, str text) {
    put(a, object, key, json_object_new_string_len(text.bytes, (int)text.length));
}

/* The role is "document", perhaps followed by its id. */
static void add_document(const adapter *a, json_object *message, const char *id) {
    json_object *documents = json_member(a->chat, "documents");
    if (!documents) documents = put(a, a->chat, "documents", json_object_new_array());
    if (!json_object_is_type(documents, json_type_array)) return; /* rendering refuses it */
    json_object *document = append(a, documents, json_object_new_object());
    put(a, document, "doc_id",
        *id ? json_object_new_string(id) : json_object_new_uint64(json_list_length(documents)));
    put_text(a, document, "text", message_text(a->j, message, a->index));
}

json_object *function_of(json_object *entry) {
    json_object *function = json_member(entry, "function");
    return function ? function : entry;
}

static void parse_arguments(const adapter *a, json_object *call) {
    json_object *function = function_of(call), *arguments = json_member(function, "arguments");
    if (!json_string_member(function, "name"))
        jinja_reject(a->j, "messages[%zu]: each tool call needs a \"name\"", a->index);
    bool is_text = json_object_is_type(arguments, json_type_string);
    if (!arguments || (is_text && json_object_get_string_len(arguments) == 0)) {
        put(a, function, "arguments", json_object_new_object());
    } else if (is_text && !a->speech->reads_argument_text) {
        felsic_error problem;
        json_object *parsed =
            json_parse(json_object_get_string(arguments), json_object_get_string_len(arguments),
                       json_type_object, &problem);
        if (!parsed)
            jinja_reject(a->j, "messages[%zu]: a tool call's arguments: %s", a->index,
                         problem.message);
        put(a, function, "arguments", parsed);
    }
}

static str listed_calls(jinja *j, json_object *calls) {
    static const char *const fields[] = {"name", "arguments"};
    list items = {0};
    for (size_t i = 0; i < json_list_length(calls); i++) {
        json_object *function = function_of(json_object_array_get_idx(calls, i));
        dict call = {0};
        for (size_t k = 0; k < COUNT_OF(fields); k++)
            dict_set_name(
                j, &call, fields[k],
                import_json(j, json_member(function, fields[k]), ORIGIN_TRUSTED, "tool_calls"));
        list_push(j, &items, dict_value(j, VALUE_DICT, call));
    }
    json_style style = {.item_separator = str_literal(", "), .key_separator = str_literal(": ")};
    return print_json(j, list_value(j, VALUE_LIST, items), &style);
}

static void add_turn(const adapter *a, const char *role, str text) {
    json_object *message = append(a, a->messages, json_object_new_object());
    put_text(a, message, "role", str_literal(role));
    put_text(a, message, "content", text);
}

/* Granite 3's templates know only text, so they get the calls as the model writes them. */
static void add_calls_as_text(const adapter *a, json_object *message, json_object *calls) {
    str said = message_text(a->j, message, a->index), listed = listed_calls(a->j, calls);
    if (a->speech->has_call_role) {
        if (said.length) add_turn(a, "assistant", said);
        add_turn(a, "assistant_tool_call", listed);
        return;
    }
    str_append_literal(a->j, &said, a->speech->call_open);
    str_append(a->j, &said, listed);
    add_turn(a, "assistant", said);
}

static void add_calls(const adapter *a, json_object *message, json_object *calls) {
    for (size_t i = 0; i < json_list_length(calls); i++)
        parse_arguments(a, json_object_array_get_idx(calls, i));
    if (!json_member(message, "content")) put_text(a, message, "content", STR_EMPTY);
    if (a->speech->reads_calls)
        append(a, a->messages, json_object_get(message));
    else if (a->speech->calls == CALLS_LISTED)
        add_calls_as_text(a, message, calls);
    else
        jinja_fail(a->j, FELSIC_UNSUPPORTED,
                   "this model's chat template does not take \"tool_calls\"");
}

static void add_message(const adapter *a, json_object *message) {
    static const char document[] = "document";
    const size_t length = sizeof document - 1;
    const char *role = json_string_member(message, "role");
    json_object *calls = json_member(message, "tool_calls");
    if (!role)
        jinja_reject(a->j, "messages[%zu] must be an object with a \"role\" string", a->index);
    if (calls && !json_object_is_type(calls, json_type_array))
        jinja_reject(a->j, "messages[%zu]: \"tool_calls\" must be a list", a->index);

    if (strncmp(role, document, length) == 0 && (role[length] == ' ' || !role[length])) {
        add_document(a, message, role + length + strspn(role + length, " "));
    } else if (json_list_length(calls) && strcmp(role, "assistant") == 0) {
        add_calls(a, message, calls);
    } else {
        if (strcmp(role, "developer") == 0)
            put_text(a, message, "role", str_literal("system"));
        else if (strcmp(role, "tool") == 0 && a->speech->calls == CALLS_LISTED)
            put_text(a, message, "role", str_literal("tool_response"));
        json_object_object_del(message, "tool_calls");
        append(a, a->messages, json_object_get(message));
    }
}

/* An empty list is dropped, since some templates would announce it. */
static void check_read(const adapter *a, const char *name, bool read) {
    json_object *items = json_typed_member(a->chat, name, json_type_array);
    if (items && !json_list_length(items))
        json_object_object_del(a->chat, name);
    else if (items && !read)
        jinja_fail(a->j, FELSIC_UNSUPPORTED, "this model's chat template does not take \"%s\"",
                   name);
}

static void adapt(jinja *j, void *context) {
    adapter *a = context;
    a->j = j;
    json_object *given = json_member(a->chat, "messages");
    for (; a->index < json_list_length(given); a->index++)
        add_message(a, json_object_array_get_idx(given, a->index));
    put(a, a->chat, "messages", json_object_get(a->messages));
    check_read(a, "tools", a->speech->reads_tools);
    check_read(a, "documents", a->speech->reads_documents);
}

bool history_adapt(const dialect *speech, json_object *chat, felsic_error *error) {
    adapter job = {.speech = speech, .chat = chat, .messages = json_object_new_array()};
    if (!job.messages) return out_of_memory(error, "the chat");
    arena memory = {0};
    bool adapted = jinja_run(adapt, &job, &memory, error);
    arena_free(&memory);
    json_object_put(job.messages);
    return adapted;
}
