/* Which files a model needs, and when the hub has to be asked for them. */
#include "hub/hub.h"

#include <errno.h>
#include <json-c/json.h>
#include <string.h>
#include <sys/stat.h>

#include "console.h"
#include "hub/sketch.h"

static const char WEIGHTS[] = "model.safetensors";
static const char INDEX[] = "model.safetensors.index.json";
/* Files that are read if they are there. */
static const char *const TOKENIZER_FILES[] = {"tokenizer_config.json", "special_tokens_map.json",
                                              "added_tokens.json", NULL};
static const char *const MODEL_FILES[] = {
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/tool_use.jinja",
    "adapter_config.json", /* a model that comes with an adapter of its own may be refused */
    NULL};

typedef struct {
    hub_repository repository;
    bool offline;
    bool refresh;          /* asks the hub even about the files that are cached */
    const char *subfolder; /* of an adapter: empty, or with a slash at its end */
    const char *sketches;  /* the folder for stand-ins, or NULL to download the weights */
} gathering;

static bool is_offline(void) {
    static const char *const TRUTHS[] = {"1", "on", "yes", "true"};
    const char *value = environment("HF_HUB_OFFLINE");
    for (size_t i = 0; value && i < COUNT_OF(TRUTHS); i++)
        if (strcasecmp(value, TRUTHS[i]) == 0) return true;
    return false;
}

/* FILE_UNKNOWN comes with an error. */
static file_state obtain(gathering *self, const char *name, felsic_error *error) {
    hub_repository *repository = &self->repository;
    file_state state = self->refresh ? FILE_UNKNOWN : hub_cache_state(&repository->cache, name);
    if (state == FILE_UNKNOWN && !self->offline) {
        if (self->sketches && strcmp(name, INDEX) != 0)
            return sketch_fetch(repository, name, self->sketches, error);
        state = hub_download(repository, name, error);
        if (state == FILE_UNKNOWN) return state;
    }
    if (state == FILE_PRESENT && self->sketches)
        return sketch_link(&repository->cache, name, self->sketches, error) ? state : FILE_UNKNOWN;
    if (state != FILE_UNKNOWN) return state;
    describe_failure(error,
                     "%s is not a folder, its %s is not in the cache, and HF_HUB_OFFLINE is set",
                     repository->id, name);
    return FILE_UNKNOWN;
}

static bool require(gathering *self, const char *name, felsic_error *error) {
    file_state state = obtain(self, name, error);
    if (state != FILE_ABSENT) return state == FILE_PRESENT;
    return fail(error, "%s is not a folder, and the hub has no %s for it (HTTP 404)",
                self->repository.id, name);
}

static bool is_shard_name(const char *name) {
    const char *extension = strrchr(name, '.');
    return is_plain_name(name, strlen(name)) && extension && strcmp(extension, ".safetensors") == 0;
}

/* Gives the set of files that the index names, as the keys of `shards`. */
static bool list_shards(const gathering *self, json_object *shards, felsic_error *error) {
    path_name path = hub_cache_snapshot_file(&self->repository.cache, INDEX);
    json_object *index = json_object_from_file(path.text);
    json_object *map = json_object_object_get(index, "weight_map");
    bool valid = json_object_is_type(map, json_type_object) && json_object_object_length(map) > 0;
    if (valid) {
        json_object_object_foreach(map, tensor, shard) {
            (void)tensor;
            valid = valid && json_object_is_type(shard, json_type_string) &&
                    is_shard_name(json_object_get_string(shard));
            if (valid) put_null(shards, json_object_get_string(shard));
        }
    }
    json_object_put(index);
    return valid || fail(error, "%s: weight_map in %s must name .safetensors files beside it",
                         self->repository.id, INDEX);
}

static bool require_shards(gathering *self, felsic_error *error) {
    json_object *shards = must(json_object_new_object());
    bool complete = list_shards(self, shards, error);
    json_object_object_foreach(shards, name, nothing) {
        (void)nothing;
        complete = complete && require(self, name, error);
    }
    json_object_put(shards);
    return complete;
}

/* As in transformers, a single file comes before an index. */
static bool require_weights(gathering *self, felsic_error *error) {
    const hub_cache *cache = &self->repository.cache;
    bool has_only_index = hub_cache_state(cache, INDEX) == FILE_PRESENT &&
                          hub_cache_state(cache, WEIGHTS) != FILE_PRESENT;
    file_state state = has_only_index ? FILE_ABSENT : obtain(self, WEIGHTS, error);
    if (state != FILE_ABSENT) return state == FILE_PRESENT;
    state = obtain(self, INDEX, error);
    if (state != FILE_ABSENT) return state == FILE_PRESENT && require_shards(self, error);
    return fail(error, "%s has no safetensors weights, the only kind that felsic reads",
                self->repository.id);
}

static bool obtain_optional(gathering *self, const char *const *names, felsic_error *error) {
    for (; *names && !self->offline; names++)
        if (obtain(self, *names, error) == FILE_UNKNOWN) return false;
    return true;
}

static bool is_adapter(hub_need need) {
    return need == HUB_ADAPTER || need == HUB_NEWEST_ADAPTER;
}

static bool gather(gathering *self, hub_need need, felsic_error *error) {
    static const char *const CONFIG[] = {"config.json", NULL};
    static const char *const TOKENIZER[] = {"tokenizer.json", NULL};
    if (is_adapter(need))
        return require(self, format_path("%sadapter_config.json", self->subfolder).text, error) &&
               require(self, format_path("%sadapter_%s", self->subfolder, WEIGHTS).text, error);
    if (need == HUB_TOKENIZER)
        return require(self, *TOKENIZER, error) && obtain_optional(self, CONFIG, error) &&
               obtain_optional(self, TOKENIZER_FILES, error);
    bool runs = need != HUB_DESCRIPTION;
    return require(self, *CONFIG, error) &&
           (runs ? require(self, *TOKENIZER, error) : obtain_optional(self, TOKENIZER, error)) &&
           obtain_optional(self, TOKENIZER_FILES, error) &&
           obtain_optional(self, MODEL_FILES, error) && (!runs || require_weights(self, error));
}

/* A snapshot may be whole without saying which optional files do not exist. The hub is asked, but a
 * machine that cannot reach it must not wait long at every start. */
static bool gather_or_make_do(gathering *self, hub_need need, felsic_error *error) {
    gathering cached = *self;
    cached.offline = true;
    bool is_whole = !self->refresh && gather(&cached, need, &(felsic_error){0});
    self->repository.client.hurried = is_whole;
    return gather(self, need, error) || (is_whole && self->repository.unanswered);
}

/* How many plain names slashes part it into; 0 if any is not one. */
static int count_names(const char *path) {
    for (int count = 1;; count++) {
        size_t length = strcspn(path, "/");
        if (!is_plain_name(path, length)) return 0;
        if (!path[length]) return count;
        path += length + 1;
    }
}

static bool fetch(const char *source, hub_need need, path_name *folder, felsic_error *error) {
    size_t length = strcspn(source, "/") + 1;
    length += strcspn(source + length, "/");
    path_name repository = format_path("%.*s", (int)length, source);
    path_name below = format_path("%s/", source + length);
    const char *id = repository.text;
    gathering self = {.repository.id = id, .offline = is_offline(), .subfolder = below.text + 1};
    hub_cache *cache = &self.repository.cache;
    hub_cache_locate(cache, id);
    self.refresh = (need == HUB_NEWEST_MODEL || need == HUB_NEWEST_ADAPTER) && !self.offline;
    bool pinned = !self.refresh && hub_cache_read_main(cache);
    /* The branch moves last, so that a failed update leaves the old revision in use. */
    bool succeeded =
        gather_or_make_do(&self, need, error) && (pinned || hub_cache_write_main(cache, error));
    http_close(&self.repository.client);
    *folder = format_path("%s%s", hub_cache_snapshot(cache).text, source + length);
    return succeeded;
}

bool hub_sketch_weights(const char *id, const char *folder, felsic_error *error) {
    gathering self = {.repository.id = id, .offline = is_offline(), .sketches = folder};
    hub_cache_locate(&self.repository.cache, id);
    hub_cache_read_main(&self.repository.cache);
    bool succeeded = require_weights(&self, error);
    http_close(&self.repository.client);
    return succeeded;
}

bool hub_resolve(const char *model, hub_need need, path_name *folder, felsic_error *error) {
    struct stat status;
    if (stat(model, &status) == 0) {
        *folder = format_path("%s", model);
        return S_ISDIR(status.st_mode) ||
               fail(error, "%s is a file; %s", model,
                    is_adapter(need) ? "ADAPTER is the folder that holds adapter_config.json"
                                     : "MODEL is the folder that holds config.json");
    }
    int names = count_names(model);
    if (names == 2 || (names > 2 && is_adapter(need))) return fetch(model, need, folder, error);
    if (errno != ENOENT) return fail(error, "%s: %s", model, strerror(errno));
    return fail(error, "%s: no such folder, and not a Hugging Face id (OWNER/NAME)", model);
}
