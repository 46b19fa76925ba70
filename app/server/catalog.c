/* What clients ask about the models. */
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>

#include "server/routes.h"
#include "server/writing.h"

/* Clients turn features on by Ollama's version. This one has those that felsic offers. */
static const char OLLAMA_API_VERSION[] = "0.12.11";

static void put_capabilities(json_object *parent, const felsic_info *info) {
    const struct {
        const char *name;
        bool offered;
    } all[] = {{"completion", true},
               {"vision", info->image_token >= 0},
               {"tools", info->has_tools},
               {"thinking", info->has_thinking},
               {"insert", info->has_infill}};
    json_object *list = put_list(parent, "capabilities");
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].offered) append_value(list, json_object_new_string(all[i].name));
}

static json_object *openai_entry(const served_model *model) {
    json_object *entry = new_object();
    put_string(entry, "id", model->id);
    put_string(entry, "object", "model");
    put_integer(entry, "created", model->loaded_at);
    put_string(entry, "owned_by", "felsic");
    if (model->base_id) put_string(entry, "parent", model->base_id);
    put_integer(entry, "max_model_len", model->info->context);
    put_capabilities(entry, model->info);
    return entry;
}

void handle_openai_models(exchange *self, const fields *body) {
    (void)body;
    const model_list *models = &self->server->models;
    json_object *result = new_object();
    put_string(result, "object", "list");
    json_object *list = put_list(result, "data");
    for (int i = 0; i < models->count; i++) append_value(list, openai_entry(&models->items[i]));
    exchange_send_json(self, result);
}

void handle_openai_model(exchange *self, const fields *body) {
    const char *name = self->path + strcspn(self->route->path, "*");
    const served_model *model = models_find(&self->server->models, name, body->trouble);
    if (model) exchange_send_json(self, openai_entry(model));
}

static void put_details(json_object *parent, const served_model *model) {
    json_object *details = put_object(parent, "details");
    put_string(details, "parent_model", model->base_id ? model->base_id : "");
    put_string(details, "format", "safetensors");
    put_string(details, "family", model->info->model_type);
    append_value(put_list(details, "families"), json_object_new_string(model->info->model_type));
    put_string(details, "parameter_size", "");
    put_string(details, "quantization_level", precision_word(model->precision));
    put_string(parent, "modified_at", date_of(model->loaded_at).text);
}

/* Clients use it as a key, and cut it short for display. It is the id's, not the weights'. */
static void put_digest(json_object *parent, const char *id) {
    struct sha256_ctx hash;
    uint8_t digest[SHA256_DIGEST_SIZE];
    char hex[BASE16_ENCODE_LENGTH(SHA256_DIGEST_SIZE) + 1] = "";
    sha256_init(&hash);
    sha256_update(&hash, strlen(id), (const uint8_t *)id);
    sha256_digest(&hash, sizeof digest, digest);
    base16_encode_update(hex, sizeof digest, digest);
    put_string(parent, "digest", hex);
}

/* Every model is always loaded, so /api/tags and /api/ps have the same answer. */
void handle_ollama_models(exchange *self, const fields *body) {
    (void)body;
    const model_list *models = &self->server->models;
    json_object *result = new_object(), *list = put_list(result, "models");
    for (const served_model *model = models->items; model < models->items + models->count;
         model++) {
        json_object *entry = append_object(list);
        put_string(entry, "name", model->id);
        put_string(entry, "model", model->id);
        put_integer(entry, "size", (int64_t)model->info->weight_bytes);
        put_integer(entry, "size_vram", 0);
        put_integer(entry, "context_length", model->info->context);
        put_string(entry, "expires_at", "2200-01-01T00:00:00Z");
        put_digest(entry, model->id);
        put_details(entry, model);
    }
    exchange_send_json(self, result);
}

void handle_ollama_show(exchange *self, const fields *body) {
    const served_model *model = exchange_model(self, body);
    if (self->trouble.status) return;
    const felsic_info *info = model->info;
    json_object *result = new_object();
    char text[128];
    /* The real template is Jinja. Clients search this one for what the model can do. */
    snprintf(text, sizeof text, "{{ .System }}%s{{ .Prompt }}%s",
             info->has_tools ? "{{ .Tools }}" : "", info->has_infill ? "{{ .Suffix }}" : "");
    put_string(result, "template", text);
    snprintf(text, sizeof text, "num_ctx %d", info->context);
    put_string(result, "parameters", text);
    put_string(result, "modelfile", "");
    put_details(result, model);
    put_capabilities(result, info);
    json_object *facts = put_object(result, "model_info");
    put_string(facts, "general.architecture", info->model_type);
    put_string(facts, "general.basename", model->id);
    snprintf(text, sizeof text, "%s.context_length", info->model_type);
    put_integer(facts, text, info->context);
    exchange_send_json(self, result);
}

void handle_ollama_version(exchange *self, const fields *body) {
    (void)body;
    json_object *result = new_object();
    put_string(result, "version", OLLAMA_API_VERSION);
    put_string(result, "felsic", felsic_version());
    exchange_send_json(self, result);
}
