#include "server/models.h"

#include <stdlib.h>
#include <string.h>

#include "server/names.h"
#include "server/worker.h"

static bool check_unique(const model_list *self, const char *id, felsic_error *error) {
    for (int i = 0; i < self->count; i++)
        if (strcmp(self->items[i].id, id) == 0)
            return fail(error, "two models are called %s; clients could not tell them apart", id);
    return true;
}

static void append(model_list *self, served_model added) {
    self->items = must(realloc(self->items, (self->count + 1) * sizeof *self->items));
    self->items[self->count++] = added;
}

bool models_add(model_list *self, const model_offer *offer, const serve_options *options,
                felsic_error *error) {
    served_model added = {.id = model_id_for(offer->source),
                          .model = offer->model,
                          .info = felsic_model_info(offer->model),
                          .precision = offer->precision,
                          .defaults = offer->defaults,
                          .loaded_at = time(NULL)};
    if (check_unique(self, added.id, error))
        added.worker = worker_create(offer->engine, options->parallel, options->queue, error);
    if (!added.worker) {
        free(added.id);
        return false;
    }
    append(self, added);
    self->base_count++;
    return true;
}

bool models_add_adapter(model_list *self, const adapter_offer *offer, felsic_error *error) {
    served_model added = self->items[offer->base];
    added.base_id = added.id;
    added.id = offer->name ? model_id_from(offer->name) : model_id_for(offer->source);
    added.defaults.adapter = offer->adapter;
    bool unique = check_unique(self, added.id, error);
    if (unique)
        append(self, added);
    else
        free(added.id);
    return unique;
}

void models_free(model_list *self) {
    for (int i = 0; i < self->count; i++) {
        if (i < self->base_count) worker_free(self->items[i].worker);
        free(self->items[i].id);
    }
    free(self->items);
}

static void refuse_name(const model_list *self, const char *name, bool fits_several,
                        problem *trouble) {
    bytes ids = {0};
    for (int i = 0; i < self->count; i++)
        bytes_print(&ids, "%s%s", i ? ", " : "", self->items[i].id);
    if (!name)
        refuse(trouble, 400, NULL, "model is needed, since this server has several: %s", ids.data);
    else
        refuse(trouble, fits_several ? 400 : 404, fits_several ? NULL : "model_not_found",
               "model '%.100s' %s; this server has %s", name,
               fits_several ? "could mean several" : "not found", ids.data);
    bytes_free(&ids);
}

const served_model *models_find(const model_list *self, const char *name, problem *trouble) {
    if (self->count == 1 || (!name && self->base_count == 1)) return self->items;
    const served_model *best = NULL;
    int least = INT_MAX, ties = 0;
    for (int i = 0; name && i < self->count; i++) {
        int distance = name_distance(name, self->items[i].id);
        /* An adapter's name often holds its base's, so a part of it never means the adapter. */
        if (i >= self->base_count && distance > ALL_WORDS_SAID) continue;
        if (distance < 0 || distance > least) continue;
        ties = distance == least ? ties + 1 : 0;
        least = distance;
        best = &self->items[i];
    }
    if (best && !ties) return best;
    refuse_name(self, name, ties > 0, trouble);
    return NULL;
}
