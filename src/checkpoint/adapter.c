#include "checkpoint/adapter.h"

#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"
#include "checkpoint/tensor_walk.h"

static const char WHAT[] = "the adapter";
static const char WEIGHTS[] = "adapter_model.safetensors";
static const char WRAPPER[] = "base_model.model.";

typedef struct {
    felsic_adapter *adapter;
    const checkpoint *model;
    settings config;
    tensor_files files;
    json_object *unused; /* the tensors' names, by what they are called within the layers */
    felsic_error *error;
} loader;

/* "layers.3.mlp.up_proj.weight" for any spelling of the decoder's prefix. Otherwise all of it. */
static const char *within_layers(const loader *self, const char *name) {
    const tensor_names *names = self->model->description.decoder.family->names;
    for (int i = 0; i < MAX_SPELLINGS && names->prefixes[i]; i++) {
        tensor_name start = named("%s%s.", names->prefixes[i], names->layers);
        if (strncmp(name, start.text, strlen(start.text)) == 0)
            return name + strlen(names->prefixes[i]);
    }
    return name;
}

static const char *unwrapped(const char *name) {
    return strncmp(name, WRAPPER, strlen(WRAPPER)) == 0 ? name + strlen(WRAPPER) : name;
}

/* A state dict that was saved by hand has the adapter's name in each key. */
static tensor_name key_of(const loader *self, const char *name) {
    static const char named_end[] = ".default.weight";
    name = within_layers(self, unwrapped(name));
    size_t length = strlen(name), end = strlen(named_end);
    return length > end && strcmp(name + length - end, named_end) == 0
               ? named("%.*s.weight", (int)(length - end), name)
               : named("%s", name);
}

static bool index_tensors(loader *self) {
    if (!(self->unused = json_object_new_object())) return out_of_memory(self->error, WHAT);
    json_object_object_foreach(self->files.files->header, name, entry) {
        (void)entry;
        if (strcmp(name, "__metadata__") == 0) continue;
        tensor_name key = key_of(self, name);
        if (json_member(self->unused, key.text))
            return failure(self->error, FELSIC_BAD_INPUT, "tensor %s is there under two names",
                           name);
        json_object *value = json_object_new_string(name);
        if (value && json_object_object_add(self->unused, key.text, value) == 0) continue;
        json_object_put(value);
        return out_of_memory(self->error, WHAT);
    }
    return json_object_object_length(self->unused) > 0 ||
           failure(self->error, FELSIC_BAD_INPUT, "%s holds no tensors", WEIGHTS);
}

/* Empty if the adapter lacks it. */
static tensor_name take_name(const loader *self, const char *base_weight, char half) {
    const char *module = within_layers(self, base_weight);
    tensor_name key =
        named("%.*s.lora_%c.weight", (int)(strlen(module) - strlen(".weight")), module, half);
    const char *found = json_string_member(self->unused, key.text);
    tensor_name name = named("%s", found ? found : "");
    json_object_object_del(self->unused, key.text);
    return name;
}

static bool find_pair(const loader *self, const char *base_weight, int outputs, int inputs,
                      tensor_name *module, lora_pair *pair) {
    tensor_name a = take_name(self, base_weight, 'A'), b = take_name(self, base_weight, 'B');
    if (!*a.text && !*b.text) return true;
    if (!*a.text || !*b.text)
        return failure(self->error, FELSIC_BAD_INPUT, "tensor %s%s has no lora_%c beside it",
                       a.text, b.text, *a.text ? 'B' : 'A');
    const char *name = unwrapped(a.text);
    *module = named("%.*s", (int)(strstr(name, ".lora_A.") - name), name);
    lora_shape shape = read_lora_shape(&self->config, module->text);
    *pair = (lora_pair){.scale = shape.scale, .name = module->text};
    return settings_ok(&self->config) &&
           tensor_files_find(&self->files, a.text, (tensor_shape){2, {shape.rank, inputs}},
                             &pair->a, self->error) &&
           tensor_files_find(&self->files, b.text, (tensor_shape){2, {outputs, shape.rank}},
                             &pair->b, self->error);
}

typedef struct {
    lora_pair pairs[MAX_FUSED];
    tensor_name modules[MAX_FUSED];
} matrix_pairs;

static bool find_pairs(const loader *self, const fused_matrix *matrix, matrix_pairs *found) {
    lora_pair *pairs = found->pairs;
    bool halves = matrix->names[0] == matrix->names[1];
    for (int i = 0; i < (halves ? 1 : matrix->part_count); i++)
        if (!find_pair(self, matrix->names[i], matrix->parts[i].rows << halves,
                       matrix->target->inputs, &found->modules[i], &pairs[i]))
            return false;
    if (!halves || !pairs[0].a.rows) return true;
    pairs[0].b.rows /= 2;
    pairs[1] = pairs[0];
    pairs[1].b.data = stored_row(&pairs[0].b, pairs[0].b.rows);
    return true;
}

/* A mixer's two projections, or an MLP's. */
static bool adapt_half_block(const loader *self, const linear_weights *first,
                             const linear_weights *second) {
    if (!first->panels) return true;
    const fused_matrix *all = self->model->plan.matrices;
    const fused_matrix *matrices[] = {all + first->number, all + second->number};
    matrix_pairs found[2] = {0};
    if (!find_pairs(self, matrices[0], &found[0]) || !find_pairs(self, matrices[1], &found[1]))
        return false;
    /* Packing folded these into the MLP, and the adapter's share of it must have the same. */
    const float *balance = fused_factors_in(self->model->packed.data, matrices[0]).units;
    for (int i = 0; i < 2; i++)
        if (!low_rank_pack(&self->adapter->layers[matrices[i] - all], self->model, matrices[i],
                           found[i].pairs, balance, self->error))
            return false;
    return true;
}

static bool adapt_blocks(const loader *self) {
    const checkpoint *model = self->model;
    felsic_adapter *adapter = self->adapter;
    if (!(adapter->layers = allocate(model->plan.count, sizeof(low_rank), WHAT, self->error)))
        return false;
    adapter->layer_count = model->plan.count;
    for (int i = 0; i < model->description.decoder.layer_count; i++) {
        const block_weights *block = &model->decoder.blocks[i];
        if (!adapt_half_block(self, &block->qkv, &block->output) ||
            !adapt_half_block(self, &block->up, &block->down))
            return false;
    }
    struct lh_entry *left = lh_table_head(json_object_get_object(self->unused));
    return !left || failure(self->error, FELSIC_UNSUPPORTED,
                            "it has tensor %s, but only LoRA on the attention, Mamba and dense or "
                            "shared MLP projections of this model's text layers is supported",
                            json_object_get_string(lh_entry_v(left)));
}

static bool read_invocation(const loader *self) {
    static const char key[] = "alora_invocation_tokens";
    json_object *ids = setting(&self->config, key);
    felsic_adapter *adapter = self->adapter;
    size_t count = json_list_length(ids);
    if (ids && count == 0) setting_invalid(&self->config, key, "it must be a list of token ids");
    if (count > 0 && !(adapter->invocation = allocate(count, sizeof(int32_t), WHAT, self->error)))
        return false;
    for (size_t i = 0; i < count; i++)
        adapter->invocation[adapter->invocation_length++] =
            setting_element(&self->config, key, json_object_array_get_idx(ids, i), 0,
                            self->model->description.vocab_size - 1);
    return settings_ok(&self->config);
}

static bool open_weights(loader *self, const char *folder) {
    if (!file_exists(path_join(folder, WEIGHTS).text))
        return failure(self->error, FELSIC_IO, "there is no %s, the only kind that felsic reads",
                       WEIGHTS);
    return tensor_files_add(&self->files, folder, WEIGHTS, self->error);
}

static bool take_digest(const loader *self, json_object *config) {
    const char *text = json_text(config, JSON_C_TO_STRING_SPACED);
    if (!text) return out_of_memory(self->error, WHAT);
    const mapped_file *weights = &self->files.files->file;
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, strlen(text), (const uint8_t *)text);
    sha256_update(&hash, weights->size, (const uint8_t *)weights->data);
    sha256_digest(&hash, sizeof self->adapter->digest, (uint8_t *)&self->adapter->digest);
    return true;
}

felsic_adapter *adapter_load(const checkpoint *model, const char *folder, felsic_error *error) {
    json_object *given = json_read_file(folder, "adapter_config.json", error);
    felsic_adapter *adapter = given ? allocate(1, sizeof *adapter, WHAT, error) : NULL;
    if (adapter) {
        adapter->model = model;
        error->status = FELSIC_OK;
        loader self = {adapter, model, adapter_settings(given, error), .error = error};
        if (!read_invocation(&self) || !open_weights(&self, folder) || !index_tensors(&self) ||
            !adapt_blocks(&self) || !take_digest(&self, given)) {
            if (strncmp(error->message, folder, strlen(folder)) != 0) error_prefix(error, folder);
            adapter_free(adapter);
            adapter = NULL;
        }
        json_object_put(self.unused);
        tensor_files_close(&self.files);
        settings_close(&self.config);
    }
    json_object_put(given);
    return adapter;
}

void adapter_free(felsic_adapter *self) {
    if (!self) return;
    for (int i = 0; i < self->layer_count; i++) region_free(&self->layers[i].packed);
    free(self->layers);
    free(self->invocation);
    free(self);
}

int adapter_start(const felsic_adapter *self, const int32_t *tokens, int length) {
    if (!self->invocation) return 0;
    int start = length - self->invocation_length;
    size_t bytes = self->invocation_length * sizeof *tokens;
    while (start >= 0 && memcmp(tokens + start, self->invocation, bytes) != 0) start--;
    return max_int(start, -1);
}
