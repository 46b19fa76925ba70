/* What the probes of grammars share: rules in, and an answer's parts out. */
#ifndef FELSIC_TESTS_PROBES_ANSWERS_H
#define FELSIC_TESTS_PROBES_ANSWERS_H

#include <stdio.h>

#include "base/json.h"

/* From {"schema", "tools", "choice", "name", "single"}, whose first two are JSON in strings. */
static felsic_rules rules_from(const json_object *given) {
    return (felsic_rules){
        .schema = json_string_member(given, "schema"),
        .tools = json_string_member(given, "tools"),
        .tool_choice = json_object_get_int(json_member(given, "choice")),
        .tool_name = json_string_member(given, "name"),
        .single_call = json_object_get_boolean(json_member(given, "single")),
    };
}

static void print_string(const char *key, const char *text, size_t length) {
    json_object *string = json_object_new_string_len(length ? text : "", (int)length);
    printf("\"%s\": %s", key, json_object_to_json_string(string));
    json_object_put(string);
}

/* As members of an object. */
static void print_parts(const felsic_state *state) {
    print_string("text", state->text, state->text_length);
    printf(", ");
    print_string("thinking", state->thinking, state->thinking_length);
    printf(", \"calls\": [");
    for (int i = 0; i < state->call_count; i++) {
        const felsic_tool_call *call = &state->calls[i];
        printf("%s{\"name\": \"%s\", \"complete\": %d, ", i ? ", " : "", call->name,
               call->complete);
        print_string("arguments", call->arguments, call->arguments_length);
        printf("}");
    }
    printf("]");
}

#endif
