#include "text/tokenizer_config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "text/component.h"

static const char FILE_NAME[] = "tokenizer_config.json";
static const char LISTED_TOKENS[] = "added_tokens_decoder";

/* Takes over `value`, which is NULL if making it failed. */
static bool put(json_object *object, const char *key, json_object *value, felsic_error *error) {
    if (value && json_object_object_add(object, key, value) == 0) return true;
    json_object_put(value);
    return out_of_memory(error, "the tokenizer");
}

static bool put_members(json_object *object, json_object *source, felsic_error *error) {
    if (!json_object_is_type(source, json_type_object)) return true;
    json_object_object_foreach(source, key, value) {
        if (value && !put(object, key, json_object_get(value), error)) return false;
    }
    return true;
}

/* One object, in which every named token is a member. */
static json_object *read_config(const char *folder, felsic_error *error) {
    json_object *merged = json_object_new_object(), *config = NULL, *map = NULL;
    bool read = (merged || out_of_memory(error, "the tokenizer")) &&
                json_read_optional_file(folder, FILE_NAME, &config, error) &&
                (json_member(config, LISTED_TOKENS) ||
                 json_read_optional_file(folder, "special_tokens_map.json", &map, error)) &&
                put_members(merged, config, error) &&
                put_members(merged, json_member(config, "extra_special_tokens"), error) &&
                put_members(merged, map, error);
    json_object_put(config);
    json_object_put(map);
    if (read) return merged;
    json_object_put(merged);
    return NULL;
}

/* A token is a string, or an object with a "content". */
static json_object *content_of(json_object *token) {
    return json_object_is_type(token, json_type_string)
               ? token
               : json_typed_member(token, "content", json_type_string);
}

static bool names_a_token(const char *key, json_object *value) {
    const char *suffix = strrchr(key, '_');
    return suffix && strcmp(suffix, "_token") == 0 && content_of(value);
}

json_object *tokenizer_config_named_tokens(const char *folder, felsic_error *error) {
    json_object *config = read_config(folder, error);
    if (!config) return NULL;
    bool kept = true;
    json_object_object_foreach(config, key, value) {
        if (!names_a_token(key, value))
            json_object_object_del(config, key);
        else
            kept = kept && put(config, key, json_object_get(content_of(value)), error);
    }
    if (kept) return config;
    json_object_put(config);
    return NULL;
}

/* tokenizer.json's list of added tokens, as it grows. A token listed again takes the new flags. */
typedef struct {
    json_object *list;
    json_object *by_content;
    json_object *named; /* keyed by the contents of the tokens that the config names */
    json_object *config;
    felsic_error *error;
} token_list;

static json_object *listed(const token_list *self, json_object *token) {
    const char *content = json_object_get_string(content_of(token));
    return content ? json_member(self->by_content, content) : NULL;
}

static bool index_token(token_list *self, json_object *token) {
    const char *content = json_string_member(token, "content");
    return !content || put(self->by_content, content, json_object_get(token), self->error);
}

static bool append(token_list *self, json_object *token, bool special) {
    json_object *entry = json_object_new_object(), *content = content_of(token);
    if (!entry || json_object_array_add(self->list, entry) != 0) {
        json_object_put(entry);
        return out_of_memory(self->error, "the tokenizer");
    }
    if (!content) return failure(self->error, FELSIC_BAD_INPUT, "an added token has no content");
    return put_members(entry, token, self->error) &&
           put(entry, "content", json_object_get(content), self->error) &&
           (!special || put(entry, "special", json_object_new_boolean(true), self->error)) &&
           index_token(self, entry);
}

static bool index_named(token_list *self) {
    json_object_object_foreach(self->config, key, value) {
        json_object *content = content_of(value);
        if (names_a_token(key, value) && !put(self->named, json_object_get_string(content),
                                              json_object_get(content), self->error))
            return false;
    }
    return true;
}

static bool is_named(const token_list *self, json_object *token) {
    json_object *content = content_of(token);
    return content &&
           json_object_equal(content, json_member(self->named, json_object_get_string(content)));
}

static bool repeats(const json_object *entry, json_object *token) {
    if (!entry || !json_object_is_type(token, json_type_object)) return false;
    json_object_object_foreach(token, key, value) {
        if (!json_object_equal(value, json_member(entry, key))) return false;
    }
    return true;
}

typedef struct {
    long long id;
    const char *key;
    json_object *value;
} numbered_token;

static int by_id(const void *left, const void *right) {
    long long a = ((const numbered_token *)left)->id, b = ((const numbered_token *)right)->id;
    return (a > b) - (a < b);
}

/* added_tokens.json maps a token to its id, and the config maps an id to its token. Either way the
 * id only gives the order. */
static bool append_numbered(token_list *self, numbered_token item) {
    if (!json_object_is_type(item.value, json_type_int))
        return repeats(listed(self, item.value), item.value) ||
               append(self, item.value, is_named(self, item.value));
    json_object *content = json_object_new_string(item.key);
    bool done = listed(self, content) || append(self, content, is_named(self, content));
    json_object_put(content);
    return done;
}

static bool append_in_order(token_list *self, json_object *tokens) {
    if (!tokens) return true;
    if (!json_object_is_type(tokens, json_type_object))
        return failure(self->error, FELSIC_BAD_INPUT, "%s must be an object", LISTED_TOKENS);
    size_t count = 0;
    numbered_token *items =
        allocate(json_object_object_length(tokens), sizeof *items, "added tokens", self->error);
    if (!items) return false;
    json_object_object_foreach(tokens, key, value) {
        bool reversed = json_object_is_type(value, json_type_int);
        items[count++] = (numbered_token){
            reversed ? json_object_get_int64(value) : strtoll(key, NULL, 10), key, value};
    }
    qsort(items, count, sizeof *items, by_id);
    bool done = true;
    for (size_t i = 0; done && i < count; i++) done = append_numbered(self, items[i]);
    free(items);
    return done;
}

static bool append_special(token_list *self, json_object *token) {
    return !content_of(token) || listed(self, token) || append(self, token, true);
}

static bool append_specials(token_list *self) {
    static const char *const FIRST[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                        "pad_token", "cls_token", "mask_token"};
    static const char *const LISTS[] = {"extra_special_tokens", "additional_special_tokens"};
    for (size_t i = 0; i < COUNT_OF(FIRST); i++)
        if (!append_special(self, json_member(self->config, FIRST[i]))) return false;
    json_object_object_foreach(self->config, key, value) {
        if (names_a_token(key, value) && !append_special(self, value)) return false;
    }
    for (size_t i = 0; i < COUNT_OF(LISTS); i++) {
        const json_object *list = json_member(self->config, LISTS[i]);
        for (size_t at = 0; at < json_list_length(list); at++)
            if (!append_special(self, json_object_array_get_idx(list, at))) return false;
    }
    return true;
}

static bool add_tokens(const char *folder, json_object *root, json_object *config,
                       felsic_error *error) {
    static const char key[] = "added_tokens";
    if (!json_member(root, key) && !put(root, key, json_object_new_array(), error)) return false;
    token_list self = {json_typed_member(root, key, json_type_array), NULL, NULL, config, error};
    if (!self.list) return true; /* for the loader to refuse */
    json_object *old = NULL, *tokens = json_member(config, LISTED_TOKENS);
    if (!tokens && !json_read_optional_file(folder, "added_tokens.json", &old, error)) return false;
    self.by_content = json_object_new_object();
    self.named = json_object_new_object();
    bool done =
        self.by_content && self.named ? index_named(&self) : out_of_memory(error, "the tokenizer");
    for (size_t i = 0; done && i < json_list_length(self.list); i++)
        done = index_token(&self, json_object_array_get_idx(self.list, i));
    done = done && append_in_order(&self, tokens ? tokens : old) && append_specials(&self);
    if (!done) error_prefix(error, old ? "added_tokens.json" : FILE_NAME);
    json_object_put(self.by_content);
    json_object_put(self.named);
    json_object_put(old);
    return done;
}

static bool find_byte_level(void *found, const char *type, const json_object *component,
                            felsic_error *error) {
    (void)component, (void)error;
    *(bool *)found |= strcmp(type, "ByteLevel") == 0;
    return true;
}

/* transformers takes only the vocabulary and merges from the file of a LlamaTokenizer. It trusts
 * the name unless the file is byte-level, or the model is of a type with a tokenizer of its own. */
static bool is_rebuilt(const char *folder, const json_object *root, const json_object *config,
                       bool *rebuilt, felsic_error *error) {
    const char *name = json_string_member(config, "tokenizer_class");
    bool byte_level = false;
    component_read(root, "pre_tokenizer", "pretokenizers", find_byte_level, &byte_level, error);
    *rebuilt =
        name && strncmp(name, "LlamaTokenizer", strlen("LlamaTokenizer")) == 0 && !byte_level;
    json_object *model = NULL;
    if (*rebuilt && !json_read_optional_file(folder, "config.json", &model, error)) return false;
    const char *type = json_string_member(model, "model_type");
    *rebuilt = *rebuilt && (!type || strcmp(type, "llama") == 0);
    json_object_put(model);
    return true;
}

static bool rebuild(json_object *root, const json_object *config, felsic_error *error) {
    static const char STAGES[] =
        "{\"normalizer\": {\"type\": \"Sequence\", \"normalizers\": []},"
        " \"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"\u2581\","
        "   \"prepend_scheme\": \"%s\", \"split\": false},"
        " \"decoder\": {\"type\": \"Sequence\", \"decoders\": ["
        "   {\"type\": \"Replace\", \"pattern\": {\"String\": \"\u2581\"}, \"content\": \" \"},"
        "   {\"type\": \"ByteFallback\"}, {\"type\": \"Fuse\"},"
        "   {\"type\": \"Strip\", \"content\": \" \", \"start\": %d, \"stop\": 0}]}}";
    const json_object *given = json_member(config, "add_prefix_space");
    bool prepends = !given || json_object_get_boolean(given);
    bool legacy = json_object_get_boolean(json_member(config, "legacy"));
    char text[sizeof STAGES + 8];
    snprintf(text, sizeof text, STAGES,
             !prepends ? "never"
             : legacy  ? "always"
                       : "first",
             prepends);
    json_object *stages = json_parse(text, strlen(text), json_type_object, error);
    json_object *model = json_typed_member(root, "model", json_type_object);
    bool done = stages && put_members(root, stages, error) &&
                (!model || put(model, "byte_fallback", json_object_new_boolean(true), error));
    json_object_put(stages);
    return done;
}

bool tokenizer_config_apply(const char *folder, json_object *root, felsic_error *error) {
    json_object *config = read_config(folder, error);
    bool rebuilt = false;
    bool done = config && add_tokens(folder, root, config, error) &&
                is_rebuilt(folder, root, config, &rebuilt, error) &&
                (!rebuilt || rebuild(root, config, error));
    json_object_put(config);
    return done;
}
