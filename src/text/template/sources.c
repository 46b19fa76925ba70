#include "text/template/sources.h"

#include <string.h>

#include "text/tokenizer_config.h"

enum { MAX_TEMPLATE_BYTES = 1 << 20 };

static bool keep_source(const char *path, const char *bytes, size_t length, buffer *source,
                        felsic_error *error) {
    if (length > MAX_TEMPLATE_BYTES)
        return failure(error, FELSIC_TOO_LARGE, "%s: a chat template of over 1 MiB", path);
    buffer_free(source);
    return buffer_append(source, bytes, length) || out_of_memory(error, "the chat template");
}

/* A byte-order mark stays, as it does when Python reads the file. */
static bool read_if_present(const char *path, buffer *source, felsic_error *error) {
    if (!file_exists(path)) return true;
    mapped_file file;
    if (!file_map(path, &file, error)) return false;
    bool kept = keep_source(path, file.data, file.size, source, error);
    file_unmap(&file);
    return kept;
}

/* Each `read_` below does nothing once a template has been found. */
static bool read_jinja_file(const char *folder, template_sources *self, felsic_error *error) {
    if (self->usual.data) return true;
    self->path = path_join(folder, "chat_template.jinja");
    return read_if_present(self->path.text, &self->usual, error);
}

static bool keep_json_source(const char *path, json_object *text, buffer *source,
                             felsic_error *error) {
    if (!json_object_is_type(text, json_type_string))
        return failure(error, FELSIC_BAD_INPUT,
                       "%s: chat_template must be a string or a list of named templates", path);
    return keep_source(path, json_object_get_string(text), (size_t)json_object_get_string_len(text),
                       source, error);
}

/* From a list of {"name", "template"}, or an object keyed by name. */
static json_object *named_template(json_object *templates, const char *wanted) {
    for (size_t i = json_list_length(templates); i-- > 0;) {
        json_object *entry = json_object_array_get_idx(templates, i);
        const char *name = json_string_member(entry, "name");
        if (name && strcmp(name, wanted) == 0) return json_member(entry, "template");
    }
    return json_member(templates, wanted);
}

static bool keep_json_templates(json_object *templates, template_sources *self,
                                felsic_error *error) {
    const char *path = self->path.text;
    if (!json_object_is_type(templates, json_type_array) &&
        !json_object_is_type(templates, json_type_object))
        return keep_json_source(path, templates, &self->usual, error);
    json_object *usual = named_template(templates, "default");
    json_object *with_tools = named_template(templates, "tool_use");
    if (!usual)
        return failure(error, FELSIC_BAD_INPUT, "%s: no chat template is named \"default\"", path);
    return keep_json_source(path, usual, &self->usual, error) &&
           (!with_tools || keep_json_source(path, with_tools, &self->with_tools, error));
}

static bool read_json_file(const char *folder, const char *name, template_sources *self,
                           felsic_error *error) {
    if (self->usual.data) return true;
    self->path = path_join(folder, name);
    json_object *root;
    if (!json_read_optional_file(folder, name, &root, error)) return false;
    json_object *templates = json_member(root, "chat_template");
    bool kept = !templates || keep_json_templates(templates, self, error);
    json_object_put(root);
    return kept;
}

static bool read_processor_template(const char *folder, template_sources *self,
                                    felsic_error *error) {
    return read_json_file(folder, "processor_config.json", self, error) &&
           read_json_file(folder, "chat_template.json", self, error) &&
           read_jinja_file(folder, self, error);
}

static bool read_tokenizer_template(const char *folder, template_sources *self,
                                    felsic_error *error) {
    if (self->usual.data) return true;
    file_path tool_use = path_join(folder, "additional_chat_templates/tool_use.jinja");
    return read_jinja_file(folder, self, error) &&
           read_if_present(tool_use.text, &self->with_tools, error) &&
           read_json_file(folder, "tokenizer_config.json", self, error);
}

bool template_sources_read(const char *folder, bool vision, template_sources *self,
                           felsic_error *error) {
    if (vision && !read_processor_template(folder, self, error)) return false;
    if (!read_tokenizer_template(folder, self, error)) return false;
    if (!self->usual.data)
        return failure(error, FELSIC_BAD_INPUT,
                       "%s has no chat template, so it takes only a raw prompt", folder);
    self->special_tokens = tokenizer_config_named_tokens(folder, error);
    return self->special_tokens != NULL;
}

void template_sources_free(template_sources *self) {
    buffer_free(&self->usual);
    buffer_free(&self->with_tools);
    json_object_put(self->special_tokens);
}
