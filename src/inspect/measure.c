/* The figures that come from the loader's own description and tensor list. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "inspect/subject.h"

static const struct {
    const char *name;
    felsic_precision precision;
    double weight_bytes, cached_bytes; /* for estimates */
} PRECISIONS[] = {{"q4", FELSIC_Q4, 0.5, 1},
                  {"q8", FELSIC_Q8, 1, 1},
                  {"bf16", FELSIC_BF16, 2, 2},
                  {"f32", FELSIC_F32, 4, 4}};

static stack_outline outline_stack(const stack_description *stack, int layers) {
    const attention_shape *attention = &stack->attention;
    return (stack_outline){
        layers,           stack->width, attention->heads, attention->kv_heads, attention->head_size,
        stack->mlp_width, stack->gated};
}

static model_outline outline_checkpoint(const checkpoint *loaded) {
    const model_description *model = &loaded->description;
    const stack_description *decoder = &model->decoder;
    const tensor_census *census = &loaded->census;
    double table_rows = (model->tied_head ? 0 : model->vocab_size) +
                        (model->learned_positions ? model->context : 0);
    model_outline outline = {
        .text = outline_stack(decoder, decoder->layer_count),
        .tower = outline_stack(&model->vision.tower, model->vision.saved_layers),
        .experts = decoder->experts,
        .vocab_size = model->vocab_size,
        .context = model->context,
        .window = decoder->attention.window,
        .cached_values = 2.0 * decoder->attention.kv_heads * decoder->attention.head_size,
        .tied_head = model->tied_head,
        .parameters = (double)(census->decoder_parameters + census->vision_parameters),
        .vision_parameters = (double)census->vision_parameters,
        .idle_parameters = (double)census->idle_parameters,
        .table_parameters = table_rows * decoder->width,
    };
    for (int i = 0; i < decoder->layer_count; i++) {
        const layer_description *layer = &decoder->layers[i];
        int kind = layer->attention.reach == REACH_WINDOW ? LAYER_WINDOW : LAYER_FULL;
        if (layer->recurrent) kind = LAYER_RECURRENT;
        outline.map[i] = (char)(layer->sparse ? tolower(kind) : kind);
    }
    return outline;
}

/* Each fault that leaves the arithmetic known is reported, and then set aside. */
static bool describe(subject *self, model_description *model) {
    static const char quantized[] = "quantization_config";
    felsic_error error;
    bool described = description_read_parts(self->config, NULL, model, &error);
    if (!described) report_refusal(self, NULL, &error);
    if (!described && json_member(self->config, quantized)) {
        json_object_object_del(self->config, quantized);
        return describe(self, model);
    }
    if (!described || !self->folder ||
        description_read_parts(self->config, self->folder, model, &error))
        return described;
    report_refusal(self, self->folder, &error);
    return description_read_parts(self->config, NULL, model, &error);
}

void measure_model(subject *self) {
    /* Such a config would pass for the converted model's, with every size left to its default. */
    if (json_member(self->config, "mm_vision_tower") && !self->tower.given) {
        report_error(&self->out, "this is LLaVA's original layout (mm_vision_tower), whose tower "
                                 "lies in another repository; use its conversion for transformers");
        return;
    }
    felsic_error error;
    checkpoint *loaded = allocate(1, sizeof *loaded, "the description", &error);
    self->out.failed |= !loaded;
    if (!loaded || !describe(self, &loaded->description)) {
        free(loaded);
        return;
    }
    self->loaded = loaded;
    self->out.failed |= !checkpoint_measure(loaded, FELSIC_Q8, NULL, &error);
    self->outline = outline_checkpoint(loaded);
}

/* Over all layers, the positions that a token attends to at the end of a context. */
static double attended_positions(const model_outline *model, int context) {
    int full = count_layers(model, LAYER_FULL) + count_layers(model, LAYER_LATENT) +
               count_layers(model, LAYER_CROSS);
    return (double)full * context + (double)count_layers(model, LAYER_WINDOW) *
                                        (model->window ? min_int(model->window, context) : context);
}

static double state_bytes(const subject *self) {
    return self->loaded ? (double)mamba_state_bytes(&self->loaded->description.decoder.mamba) : 0;
}

static void report_memory(subject *self, json_object *rows, size_t format, const int *contexts) {
    const model_outline *model = &self->outline;
    report *out = &self->out;
    double weights = model->parameters * PRECISIONS[format].weight_bytes;
    if (self->loaded) {
        felsic_error error;
        out->failed |=
            !checkpoint_measure(self->loaded, PRECISIONS[format].precision, NULL, &error);
        /* The embeddings are read where they lie in the checkpoint's file. */
        const char *dtype = survey_dtype(self);
        double stored_bytes = dtype && strstr(dtype, "16") ? 2 : 4;
        weights = (double)self->loaded->weight_bytes +
                  stored_bytes * model->vocab_size * model->text.width;
    }
    for (; *contexts; contexts++) {
        double cache =
            self->loaded
                ? (double)kv_cache_bytes(&self->loaded->description.decoder.attention, *contexts)
                : attended_positions(model, *contexts) * model->cached_values *
                      PRECISIONS[format].cached_bytes;
        json_object *row = report_object(out, rows, NULL);
        report_text(out, row, "precision", PRECISIONS[format].name);
        report_count(out, row, "context", *contexts);
        report_count(out, row, "weight_bytes", weights);
        report_number(out, row, "kv_bytes", cache);
        report_count(out, row, "total_bytes", weights + cache + state_bytes(self));
    }
}

void measure_costs(subject *self) {
    static const int USUAL_CONTEXTS[] = {4096, 32768};
    const model_outline *model = &self->outline;
    report *out = &self->out;
    int asked = self->options.context, contexts[COUNT_OF(USUAL_CONTEXTS) + 2] = {0}, count = 0;
    int longest = asked ? asked : model->context ? model->context : USUAL_CONTEXTS[0];
    for (; !asked && count < (int)COUNT_OF(USUAL_CONTEXTS) && USUAL_CONTEXTS[count] < longest;
         count++)
        contexts[count] = USUAL_CONTEXTS[count];
    contexts[count] = longest;
    if (model->context && asked > model->context)
        report_warning(out, "a context of %d is beyond the model's %d", asked, model->context);

    double multiplied = model->parameters - model->vision_parameters - model->idle_parameters -
                        model->table_parameters;
    double attended =
        attended_positions(model, longest) + (double)count_layers(model, LAYER_ENCODER) * longest;
    report_count(out, out->root, "kv_bytes_per_token",
                 2 * model->cached_values * attended_positions(model, 1));
    report_count(out, out->root, "state_bytes", state_bytes(self));
    report_count(out, out->root, "operations_per_token", 2 * multiplied);
    report_count(out, out->root, "attention_operations_per_token",
                 4 * attended * model->text.heads * model->text.head_size);
    json_object *rows = report_list(out, out->root, "memory");
    for (size_t i = 0; model->parameters > 0 && i < COUNT_OF(PRECISIONS); i++)
        report_memory(self, rows, i, contexts);
}
