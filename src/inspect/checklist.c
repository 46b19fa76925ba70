/* The mistakes that engines make in reading a config: what each comes to for this model. */
#include <ctype.h>
#include <string.h>

#include "base/numbers.h"
#include "inspect/subject.h"

static void check_heads(subject *self) {
    const stack_outline *text = &self->outline.text, *tower = &self->outline.tower;
    report *out = &self->out;
    if (tower->heads && tower->width % tower->heads != 0 &&
        !report_mentions(out, "attention_heads"))
        report_warning(out, "the tower's %d heads do not divide its width, %d", tower->heads,
                       tower->width);
    if (!text->heads || !text->width) return;
    bool stated = setting(&self->text, "head_dim") || setting(&self->text, "qk_rope_head_dim");
    if ((int64_t)text->head_size * text->heads == text->width)
        report_check(out, "head_dim", "%d, the width over the heads", text->head_size);
    else
        report_check(out, "head_dim", "%d, where the width over the heads is %g", text->head_size,
                     (double)text->width / text->heads);
    if (!stated && text->width % text->heads != 0)
        report_warning(out,
                       "num_attention_heads (%d) does not divide hidden_size (%d), and no "
                       "head_dim is given",
                       text->heads, text->width);

    if (text->heads % text->kv_heads != 0) {
        if (!report_mentions(out, "num_key_value_heads"))
            report_error(out, "num_key_value_heads (%d) does not divide num_attention_heads (%d)",
                         text->kv_heads, text->heads);
    } else if (count_layers(&self->outline, LAYER_LATENT)) {
        report_check(out, "kv_heads", "latent: all heads share %g values",
                     self->outline.cached_values);
    } else if (text->kv_heads == text->heads) {
        report_check(out, "kv_heads", "MHA: one for each query head");
    } else {
        report_check(out, "kv_heads", "%s: %d query heads share each",
                     text->kv_heads == 1 ? "MQA" : "GQA", text->heads / text->kv_heads);
    }
}

static void check_sections(subject *self, json_object *sections, double rotated_share) {
    if (!sections) return;
    int64_t sum = 0;
    for (size_t i = 0; i < json_list_length(sections); i++)
        sum += json_object_get_int(json_object_array_get_idx(sections, i));
    double pairs = self->outline.text.head_size * rotated_share / 2;
    report_check(&self->out, "rope_sections", "%s of %g frequencies, for time, height and width",
                 json_object_to_json_string_ext(sections, JSON_C_TO_STRING_PLAIN), pairs);
    if ((double)sum != pairs && !report_mentions(&self->out, "mrope_section"))
        report_warning(&self->out, "mrope_section adds up to %jd, but a head has %g frequencies",
                       (intmax_t)sum, pairs);
}

static json_object *rope_member(const settings *config, const char *key) {
    json_object *value = json_member(setting(config, "rope_scaling"), key);
    if (!value) value = json_member(setting(config, "rope_parameters"), key);
    return value;
}

static void check_positions(subject *self) {
    const settings *config = &self->text;
    json_object *theta = rope_member(config, "rope_theta"),
                *type = rope_member(config, "rope_type");
    json_object *factor = rope_member(config, "factor");
    json_object *share = rope_member(config, "partial_rotary_factor");
    if (!theta) theta = setting(config, "rope_theta");
    if (!type) type = rope_member(config, "type");
    if (!share) share = setting(config, "partial_rotary_factor");
    const char *kind = setting_string(config, "position_embedding_type");
    if (self->loaded && self->loaded->description.learned_positions) kind = "learned";
    if (*kind && strcmp(kind, "rope") != 0)
        report_check(&self->out, "rope", "none: positions are %s",
                     strcmp(kind, "nope") == 0 ? "not encoded" : kind);
    else if (theta)
        report_check(&self->out, "rope", "%s%s%s, theta %.10g",
                     type ? json_object_get_string(type) : "default", factor ? " by " : "",
                     factor ? json_object_get_string(factor) : "", json_object_get_double(theta));
    check_sections(self, rope_member(config, "mrope_section"),
                   share ? json_object_get_double(share) : 1);
}

static void check_layers(subject *self) {
    const model_outline *model = &self->outline;
    const experts_shape *experts = &model->experts;
    report *out = &self->out;
    if (!model->text.layers) return;
    if (model->window)
        report_check(out, "sliding_window", "%d positions, in %d of %d layers", model->window,
                     count_layers(model, LAYER_WINDOW), model->text.layers);
    else
        report_check(out, "sliding_window", "%s",
                     setting_given(&self->text, "sliding_window") ? "stated, but of no effect"
                                                                  : "none");
    const char *function = setting_string(&self->text, "hidden_act");
    report_check(out, "activation", "%s, %s", *function ? function : "not stated",
                 model->text.gated ? "gated: three matrices" : "two matrices");
    int sparse = 0;
    for (const char *layer = model->map; *layer; layer++) sparse += islower(*layer) != 0;
    if (sparse)
        report_check(out, "experts", "%d of %d for each token%s, in %d of %d layers",
                     experts->chosen, experts->count,
                     experts->shared_width ? " and a shared MLP" : "", sparse, model->text.layers);
    else
        report_check(out, "experts", "none");
}

static void check_dtype(subject *self) {
    const char *dtype = survey_dtype(self);
    report_check(&self->out, "dtype", "%s%s", dtype ? dtype : "not stated",
                 self->loaded ? "; the precision is chosen at load, and is never float16" : "");
}

/* Why the model cannot be split that many ways, or NULL. */
static const char *obstacle(const model_outline *model, int degree) {
    const stack_outline *text = &model->text;
    if (text->heads % degree != 0) return "num_attention_heads";
    if (text->kv_heads % degree != 0 && degree % text->kv_heads != 0) return "num_key_value_heads";
    return NULL;
}

static void check_parallelism(subject *self) {
    const model_outline *model = &self->outline;
    const stack_outline *text = &model->text;
    report *out = &self->out;
    json_object *whole = report_list(out, out->root, "tp_degrees");
    json_object *copied = report_list(out, out->root, "tp_degrees_replicating_kv");
    for (int degree = 1; degree <= text->heads; degree++)
        if (!obstacle(model, degree))
            report_count(out, degree <= text->kv_heads ? whole : copied, NULL, degree);

    int degree = self->options.tp;
    if (!degree || !text->heads) return;
    const char *key = obstacle(model, degree);
    if (key)
        report_warning(
            out, "a tensor-parallel degree of %d does not divide %s (%d query and %d KV heads)",
            degree, key, text->heads, text->kv_heads);
    else
        report_check(out, "tensor_parallel", "%d ways: %d query and %d KV heads each%s", degree,
                     text->heads / degree, max_int(1, text->kv_heads / degree),
                     degree > text->kv_heads ? ", with the KV heads replicated" : "");
    int widths[] = {text->mlp_width, model->experts.width, model->experts.shared_width};
    for (size_t i = 0; !key && i < COUNT_OF(widths); i++)
        if (widths[i] % degree != 0)
            report_warning(out, "a tensor-parallel degree of %d does not divide an MLP's width, %d",
                           degree, widths[i]);
}

void run_checklist(subject *self) {
    check_heads(self);
    check_positions(self);
    check_layers(self);
    check_dtype(self);
    check_parallelism(self);
}
