#include "checkpoint/tensor_list.h"

#include "checkpoint/block_tensors.h"
#include "checkpoint/vision_tensors.h"

static bool walk_layers(const walk *w, const char *prefix) {
    const stack_description *stack = &w->model->description.decoder;
    const tensor_names *names = stack->family->names;
    tensor_name surplus = named("%s%s.%d.%s.weight", prefix, names->layers, stack->layer_count,
                                names->attention_norm);
    if (walk_has(w, surplus))
        return failure(w->error, FELSIC_BAD_INPUT,
                       "the weights hold tensor %s, but config.json's num_hidden_layers is %d",
                       surplus.text, stack->layer_count);
    block_weights *blocks = w->model->decoder.blocks =
        walk_reserve(w, stack->layer_count, sizeof *blocks);
    for (int i = 0; blocks && i < stack->layer_count; i++)
        if (!walk_block(w, stack, prefix, i, &blocks[i])) return false;
    return blocks != NULL;
}

/* The head's activation is then tanh, and its scale the cap. */
static void divide_by_cap(const model_description *model, const norm_weights *norm) {
    float *weight = (float *)norm->weight;
    for (int i = 0; weight && model->logits_cap > 0 && i < model->decoder.width; i++)
        weight[i] /= model->logits_cap;
}

static bool walk_decoder(const walk *w) {
    static const char *const head_prefixes[MAX_SPELLINGS] = {"", "language_model."};
    const model_description *model = &w->model->description;
    const stack_description *stack = &model->decoder;
    const tensor_names *names = stack->family->names;
    decoder_weights *weights = &w->model->decoder;
    const char *prefix = walk_prefix(w, names->prefixes,
                                     named("%s.0.%s", names->layers, names->attention_norm).text);

    /* Tied weights are saved under either name. Where both are there, each is used. */
    tensor_name embeddings = named("%s%s", prefix, names->embeddings);
    tensor_name head = named("%slm_head", walk_prefix(w, head_prefixes, "lm_head"));
    if (model->tied_head && !walk_has(w, named("%s.weight", head.text))) head = embeddings;
    if (model->tied_head && !walk_has(w, named("%s.weight", embeddings.text))) embeddings = head;
    walk again = *w;
    uint64_t counted_twice = 0;
    if (model->tied_head) again.parameters = &counted_twice;

    linear_layer logits = plain_layer(head.text, model->vocab_size, stack->width, false);
    logits.delicate = true;
    logits.norm = &weights->norm;
    bool ok =
        walk_table(w, named("%s.weight", embeddings.text),
                   (tensor_shape){2, {model->vocab_size, stack->width}}, &weights->embeddings) &&
        (!model->learned_positions ||
         walk_table(w, named("%s%s.weight", prefix, names->positions),
                    (tensor_shape){2, {model->context, stack->width}}, &weights->positions)) &&
        walk_layers(w, prefix) &&
        walk_norm(w, stack, prefix, names->final_norm, stack->width, &weights->norm) &&
        walk_linear(&again, "", logits, &weights->head);
    divide_by_cap(model, &weights->norm);
    return ok;
}

bool tensor_list_walk(checkpoint *model, weight_format format, packing_plan *plan,
                      felsic_error *error) {
    walk w = {.model = model, .plan = plan, .format = format, .error = error};
    if (model->files.count > 0) w.files = &model->files;
    *plan = (packing_plan){.files = &model->files, .kernels = &model->kernels};
    model->census = (tensor_census){0};
    w.parameters = &model->census.decoder_parameters;
    if (!walk_decoder(&w)) return false;
    model->decoder_bytes = plan->bytes - model->census.idle_bytes;
    w.parameters = &model->census.vision_parameters;
    return !model->description.has_vision || walk_vision(&w);
}
