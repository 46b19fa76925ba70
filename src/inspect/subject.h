/* The model under inspection, and the steps that each add their part to its report. */
#ifndef FELSIC_INSPECT_SUBJECT_H
#define FELSIC_INSPECT_SUBJECT_H

#include "checkpoint/checkpoint.h"
#include "checkpoint/settings.h"
#include "inspect/report.h"

/* The characters of the layer map. In lower case, the layer has experts. */
enum {
    LAYER_FULL = 'A',
    LAYER_WINDOW = 'W',
    LAYER_LATENT = 'L',
    LAYER_RECURRENT = 'M',
    LAYER_ENCODER = 'E',
    LAYER_CROSS = 'X',
    LAYER_OTHER = 'O',
};

typedef struct {
    int layers, width, heads, kv_heads, head_size, mlp_width;
    bool gated;
} stack_outline;

/* What is reported of any model. A figure that is not known is 0. */
typedef struct {
    stack_outline text, tower;
    char map[MAX_LAYERS + 1];
    experts_shape experts;
    int vocab_size, context, window;
    double cached_values; /* for one token in one layer */
    bool tied_head;
    double parameters, vision_parameters; /* the second are among the first */
    double idle_parameters;               /* of the experts that a token does not choose */
    double table_parameters;              /* those of the text model that are only looked up */
} model_outline;

typedef struct {
    const char *folder; /* NULL for a config by itself */
    felsic_inspection options;
    json_object *config;
    settings text, tower; /* its parts, under the usual keys whatever it calls them */
    checkpoint *loaded;   /* NULL if the loader refuses the config */
    model_outline outline;
    report out;
    felsic_error ignored; /* of those settings */
} subject;

/* survey.c: the outline of any config, with estimates for the counts. */
void survey_open(subject *self);
void survey_close(subject *self);
/* 0 for a key that is absent, or is not a count. */
int survey_count(const settings *config, const char *key);
/* As the config names it, or NULL. */
const char *survey_dtype(const subject *self);
int count_layers(const model_outline *outline, int kind);

/* missing.c: what felsic lacks for the model. */
void name_what_is_missing(subject *self);

/* measure.c: the loader's verdict, and its exact figures in place of the survey's. */
void measure_model(subject *self);
void measure_costs(subject *self);

bool count_image_rows(subject *self, felsic_error *error);

void run_checklist(subject *self);
void check_special_ids(subject *self);
/* files.c: the tokenizer, template, processor and weights against the config. */
void check_files(subject *self);
/* The root of one of the folder's JSON files, or NULL if it is absent or broken. */
json_object *read_beside(const subject *self, const char *name);
/* Reports the loader's message, without the folder's name. */
void report_refusal(subject *self, const char *folder, const felsic_error *error);

void describe_actions(subject *self);

#endif
