/* The action space of a vision-language-action model, in any of the three ways of writing it. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "inspect/subject.h"

static double number_of(json_object *value) {
    bool numeric = json_object_is_type(value, json_type_int) ||
                   json_object_is_type(value, json_type_double) ||
                   json_object_is_type(value, json_type_boolean);
    return numeric ? json_object_get_double(value) : NAN;
}

static double number_at(const json_object *object, const char *key) {
    return number_of(json_member(object, key));
}

static void report_known(report *out, json_object *actions, const char *key, double value) {
    if (isfinite(value)) report_number(out, actions, key, value);
}

static void report_tokens(subject *self, json_object *actions, double first, double count) {
    if (!isfinite(first + count)) return;
    report_number(&self->out, actions, "first_token", first);
    report_number(&self->out, actions, "last_token", first + count - 1);
    int vocab_size = self->outline.vocab_size;
    if (first < 0 || (vocab_size && first + count > vocab_size))
        report_warning(&self->out,
                       "the action tokens %.0f to %.0f are out of range: vocab_size is %d", first,
                       first + count - 1, vocab_size);
}

/* Returns its dimensions. */
static size_t report_statistics(report *out, json_object *list, const char *name,
                                const json_object *given) {
    static const char *const KEYS[] = {"mean", "std", "min", "max", "q01", "q99", "mask"};
    json_object *entry = report_object(out, list, NULL);
    report_text(out, entry, "name", name);
    size_t dimensions = 0;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        const json_object *values = json_member(given, KEYS[i]);
        size_t count = json_list_length(values);
        if (!count) continue;
        if (dimensions && count != dimensions)
            report_warning(out, "the action statistics of %s have %zu dimensions, but %s has %zu",
                           name, dimensions, KEYS[i], count);
        if (!dimensions) dimensions = count;
        json_object *copy = report_list(out, entry, KEYS[i]);
        for (size_t at = 0; at < count; at++)
            report_number(out, copy, NULL, number_of(json_object_array_get_idx(values, at)));
    }
    report_count(out, entry, "dimensions", (double)dimensions);
    return dimensions;
}

/* One token for each dimension, all from the same bins at the top of the unpadded vocabulary. */
static void describe_binned(subject *self, json_object *actions, json_object *data_sets) {
    report *out = &self->out;
    json_object *list = report_list(out, actions, "statistics");
    size_t most = 0;
    json_object_object_foreach(data_sets, name, data_set) {
        const json_object *given =
            strcmp(name, "action") == 0 ? data_set : json_member(data_set, "action");
        size_t dimensions = given ? report_statistics(out, list, name, given) : 0;
        if (dimensions > most) most = dimensions;
    }
    report_count(out, actions, "dimensions", (double)most);
    double bins = number_at(self->config, "n_action_bins");
    report_known(out, actions, "bins", bins);
    if (self->outline.vocab_size)
        report_tokens(
            self, actions,
            self->outline.vocab_size - number_at(self->config, "pad_to_multiple_of") - bins, bins);
}

/* An acceleration and a curvature at each waypoint. */
static void describe_trajectory(subject *self, json_object *actions, json_object *space) {
    static const char *const QUANTITIES[][3] = {{"accel", "accel_mean", "accel_std"},
                                                {"curvature", "curvature_mean", "curvature_std"}};
    report *out = &self->out;
    json_object *list = report_list(out, actions, "statistics");
    const char *target = json_string_member(space, "_target_");
    size_t dimensions = COUNT_OF(QUANTITIES);
    if (!target || strstr(target, "AccelCurvature"))
        report_number(out, actions, "dimensions", (double)dimensions);
    for (size_t i = 0; i < dimensions && json_member(space, QUANTITIES[i][1]); i++) {
        json_object *entry = report_object(out, list, NULL);
        report_text(out, entry, "name", QUANTITIES[i][0]);
        report_number(out, report_list(out, entry, "mean"), NULL,
                      number_at(space, QUANTITIES[i][1]));
        report_number(out, report_list(out, entry, "std"), NULL,
                      number_at(space, QUANTITIES[i][2]));
        report_number(out, entry, "dimensions", 1);
    }
    report_known(out, actions, "steps", number_at(space, "n_waypoints"));
    report_known(out, actions, "steps_per_second", 1 / number_at(space, "dt"));
    report_known(out, actions, "bins", number_at(self->config, "traj_vocab_size"));
    report_tokens(self, actions, number_at(self->config, "traj_token_start_idx"),
                  number_at(self->config, "traj_vocab_size"));
}

static void describe_chunked(subject *self, json_object *actions, const json_object *given) {
    report *out = &self->out;
    double dimensions = number_at(given, "action_dim"),
           bins = number_at(given, "action_vocab_size");
    double steps = number_at(given, "action_chunk_size");
    double rate = number_at(given, "control_frequency_hz");
    report_known(out, actions, "dimensions", dimensions);
    report_known(out, actions, "state_dimensions", number_at(given, "state_dim"));
    report_known(out, actions, "steps", steps);
    report_known(out, actions, "steps_per_second", rate);
    report_known(out, actions, "calls_per_second", rate / steps);
    report_known(out, actions, "bins", bins);
    report_tokens(self, actions, number_at(given, "action_token_offset"), bins * dimensions);
}

void describe_actions(subject *self) {
    json_object *binned = json_typed_member(self->config, "norm_stats", json_type_object);
    json_object *space = json_typed_member(self->config, "action_space_cfg", json_type_object);
    json_object *chunked = json_typed_member(self->config, "action_config", json_type_object);
    if (!binned && !space && !chunked) return;
    json_object *actions = report_object(&self->out, self->out.root, "actions");
    if (binned) describe_binned(self, actions, binned);
    if (space) describe_trajectory(self, actions, space);
    if (chunked) describe_chunked(self, actions, chunked);
}
