#include "text/template/conversation.h"

#include <stdio.h>
#include <string.h>

enum { ORIGIN_LATER_PART = 2, ORIGIN_ROLE_UNIT = 4 };

typedef struct {
    jinja *j;
    char where[32];
    chat_role *role;
    uint8_t origin;      /* of everything but the text */
    uint8_t text_origin; /* of the text in the first part */
} message_reader;

/* Borrows the bytes. */
static str json_text(json_object *string) {
    return (str){.bytes = json_object_get_string(string),
                 .length = (size_t)json_object_get_string_len(string)};
}

static value import_string(jinja *j, str text, uint8_t origin, const char *where) {
    text.origins = memset(jinja_allocate(j, text.length, 1), origin, text.length);
    if (!str_is_utf8(text)) jinja_reject(j, "%s: the text is not valid UTF-8", where);
    return string_value(j, text);
}

static dict import_members(jinja *j, json_object *source, uint8_t origin, const char *where) {
    dict entries = {0};
    json_object_object_foreach(source, key, member) {
        dict_add(j, &entries, import_string(j, str_literal(key), origin, where),
                 import_json(j, member, origin, where));
    }
    return entries;
}

static value import_container(jinja *j, json_object *source, uint8_t origin, const char *where) {
    if (json_object_is_type(source, json_type_object))
        return dict_value(j, VALUE_DICT, import_members(j, source, origin, where));
    list items = {0};
    for (size_t i = 0; i < json_list_length(source); i++)
        list_push(j, &items, import_json(j, json_object_array_get_idx(source, i), origin, where));
    return list_value(j, VALUE_LIST, items);
}

value import_json(jinja *j, json_object *source, uint8_t origin, const char *where) {
    switch (json_object_get_type(source)) {
    case json_type_null:
        return NONE;
    case json_type_boolean:
        return bool_value(json_object_get_boolean(source));
    case json_type_double:
        return float_value(json_object_get_double(source));
    case json_type_int:
        if (json_is_clamped(source) || json_object_get_uint64(source) > INT64_MAX)
            jinja_fail(j, FELSIC_TOO_LARGE, "%s: an integer needs more than 64 bits", where);
        return int_value(json_object_get_int64(source));
    case json_type_string:
        return import_string(j, json_text(source), origin, where);
    default:
        jinja_enter(j);
        value container = import_container(j, source, origin, where);
        jinja_leave(j);
        return container;
    }
}

static value import_text(message_reader *r, str text, bool is_later) {
    uint8_t origin = r->text_origin | (is_later ? ORIGIN_LATER_PART : 0);
    value imported = import_string(r->j, text, origin, r->where);
    /* A template may trim blank text away. */
    if (str_strip(r->j, text, NULL, STRIP_LEFT).length) {
        r->role->has_text = true;
        r->role->has_later_text |= is_later;
    }
    return imported;
}

/* The string of a text part, or NULL for an image. */
static json_object *part_text(message_reader *r, json_object *part, content_form form) {
    const char *type = json_string_member(part, "type");
    if (!type) jinja_reject(r->j, "%s: each part of the content needs a \"type\"", r->where);
    if (strcmp(type, "image") == 0) {
        if (form == CONTENT_PARTS) return NULL;
        jinja_reject(r->j, "%s has an image, but this model reads only text", r->where);
    }
    if (strcmp(type, "text") != 0)
        jinja_fail(r->j, FELSIC_UNSUPPORTED, "%s: parts of type \"%s\" are not supported", r->where,
                   type);
    json_object *text = json_typed_member(part, "text", json_type_string);
    if (!text) jinja_reject(r->j, "%s: a text part needs a \"text\" string", r->where);
    return text;
}

/* With a line break between parts, once there is any text, as Granite 4.0's template has it. */
static value import_joined_text(message_reader *r, json_object *content, content_form form) {
    if (json_object_is_type(content, json_type_string))
        return import_text(r, json_text(content), false);
    str joined = STR_EMPTY;
    for (size_t i = 0; i < json_list_length(content); i++) {
        json_object *text = part_text(r, json_object_array_get_idx(content, i), form);
        if (!text) continue;
        if (joined.length) str_append_literal(r->j, &joined, "\n");
        str_append(r->j, &joined, json_text(text));
    }
    return import_text(r, str_part(joined, 0, joined.length), false);
}

static value make_text_part(jinja *j, value text) {
    dict part = {0};
    dict_set_name(j, &part, "type", string_value(j, str_literal("text")));
    dict_set_name(j, &part, "text", text);
    return dict_value(j, VALUE_DICT, part);
}

static value import_parts(message_reader *r, json_object *content) {
    jinja *j = r->j;
    list parts = {0};
    bool joined = r->role->joins_parts || !json_list_length(content);
    if (joined)
        list_push(j, &parts, make_text_part(j, import_joined_text(r, content, CONTENT_PARTS)));
    for (size_t i = 0; i < json_list_length(content); i++) {
        json_object *source = json_object_array_get_idx(content, i);
        json_object *text = part_text(r, source, CONTENT_PARTS);
        if (text && joined) continue;
        value part = import_json(j, source, r->origin, r->where);
        if (text) dict_set_name(j, part.dict, "text", import_text(r, json_text(text), i > 0));
        list_push(j, &parts, part);
    }
    return list_value(j, VALUE_LIST, parts);
}

static value import_content(message_reader *r, json_object *content, content_form form) {
    if (!json_object_is_type(content, json_type_string) &&
        !json_object_is_type(content, json_type_array))
        jinja_reject(r->j, "%s: \"content\" must be a string or a list of parts", r->where);
    return form == CONTENT_PARTS ? import_parts(r, content) : import_joined_text(r, content, form);
}

str message_text(jinja *j, json_object *message, size_t index) {
    message_reader r = {.j = j, .role = &(chat_role){.has_text = false}};
    snprintf(r.where, sizeof r.where, "messages[%zu]", index);
    return *import_content(&r, json_member(message, "content"), CONTENT_STRING).string;
}

static int find_role(jinja *j, conversation *self, str name) {
    for (int i = 0; i < self->role_count; i++)
        if (self->roles[i].name.length == name.length && str_has_at(name, 0, self->roles[i].name))
            return i;
    if (self->role_count == MAX_ROLES)
        jinja_fail(j, FELSIC_TOO_LARGE, "the messages have over %d different roles", MAX_ROLES);
    self->roles[self->role_count].name = name;
    return self->role_count++;
}

/* Some templates spell a control token as '<|' + role + '|>', so the usual roles are trusted. */
static uint8_t role_name_origin(str name) {
    static const char *const usual[] = {"system", "user", "assistant", "tool"};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (str_equals(name, usual[i])) return ORIGIN_TRUSTED;
    return ORIGIN_UNTRUSTED;
}

/* transformers offers a message's reasoning under each name that templates read. */
static void alias_reasoning(jinja *j, dict *fields) {
    static const char *const names[] = {"reasoning_content", "thinking", "reasoning"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const value *reasoning = dict_find_name(j, fields, names[i]);
        if (!reasoning) continue;
        dict aliased = {0};
        dict_set_name(j, &aliased, "thinking", *reasoning);
        dict_update(j, &aliased, fields);
        dict_set_name(j, &aliased, "reasoning_content", *reasoning);
        *fields = aliased;
        return;
    }
}

static value import_field(message_reader *r, const char *key, json_object *field,
                          content_form form) {
    if (strcmp(key, "content") == 0) return import_content(r, field, form);
    uint8_t origin = strcmp(key, "role") == 0 ? role_name_origin(r->role->name) : r->origin;
    return import_json(r->j, field, origin, r->where);
}

static value import_message(jinja *j, conversation *self, json_object *message, size_t index) {
    message_reader r = {.j = j};
    snprintf(r.where, sizeof r.where, "messages[%zu]", index);
    json_object *role = json_typed_member(message, "role", json_type_string);
    if (!role) jinja_reject(j, "%s must be an object with a \"role\" string", r.where);
    if (!json_member(message, "content") && !json_member(message, "tool_calls"))
        jinja_reject(j, "%s has no \"content\"", r.where);
    int role_index = find_role(j, self, json_text(role));
    r.role = &self->roles[role_index];
    r.origin = str_equals(r.role->name, "assistant") ? ORIGIN_TRUSTED : ORIGIN_UNTRUSTED;
    r.text_origin = r.origin | (role_index + 1) * ORIGIN_ROLE_UNIT;

    dict fields = {0};
    json_object_object_foreach(message, key, field) {
        if (!field) continue; /* transformers drops a null field */
        dict_add(j, &fields, import_string(j, str_literal(key), r.origin, r.where),
                 import_field(&r, key, field, self->form));
    }
    alias_reasoning(j, &fields);
    return dict_value(j, VALUE_DICT, fields);
}

value import_messages(jinja *j, conversation *self, json_object *messages) {
    size_t count = json_list_length(messages);
    if (!count) jinja_reject(j, "the messages must be a list of one or more");
    list imported = {0};
    for (size_t i = 0; i < count; i++)
        list_push(j, &imported, import_message(j, self, json_object_array_get_idx(messages, i), i));
    return list_value(j, VALUE_LIST, imported);
}

bool conversation_is_rendered(jinja *j, conversation *self, str prompt) {
    bool seen[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < prompt.length; i++)
        seen[str_origin(prompt, i) & ~ORIGIN_UNTRUSTED] = true;
    bool complete = true;
    for (int i = 0; i < self->role_count; i++) {
        chat_role *role = &self->roles[i];
        if (self->expands_tags && str_equals(role->name, "user")) continue;
        int mark = (i + 1) * ORIGIN_ROLE_UNIT;
        bool has_first = seen[mark], has_later = seen[mark | ORIGIN_LATER_PART];
        if (role->has_later_text && !has_later && !role->joins_parts) {
            role->joins_parts = true;
            complete = false;
        } else if (role->has_text && !has_first && !has_later &&
                   !str_equals(role->name, "assistant")) {
            /* An assistant's text may be all reasoning, which some templates drop by design. */
            jinja_reject(j, "this model's chat template leaves out messages with the role \"%.*s\"",
                         STR_SHOWN(role->name));
        }
    }
    return complete;
}
