#include "inspect/inspect.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"
#include "inspect/subject.h"

enum { MAX_CONTEXT_ASKED = 1 << 30 };

static void report_stack(report *out, json_object *parent, const stack_outline *stack) {
    report_count(out, parent, "layers", stack->layers);
    report_count(out, parent, "hidden_size", stack->width);
    report_count(out, parent, "intermediate_size", stack->mlp_width);
    report_count(out, parent, "heads", stack->heads);
    report_count(out, parent, "kv_heads", stack->kv_heads);
    report_count(out, parent, "head_dim", stack->head_size);
}

static void report_outline(subject *self) {
    const model_outline *model = &self->outline;
    report *out = &self->out;
    json_object *root = out->root;
    report_stack(out, root, &model->text);
    report_text(out, root, "layer_map", model->map);
    report_count(out, root, "vocab_size", model->vocab_size);
    report_flag(out, root, "tied_head", model->tied_head);
    report_count(out, root, "context", model->context);
    report_count(out, root, "sliding_window", model->window);
    if (model->experts.count) {
        json_object *experts = report_object(out, root, "experts");
        report_count(out, experts, "count", model->experts.count);
        report_count(out, experts, "per_token", model->experts.chosen);
        report_count(out, experts, "intermediate_size", model->experts.width);
        report_count(out, experts, "shared_intermediate_size", model->experts.shared_width);
    }
    if (model->tower.layers) {
        json_object *vision = report_object(out, root, "vision");
        report_stack(out, vision, &model->tower);
        report_count(out, vision, "image_size", survey_count(&self->tower, "image_size"));
        report_count(out, vision, "patch_size", survey_count(&self->tower, "patch_size"));
        report_count(out, vision, "parameters", model->vision_parameters);
    }
    report_flag(out, root, "estimated", !self->loaded);
    report_count(out, root, "parameters", model->parameters);
    report_count(out, root, "active_parameters", model->parameters - model->idle_parameters);
}

static bool write_report(subject *self, felsic_error *error) {
    report *out = &self->out;
    out->root = json_object_new_object();
    report_text(out, out->root, "model_type", json_string_member(self->config, "model_type"));
    report_flag(out, out->root, "runnable", false);
    out->findings = report_list(out, out->root, "findings");
    out->checklist = report_object(out, out->root, "checklist");
    survey_open(self);
    measure_model(self);
    name_what_is_missing(self);
    report_outline(self);
    measure_costs(self);
    if (!count_image_rows(self, error)) return false;
    describe_actions(self);
    run_checklist(self);
    check_special_ids(self);
    check_files(self);
    report_flag(out, out->root, "runnable", !out->refused);
    return !out->failed || out_of_memory(error, "the report");
}

/* A file named config.json stands for its folder. */
static json_object *read_config(const char *path, file_path *folder, const char **found,
                                felsic_error *error) {
    struct stat status;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        *found = path;
        return json_read_file(path, "config.json", error);
    }
    *folder = (file_path){"."};
    if (slash && (size_t)(slash - path) < sizeof folder->text) {
        memcpy(folder->text, path, (size_t)(slash - path));
        folder->text[slash - path] = '\0';
    }
    *found = strcmp(name, "config.json") == 0 ? folder->text : NULL;
    return json_read_file(folder->text, name, error);
}

char *inspect_model(const char *path, const felsic_inspection *options, felsic_error *error) {
    subject self = {.options = options ? *options : (felsic_inspection){0}};
    if (self.options.context < 0 || self.options.context > MAX_CONTEXT_ASKED ||
        self.options.tp < 0) {
        error_set(error, FELSIC_BAD_INPUT,
                  "the context must be from 1 to %d, and the degree above 0", MAX_CONTEXT_ASKED);
        return NULL;
    }
    file_path folder;
    self.config = read_config(path, &folder, &self.folder, error);
    if (!self.config) return NULL;
    char *result = NULL;
    if (write_report(&self, error)) {
        const char *text = json_compact(self.out.root);
        result = text ? strdup(text) : NULL;
        if (!result) out_of_memory(error, "the report");
    }
    if (self.loaded) checkpoint_close(self.loaded);
    free(self.loaded);
    survey_close(&self);
    json_object_put(self.out.root);
    json_object_put(self.config);
    return result;
}
