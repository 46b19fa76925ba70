#include "text/template/chat_template.h"

#include <stdlib.h>

#include "text/template/conversation.h"
#include "text/template/interpreter.h"
#include "text/template/sources.h"

struct chat_template {
    arena memory;
    content_form form;
    const node *usual, *with_tools;
    dict special_tokens;
    dialect speech;
};

typedef struct {
    chat_template *self;
    template_sources sources;
} compile_job;

static const node *compile_source(jinja *j, const buffer *source) {
    return parse_template(j, (str){.bytes = source->data, .length = source->length});
}

static void compile(jinja *j, void *context) {
    compile_job *job = context;
    chat_template *self = job->self;
    self->usual = compile_source(j, &job->sources.usual);
    self->with_tools =
        job->sources.with_tools.data ? compile_source(j, &job->sources.with_tools) : self->usual;
    const buffer *fullest =
        job->sources.with_tools.data ? &job->sources.with_tools : &job->sources.usual;
    if (fullest->data) self->speech = dialect_of_template(fullest->data);
    json_object_object_foreach(job->sources.special_tokens, name, token) {
        str spelling = str_literal(str_terminated(j, str_literal(json_object_get_string(token))));
        if (!str_is_utf8(spelling)) jinja_reject(j, "%s is not valid UTF-8", name);
        dict_set_name(j, &self->special_tokens, str_terminated(j, str_literal(name)),
                      string_value(j, spelling));
    }
}

chat_template *chat_template_load(const char *folder, bool vision, felsic_error *error) {
    chat_template *self = allocate(1, sizeof *self, "the chat template", error);
    if (!self) return NULL;
    self->form = vision ? CONTENT_PARTS : CONTENT_STRING;
    compile_job job = {.self = self};
    bool loaded = template_sources_read(folder, vision, &job.sources, error);
    if (loaded && !jinja_run(compile, &job, &self->memory, error)) {
        error_prefix(error, job.sources.path.text);
        loaded = false;
    }
    template_sources_free(&job.sources);
    if (loaded) return self;
    chat_template_free(self);
    return NULL;
}

void chat_template_free(chat_template *self) {
    if (!self) return;
    arena_free(&self->memory);
    free(self);
}

dialect chat_template_dialect(const chat_template *self) {
    return self->speech;
}

typedef struct {
    const chat_template *self;
    const chat_input *input;
    str prompt;
} render_job;

static void check_list_of_objects(jinja *j, json_object *variables, const char *name) {
    json_object *items = json_member(variables, name);
    bool valid = !items || json_object_is_type(items, json_type_array);
    for (size_t i = 0; i < json_list_length(items); i++)
        valid &= json_object_is_type(json_object_array_get_idx(items, i), json_type_object);
    if (!valid) jinja_reject(j, "\"%s\" must be a list of objects", name);
}

static scope *import_variables(jinja *j, const chat_template *self, const chat_input *input) {
    scope *names = scope_create(j, NULL);
    dict_set_name(j, &names->names, "tools", NONE);
    dict_set_name(j, &names->names, "documents", NONE);
    dict_update(j, &names->names, &self->special_tokens);
    if (input->variables) {
        value given = import_json(j, input->variables, ORIGIN_UNTRUSTED, "the variables");
        if (given.kind != VALUE_DICT) jinja_reject(j, "the variables must be an object");
        check_list_of_objects(j, input->variables, "tools");
        check_list_of_objects(j, input->variables, "documents");
        dict_update(j, &names->names, given.dict);
    }
    dict_set_name(j, &names->names, "add_generation_prompt",
                  bool_value(input->add_generation_prompt));
    return names;
}

static void render(jinja *j, void *context) {
    render_job *job = context;
    const chat_template *self = job->self;
    const node *body = json_member(job->input->variables, "tools") ? self->with_tools : self->usual;
    conversation chat = {.form = self->form, .expands_tags = self->speech.expands_tags};
    do {
        scope *names = import_variables(j, self, job->input);
        dict_set_name(j, &names->names, "messages",
                      import_messages(j, &chat, job->input->messages));
        job->prompt = *capture_statements(j, names, body).string;
        j->line = 0;
    } while (!conversation_is_rendered(j, &chat, job->prompt));
}

static bool export_prompt(str prompt, buffer *text, buffer *untrusted, felsic_error *error) {
    if (!buffer_append(text, prompt.bytes, prompt.length) ||
        !buffer_append(untrusted, prompt.origins, prompt.length))
        return out_of_memory(error, "the prompt");
    for (size_t i = untrusted->length - prompt.length; i < untrusted->length; i++)
        untrusted->data[i] &= ORIGIN_UNTRUSTED;
    return true;
}

bool chat_template_render(const chat_template *self, const chat_input *input, buffer *text,
                          buffer *untrusted, felsic_error *error) {
    arena memory = {0};
    render_job job = {self, input, STR_EMPTY};
    bool rendered = jinja_run(render, &job, &memory, error) &&
                    export_prompt(job.prompt, text, untrusted, error);
    arena_free(&memory);
    return rendered;
}
