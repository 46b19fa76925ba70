/* Every token id that the configs name: within the vocabulary, and apart where it has to be. */
#include <string.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "inspect/subject.h"

enum { MAX_IDS = 256 };

typedef struct {
    const char *key;
    size_t stem; /* the length of the key before "_token" */
    int64_t id;
} special_id;

typedef struct {
    special_id items[MAX_IDS];
    int count;
} id_list;

static bool same_role(const special_id *a, const special_id *b) {
    return a->stem == b->stem && strncmp(a->key, b->key, a->stem) == 0;
}

/* These often share an id. Any other token stands for something, and needs its own. */
static bool is_boundary(const special_id *token) {
    static const char *const STEMS[] = {"bos", "eos",           "pad",        "unk",       "sep",
                                        "cls", "decoder_start", "forced_bos", "forced_eos"};
    for (size_t i = 0; i < COUNT_OF(STEMS); i++)
        if (same_role(token, &(special_id){STEMS[i], strlen(STEMS[i]), 0})) return true;
    return false;
}

static void remember(id_list *list, special_id token) {
    for (int i = 0; i < list->count; i++)
        if (list->items[i].id == token.id && same_role(&list->items[i], &token)) return;
    if (list->count < MAX_IDS) list->items[list->count++] = token;
}

static void gather(id_list *list, const json_object *part) {
    if (!json_object_is_type(part, json_type_object)) return;
    json_object_object_foreach(part, key, value) {
        const char *end = strstr(key, "_token_");
        if (!end || (strcmp(end, "_token_id") != 0 && strcmp(end, "_token_index") != 0)) continue;
        for (size_t i = 0; i < one_or_list_length(value); i++) {
            json_object *id = one_or_list_item(value, i);
            if (json_object_is_type(id, json_type_int) || json_object_is_type(id, json_type_double))
                remember(list, (special_id){key, (size_t)(end - key), json_object_get_int64(id)});
        }
    }
}

static void check_id(subject *self, const id_list *list, const special_id *token) {
    int vocab_size = self->outline.vocab_size;
    if (token->id < 0 || (vocab_size && token->id >= vocab_size))
        report_warning(&self->out, "%s %jd is out of range: vocab_size is %d", token->key,
                       (intmax_t)token->id, vocab_size);
    for (const special_id *other = list->items; other < token; other++)
        if (other->id == token->id && !(is_boundary(token) && is_boundary(other)))
            report_warning(&self->out, "%s and %s collide: both are %jd", other->key, token->key,
                           (intmax_t)token->id);
}

static void report_end_tokens(subject *self, const id_list *list) {
    buffer ids = {0};
    const model_description *model = self->loaded ? &self->loaded->description : NULL;
    for (int i = 0; model && i < model->end_token_count; i++)
        buffer_printf(&ids, "%s%d", i ? ", " : "", model->end_tokens[i]);
    for (int i = 0; !model && i < list->count; i++)
        if (strcmp(list->items[i].key, "eos_token_id") == 0)
            buffer_printf(&ids, "%s%jd", ids.length ? ", " : "", (intmax_t)list->items[i].id);
    report_check(&self->out, "end_tokens", "%s", ids.length ? ids.data : "none");
    if (model && !ids.length)
        report_warning(&self->out, "there is no eos_token_id, so an answer never ends by itself");
    self->out.failed |= ids.failed;
    buffer_free(&ids);
}

void check_special_ids(subject *self) {
    json_object *generation = read_beside(self, "generation_config.json");
    id_list list = {0};
    gather(&list, self->config);
    gather(&list, self->text.given);
    gather(&list, json_member(self->config, "action_config"));
    gather(&list, generation);
    size_t before = json_list_length(self->out.findings);
    for (int i = 0; i < list.count; i++) check_id(self, &list, &list.items[i]);
    report_check(&self->out, "special_tokens", "%d ids, %s", list.count,
                 json_list_length(self->out.findings) > before ? "see the findings"
                                                               : "in range and not colliding");
    report_end_tokens(self, &list);
    json_object_put(generation);
}
