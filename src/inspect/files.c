/* The folder's other files against its config. A file that is not there is not a fault. */
#include <string.h>

#include "inspect/subject.h"
#include "text/template/chat_template.h"
#include "text/tokenizer.h"
#include "text/tokenizer_config.h"

static bool holds(const char *folder, const char *name) {
    if (!folder || !*folder) return false;
    file_path path = path_join(folder, name);
    return file_exists(path.text);
}

json_object *read_beside(const subject *self, const char *name) {
    felsic_error ignored;
    return holds(self->folder, name) ? json_read_file(self->folder, name, &ignored) : NULL;
}

static const char *without_folder(const char *folder, const char *message) {
    size_t length = folder ? strlen(folder) : 0;
    bool named = length && strncmp(message, folder, length) == 0 && message[length] == '/';
    return named ? message + length + 1 : message;
}

void report_refusal(subject *self, const char *folder, const felsic_error *error) {
    self->out.failed |= error->status == FELSIC_NO_MEMORY;
    report_error(&self->out, "%s", without_folder(folder, error->message));
}

static void check_size(subject *self, int size) {
    int rows = self->outline.vocab_size;
    if (size < rows)
        report_check(&self->out, "tokenizer", "%d tokens; vocab_size pads them with %d rows%s",
                     size, rows - size, self->loaded ? ", which are never sampled" : "");
    else
        report_check(&self->out, "tokenizer", "%d tokens", size);
    if (rows && size > rows)
        report_warning(&self->out,
                       "the tokenizer has %d tokens, but vocab_size is %d: a prompt with "
                       "one of the others is refused",
                       size, rows);
}

static void check_end_token(subject *self, const felsic_tokenizer *tokenizer, const char *text) {
    const model_description *model = &self->loaded->description;
    int32_t id = text ? tokenizer_added_token(tokenizer, text) : -1;
    for (int i = 0; i < model->end_token_count; i++)
        if (model->end_tokens[i] == id) return;
    if (id >= 0)
        report_warning(&self->out,
                       "the tokenizer's eos_token %s is %d, which is not an eos_token_id", text,
                       id);
}

static void check_image_token(subject *self, const felsic_tokenizer *tokenizer, const char *text) {
    int32_t id = self->loaded->description.vision.image_token;
    int32_t named = tokenizer_added_token(tokenizer, text ? text : "<image>");
    if (named >= 0 && named != id)
        report_warning(&self->out, "the image token id is %d, but the tokenizer's %s is %d", id,
                       text ? text : "<image>", named);
    else if (!tokenizer_piece(tokenizer, id).length)
        report_warning(&self->out, "the image token id is %d, which the tokenizer lacks", id);
}

static void check_tokenizer(subject *self, const json_object *processor) {
    if (!holds(self->folder, "tokenizer.json")) {
        report_check(&self->out, "tokenizer", "not checked: there is no tokenizer.json");
        return;
    }
    felsic_error error;
    felsic_tokenizer *tokenizer = tokenizer_load(self->folder, &error);
    json_object *named = tokenizer ? tokenizer_config_named_tokens(self->folder, &error) : NULL;
    if (named)
        check_size(self, tokenizer_size(tokenizer));
    else
        report_refusal(self, self->folder, &error);
    if (named && self->loaded) {
        check_end_token(self, tokenizer, json_string_member(named, "eos_token"));
        if (self->loaded->description.has_vision)
            check_image_token(self, tokenizer, json_string_member(processor, "image_token"));
    }
    json_object_put(named);
    tokenizer_free(tokenizer);
}

static void check_template(subject *self) {
    if (!self->folder) return;
    felsic_error error;
    chat_template *chat = chat_template_load(self->folder, self->outline.tower.layers > 0, &error);
    if (chat)
        report_check(&self->out, "chat_template", "parsed");
    else if (strstr(error.message, "has no chat template"))
        report_check(&self->out, "chat_template", "none");
    else
        report_warning(&self->out, "%s; only raw prompts will work",
                       without_folder(self->folder, error.message));
    chat_template_free(chat);
}

/* felsic takes these from config.json, but transformers counts an image's rows by the processor's.
 */
static void compare_with_processor(subject *self, const json_object *processor, const char *key,
                                   json_object *configured) {
    const char *theirs = json_object_get_string(json_member(processor, key));
    if (theirs && configured && strcmp(theirs, json_object_get_string(configured)) != 0)
        report_warning(&self->out, "processor_config.json: %s is %s, but config.json's is %s", key,
                       theirs, json_object_get_string(configured));
}

static void check_processor(subject *self, const json_object *processor) {
    static const char strategy[] = "vision_feature_select_strategy";
    if (!self->outline.tower.layers) return;
    compare_with_processor(self, processor, "patch_size", setting(&self->tower, "patch_size"));
    compare_with_processor(self, processor, strategy, json_member(self->config, strategy));
    const char *verdict = "agrees with config.json";
    if (!holds(self->folder, "preprocessor_config.json") &&
        !json_member(processor, "image_processor"))
        verdict =
            "not checked: there is no preprocessor_config.json, so usual settings are assumed";
    else if (report_mentions(&self->out, "processor_config.json"))
        verdict = "see the findings";
    else if (!self->loaded)
        verdict = "not checked";
    report_check(&self->out, "processor", "%s", verdict);
}

static double count_stored(const tensor_files *files) {
    double total = 0;
    for (int i = 0; i < files->count; i++) {
        json_object_object_foreach(files->files[i].header, name, entry) {
            (void)name;
            const json_object *shape = json_typed_member(entry, "shape", json_type_array);
            double count = shape != NULL;
            for (size_t at = 0; at < json_list_length(shape); at++)
                count *= json_object_get_double(json_object_array_get_idx(shape, at));
            total += count;
        }
    }
    return total;
}

static void check_tensors(subject *self) {
    const char *folder = self->options.weights ? self->options.weights : self->folder;
    const char *verdict = "not checked: no safetensors files were read";
    tensor_files files = {0};
    felsic_error error;
    if (holds(folder, "model.safetensors") || holds(folder, "model.safetensors.index.json")) {
        bool agree = tensor_files_open(folder, &files, &error) &&
                     (!self->loaded || checkpoint_measure(self->loaded, FELSIC_Q8, &files, &error));
        if (!agree) report_refusal(self, folder, &error);
        verdict = !agree         ? "see the findings"
                  : self->loaded ? "all that config.json implies are there, in its shapes"
                                 : "counted, and not compared with config.json";
    }
    report_check(&self->out, "tensors", "%s", verdict);
    report_count(&self->out, self->out.root, "stored_values", count_stored(&files));
    tensor_files_close(&files);
}

void check_files(subject *self) {
    json_object *processor = read_beside(self, "processor_config.json");
    check_tokenizer(self, processor);
    check_template(self);
    check_processor(self, processor);
    check_tensors(self);
    json_object_put(processor);
}
