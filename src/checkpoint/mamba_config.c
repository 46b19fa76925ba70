#include "checkpoint/mamba_config.h"

#include <math.h>
#include <string.h>

#include "checkpoint/stack_config.h"

enum { MAX_STATE_SIZE = 4096 };

static const char LIMIT[] = "time_step_limit";

/* transformers 5 writes an infinity as {"__float__": "Infinity"}. */
static float read_bound(const settings *config, json_object *value, double least) {
    const char *spelt = json_string_member(value, "__float__");
    if (spelt && strcmp(spelt, "Infinity") == 0) return INFINITY;
    return (float)setting_number_element(config, LIMIT, value, least, INFINITY);
}

static void read_step_limit(const settings *config, mamba_shape *shape) {
    json_object *limit = setting(config, LIMIT);
    shape->most_step = INFINITY;
    if (json_list_length(limit) == 2) {
        shape->least_step = read_bound(config, json_object_array_get_idx(limit, 0), 0);
        shape->most_step =
            read_bound(config, json_object_array_get_idx(limit, 1), shape->least_step);
    }
    if (limit && (json_list_length(limit) != 2 || isinf(shape->least_step)))
        setting_invalid(config, LIMIT, "it must be a finite least step, and a greatest");
}

void read_mamba(const settings *config, stack_description *stack) {
    mamba_shape *shape = &stack->mamba;
    int width = stack->width * setting_int(config, "mamba_expand", 1, MAX_WIDTH / stack->width);
    shape->heads = setting_int(config, "mamba_n_heads", 1, MAX_HEADS);
    shape->head_size = width / shape->heads;
    if (width % shape->heads != 0)
        setting_invalid(config, "mamba_n_heads", "it must divide mamba_expand * hidden_size (%d)",
                        width);
    json_object *size = setting(config, "mamba_d_head");
    if (size && strcmp(json_object_get_string(size), "auto") != 0 &&
        setting_int(config, "mamba_d_head", 1, MAX_WIDTH) != shape->head_size)
        setting_invalid(config, "mamba_d_head", "mamba_expand * hidden_size / mamba_n_heads is %d",
                        shape->head_size);
    shape->groups = setting_int(config, "mamba_n_groups", 1, MAX_HEADS);
    if (shape->heads % shape->groups != 0)
        setting_invalid(config, "mamba_n_groups", "it must divide mamba_n_heads (%d)",
                        shape->heads);
    shape->state_size = setting_int(config, "mamba_d_state", 1, MAX_STATE_SIZE);
    shape->taps = setting_int(config, "mamba_d_conv", 1, MAX_TAPS);
    shape->activation = stack->activation;
    shape->convolution_bias = setting_bool(config, "mamba_conv_bias");
    shape->projection_bias = setting_bool(config, "mamba_proj_bias");
    read_step_limit(config, shape);
}
