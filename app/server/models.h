/* The models being served, each with its worker, and then their adapters, which share those. */
#ifndef FELSIC_SERVER_MODELS_H
#define FELSIC_SERVER_MODELS_H

#include <time.h>

#include "server/problem.h"
#include "server/server.h"

typedef struct {
    char *id;
    const char *base_id; /* NULL unless it is an adapter */
    const felsic_model *model;
    const felsic_info *info;
    felsic_precision precision;
    felsic_request defaults;
    time_t loaded_at;
    struct worker *worker;
} served_model;

typedef struct {
    served_model *items;
    int count, base_count;
} model_list;

bool models_add(model_list *self, const model_offer *offer, const serve_options *options,
                felsic_error *error);
bool models_add_adapter(model_list *self, const adapter_offer *offer, felsic_error *error);
void models_free(model_list *self);

/* The model that a client means by `name`, which may be NULL. */
const served_model *models_find(const model_list *self, const char *name, problem *trouble);

#endif
