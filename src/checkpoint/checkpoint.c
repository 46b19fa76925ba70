#include "checkpoint/checkpoint.h"

#include "base/system.h"
#include "checkpoint/cache.h"
#include "checkpoint/tensor_list.h"

enum { DEFAULT_BATCH_ROWS = 512, MAX_BATCH_ROWS = 16384 };

static const struct {
    weight_format weights;
    kv_format kv;
    bool cached;
} PRECISIONS[] = {
    [FELSIC_Q8] = {WEIGHTS_Q8, KV_I8, true},
    [FELSIC_BF16] = {WEIGHTS_BF16, KV_I16, true},
    [FELSIC_F32] = {WEIGHTS_F32, KV_F32, false},
    [FELSIC_Q4] = {WEIGHTS_Q4, KV_I8, true},
};

/* An option is 0 for its default, or at most `most`. */
static bool settle(int *option, const char *name, int usual, int most, felsic_error *error) {
    if (*option < 0 || *option > most)
        return failure(error, FELSIC_BAD_INPUT, "%s must be from 1 to %d, not %d", name, most,
                       *option);
    if (*option == 0) *option = min_int(usual, most);
    return true;
}

/* SigLIP can make much of the rounding of even 16-bit values, and attention is a small part of a
 * tile's time. It is most of a whole image's, and at bf16 other noise drowns it. */
static kv_format tower_kv_format(felsic_precision precision, const vision_description *vision) {
    bool narrow = precision == FELSIC_BF16 || vision->tiling.scheme == TILING_WHOLE;
    return narrow && precision != FELSIC_F32 ? KV_I16 : KV_F32;
}

static bool choose_kv_formats(const felsic_options *options, model_description *model,
                              felsic_error *error) {
    int bits = options->kv_bits;
    if (bits != 0 && bits != 8 && bits != 16)
        return failure(error, FELSIC_BAD_INPUT, "the KV cache takes 8 or 16 bits, not %d", bits);
    kv_format usual = PRECISIONS[options->precision].kv, wide = usual == KV_F32 ? KV_F32 : KV_I16;
    attention_shape *decoder = &model->decoder.attention;
    bool narrow = bits == 0 ? usual == KV_I8 : bits == 8 && usual != KV_F32;
    decoder->format = narrow && kv_format_takes(KV_I8, decoder->head_size) ? KV_I8 : wide;
    model->vision.tower.attention.format = tower_kv_format(options->precision, &model->vision);
    return true;
}

bool checkpoint_describe(checkpoint *self, const char *folder, const felsic_options *options,
                         felsic_error *error) {
    *self = (checkpoint){.options = options ? *options : (felsic_options){0}};
    felsic_options *chosen = &self->options;
    model_description *model = &self->description;
    if ((size_t)chosen->precision >= COUNT_OF(PRECISIONS))
        return failure(error, FELSIC_BAD_INPUT, "unknown precision %d", chosen->precision);
    if (!kernels_select(chosen->cpu, &self->kernels, error) ||
        !description_read(folder, model, error))
        return false;
    chosen->cpu = self->kernels.name;
    return choose_kv_formats(chosen, model, error) &&
           settle(&chosen->threads, "threads", system_processors(), POOL_MAX_THREADS, error) &&
           settle(&chosen->batch_rows, "batch rows", DEFAULT_BATCH_ROWS, MAX_BATCH_ROWS, error) &&
           settle(&chosen->context, "this model's context", model->context, model->context, error);
}

static bool obtain_packed(checkpoint *self, const packing_plan *plan, felsic_error *error) {
    static const char what[] = "the weights";
    bool cached = PRECISIONS[self->options.precision].cached;
    if (!memory_check(plan->bytes, what, error)) return false;
    if (cached && cache_open(plan, self->options.threads, &self->packed)) return true;
    if (!region_allocate(&self->packed, plan->bytes, what, error) ||
        !pack_matrices(plan, &self->options, self->packed.data, error))
        return false;
    if (cached) cache_save(plan, self->options.threads, &self->packed);
    return true;
}

bool checkpoint_load_weights(checkpoint *self, const char *folder, felsic_error *error) {
    packing_plan plan;
    if (!tensor_files_open(folder, &self->files, error) ||
        !tensor_list_walk(self, PRECISIONS[self->options.precision].weights, &plan, error) ||
        !obtain_packed(self, &plan, error))
        return false;
    for (const fused_matrix *each = plan.matrices; each < plan.matrices + plan.count; each++) {
        each->target->panels = self->packed.data + each->offset;
        each->target->input_factors = fused_factors_in(self->packed.data, each).inputs;
    }
    self->plan = plan;
    self->weight_bytes = plan.bytes;
    tensor_files_evict(&self->files);
    return true;
}

bool checkpoint_measure(checkpoint *self, felsic_precision precision, const tensor_files *files,
                        felsic_error *error) {
    packing_plan plan = {0};
    self->options.precision = precision;
    if (files) self->files = *files;
    bool measured = kernels_select(NULL, &self->kernels, error) &&
                    choose_kv_formats(&self->options, &self->description, error) &&
                    tensor_list_walk(self, PRECISIONS[precision].weights, &plan, error);
    self->files = (tensor_files){0};
    self->weight_bytes = plan.bytes;
    return measured;
}

void checkpoint_close(checkpoint *self) {
    region_free(&self->packed);
    arena_free(&self->small_weights);
    tensor_files_close(&self->files);
}
