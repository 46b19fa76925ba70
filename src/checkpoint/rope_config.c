/* Frequencies are worked out in f32, step for step as the reference does: far into a long context,
 * one bit of a frequency is a visible part of a turn. */
#include "checkpoint/rope_config.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "checkpoint/stack_config.h"

typedef struct {
    const settings *config, *own; /* the decoder's, and the object of RoPE's parameters */
    rope_shape *rope;
    double theta, share; /* `share` is the part of a head that turns */
    int head_size, context;
    double stretched_context;
} reading;

static double read_factor(const reading *r) {
    return setting_number(r->own, "factor", 1e-6, 1e9);
}

static int read_original_context(const reading *r) {
    static const char key[] = "original_max_position_embeddings";
    return setting_int_or(setting(r->config, key) ? r->config : r->own, key, 2, MAX_CONTEXT,
                          r->context);
}

static double read_factor_or_ratio(const reading *r) {
    return setting(r->own, "factor") ? read_factor(r)
                                     : (double)r->context / read_original_context(r);
}

/* theta^(2 pair / size) */
static float period(const reading *r, int pair) {
    return powf((float)r->theta, (float)pair / (float)r->rope->pairs);
}

static void scale_linearly(reading *r) {
    double factor = read_factor(r);
    for (int i = 0; i < r->rope->pairs; i++) r->rope->frequencies[i] /= (float)factor;
    r->stretched_context = r->context * factor;
}

static void scale_dynamically(reading *r) {
    if (r->rope->pairs < 2) setting_invalid(r->config, "head_dim", "dynamic RoPE needs at least 4");
    r->rope->growth = ROPE_STRETCHED;
    r->rope->threshold = r->context;
    r->rope->theta = (float)r->theta;
    r->rope->factor = (float)read_factor(r);
    r->stretched_context = r->context * read_factor(r);
}

/* The pair that makes as many turns as `key` says over the original context. */
static double yarn_pair(const reading *r, const char *key, double usual) {
    double turns = setting_number_or(r->own, key, 0, LARGE, 0);
    return r->rope->pairs *
           log(read_original_context(r) / ((turns > 0 ? turns : usual) * 2 * M_PI)) / log(r->theta);
}

static double yarn_amplitude(const reading *r, double factor) {
    double above = setting_number_or(r->own, "mscale", 0, LARGE, 0);
    double below = setting_number_or(r->own, "mscale_all_dim", 0, LARGE, 0);
    double growth = factor > 1 ? 0.1 * log(factor) : 0;
    return above > 0 && below > 0 ? (above * growth + 1) / (below * growth + 1) : growth + 1;
}

static void scale_by_yarn(reading *r) {
    double factor = read_factor_or_ratio(r);
    double low = yarn_pair(r, "beta_fast", 32), high = yarn_pair(r, "beta_slow", 1);
    bool whole = !setting(r->own, "truncate") || setting_bool(r->own, "truncate");
    low = fmax(whole ? floor(low) : low, 0);
    high = fmin(whole ? ceil(high) : high, 2 * r->rope->pairs - 1);
    if (low == high) high += 0.001;
    for (int i = 0; i < r->rope->pairs; i++) {
        float kept = 1 - fminf(fmaxf(((float)i - (float)low) / (float)(high - low), 0), 1);
        float *frequency = &r->rope->frequencies[i];
        *frequency = 1 / ((float)factor * period(r, i)) * (1 - kept) + *frequency * kept;
    }
    r->rope->amplitude =
        (float)setting_number_or(r->own, "attention_factor", 0, LARGE, yarn_amplitude(r, factor));
    r->stretched_context = read_original_context(r) * factor;
}

static void divide_by_list(const reading *r, const char *key, float *frequencies) {
    json_object *list = setting(r->own, key);
    if (json_list_length(list) != (size_t)r->rope->pairs) {
        setting_invalid(r->own, key, "it must list %d numbers", r->rope->pairs);
        return;
    }
    for (int i = 0; i < r->rope->pairs; i++) {
        double factor = setting_number_element(r->own, key, one_or_list_item(list, i), 1e-6, 1e9);
        frequencies[i] = 1 / ((float)factor * period(r, i));
    }
}

static void scale_by_lists(reading *r) {
    rope_shape *rope = r->rope;
    double factor = read_factor_or_ratio(r);
    rope->growth = ROPE_SWITCHED;
    rope->threshold = read_original_context(r);
    divide_by_list(r, "short_factor", rope->frequencies);
    divide_by_list(r, "long_factor", rope->long_frequencies);
    double usual = factor > 1 ? sqrt(1 + log(factor) / log(rope->threshold)) : 1;
    rope->amplitude = (float)setting_number_or(r->own, "attention_factor", 0, LARGE, usual);
}

static void scale_by_wavelength(reading *r) {
    float factor = (float)read_factor(r), original = (float)read_original_context(r);
    float low = (float)setting_number(r->own, "low_freq_factor", SMALL, LARGE);
    float high = (float)setting_number(r->own, "high_freq_factor", low, LARGE);
    for (float *f = r->rope->frequencies; f < r->rope->frequencies + r->rope->pairs; f++) {
        float wavelength = (float)(2 * M_PI) / *f;
        if (wavelength > original / low) {
            *f /= factor;
        } else if (wavelength > original / high) {
            float kept = (original / wavelength - low) / (high - low);
            *f = (1 - kept) * *f / factor + kept * *f;
        }
    }
}

/* The pairs span the whole head, and only the first ones turn. */
static void scale_proportionally(reading *r) {
    float factor = setting(r->own, "factor") ? (float)read_factor(r) : 1;
    int turning = (int)(r->share * r->head_size / 2);
    for (int i = 0; i < r->rope->pairs; i++)
        r->rope->frequencies[i] = i < turning ? r->rope->frequencies[i] / factor : 0;
}

static const char *type_key(const settings *own) {
    return setting(own, "rope_type") ? "rope_type" : "type";
}

typedef void scaling(reading *r);

/* NULL for plain RoPE. */
static scaling *read_scaling(const reading *r) {
    static const struct {
        const char *name;
        scaling *apply;
    } types[] = {
        {"", NULL},
        {"default", NULL},
        {"mrope", NULL},
        {"linear", scale_linearly},
        {"dynamic", scale_dynamically},
        {"yarn", scale_by_yarn},
        {"longrope", scale_by_lists},
        {"llama3", scale_by_wavelength},
        {"proportional", scale_proportionally},
    };
    const char *key = type_key(r->own);
    const char *name = setting_string(r->own, key);
    json_object *aliases = json_member(r->config->fixed, "longrope_aliases");
    for (size_t i = 0; i < json_list_length(aliases); i++)
        if (json_object_equal(setting(r->own, key), one_or_list_item(aliases, i)))
            return scale_by_lists;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(name, types[i].name) == 0) return types[i].apply;
    setting_unsupported(
        r->own, key, "only linear, dynamic, yarn, longrope, llama3 and proportional are supported");
    return NULL;
}

static void read_pairs(reading *r, bool whole_head) {
    static const char key[] = "partial_rotary_factor";
    const settings *source = setting(r->own, key) ? r->own : r->config;
    r->share = setting_number_or(source, key, 0, 1, 1);
    if (r->share != 1 && !whole_head && !setting_declared(r->config, key))
        setting_unsupported(source, key, "this family rotates whole heads");
    int size = whole_head ? r->head_size : (int)(r->head_size * r->share);
    const char *cause = size != r->head_size             ? key
                        : setting(r->config, "head_dim") ? "head_dim"
                                                         : "num_attention_heads";
    if (size % 2 != 0)
        setting_invalid(cause == key ? source : r->config, cause,
                        "RoPE needs an even number of values in a head, not %d", size);
    r->rope->pairs = settings_ok(r->config) ? size / 2 : 0;
}

static bool uses_rope(const settings *config) {
    const char *kind = setting_string(config, "position_embedding_type");
    if (*kind && strcmp(kind, "rope") != 0 && strcmp(kind, "nope") != 0)
        setting_unsupported(config, "position_embedding_type", "only rope and nope are supported");
    return strcmp(kind, "rope") == 0;
}

/* Pairs follow time, height and width in turn, until the last two have had their sections. */
static void read_sections(const reading *r) {
    static const char key[] = "mrope_section";
    json_object *list =
        setting(r->own, key) ? setting(r->own, key) : json_member(r->config->defaults, key);
    if (json_list_length(list) != ROPE_AXES) {
        setting_invalid(r->own, key, "it must list %d sizes", ROPE_AXES);
        return;
    }
    if (setting(r->own, "mrope_interleaved") && !setting_bool(r->own, "mrope_interleaved"))
        setting_unsupported(r->own, "mrope_interleaved", "this family always interleaves them");
    if (r->rope->growth != ROPE_STEADY)
        setting_unsupported(r->own, type_key(r->own), "that is not supported with mrope_section");
    for (int i = 0; i < r->rope->pairs; i++) {
        int axis = i % ROPE_AXES;
        if (i / ROPE_AXES <
            setting_element(r->own, key, one_or_list_item(list, axis), 0, MAX_HEAD_SIZE))
            r->rope->axes[i] = (uint8_t)axis;
    }
}

typedef struct {
    char text[128];
} key_path;

/* rope_scaling wins unless it is empty. The result lasts as long as `where`. */
static settings open_parameters(const settings *config, key_path *where) {
    json_object *old = setting(config, "rope_scaling");
    bool empty =
        json_object_is_type(old, json_type_object) ? json_object_object_length(old) == 0 : !old;
    const char *key = empty ? "rope_parameters" : "rope_scaling";
    json_object *own = setting(config, key);
    if (own && !json_object_is_type(own, json_type_object))
        setting_invalid(config, key, "it must be an object");
    if (json_member(own, "full_attention") || json_member(own, "sliding_attention"))
        setting_unsupported(config, key, "parameters for each type of layer are not supported");
    snprintf(where->text, sizeof where->text, "%s%s.", config->where, key);
    return (settings){.given = own, .where = where->text, .error = config->error};
}

static double read_theta(const settings *config, const settings *own) {
    return setting_number(setting(own, "rope_theta") ? own : config, "rope_theta", SMALL, LARGE);
}

void read_rope(const settings *config, int head_size, rope_shape *rope, int *context) {
    if (!uses_rope(config)) return;
    key_path where;
    settings own = open_parameters(config, &where);
    reading r = {
        .config = config, .own = &own, .rope = rope, .head_size = head_size, .context = *context};
    r.theta = read_theta(config, &own);
    scaling *apply = read_scaling(&r);
    read_pairs(&r, apply == scale_proportionally);
    rope->amplitude = 1;
    for (int i = 0; i < rope->pairs; i++)
        rope->frequencies[i] = rope_frequency((float)r.theta, i, 2 * rope->pairs);
    if (apply) apply(&r);
    if (setting_declared(config, "mrope_section")) read_sections(&r);
    *context = max_int(*context, (int)fmin(r.stretched_context, MAX_CONTEXT));
}

void read_axial_rope(const settings *config, int head_size, rope_shape *rope) {
    key_path where;
    settings own = open_parameters(config, &where);
    const char *type = setting_string(&own, type_key(&own));
    if (*type && strcmp(type, "default") != 0 && strcmp(type, "axial") != 0)
        setting_unsupported(&own, type_key(&own), "only axial is supported");
    if (head_size % 4 != 0)
        setting_invalid(config, "num_attention_heads",
                        "a head's size must be a multiple of 4, not %d", head_size);
    float theta = (float)read_theta(config, &own);
    rope->pairs = settings_ok(config) ? head_size / 2 : 0;
    rope->amplitude = 1;
    for (int i = 0, each = rope->pairs / 2; i < 2 * each; i++) {
        rope->frequencies[i] = rope_frequency(theta, i % each, rope->pairs);
        rope->axes[i] = (uint8_t)(i / each);
    }
}
