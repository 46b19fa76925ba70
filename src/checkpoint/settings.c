#include "checkpoint/settings.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool settings_ok(const settings *self) {
    return self->error->status == FELSIC_OK;
}

static json_object *parse_table(const settings *self, const char *text) {
    return text && settings_ok(self) ? json_parse(text, strlen(text), json_type_object, self->error)
                                     : NULL;
}

void settings_extend(const settings *self, json_object **table, const char *text) {
    json_object *more = parse_table(self, text);
    if (!more) return;
    if (!*table) {
        *table = more;
        return;
    }
    json_object_object_foreach(more, key, value) {
        if (json_object_object_add(*table, key, value) == 0)
            json_object_get(value);
        else
            out_of_memory(self->error, "the settings");
    }
    json_object_put(more);
}

settings settings_open(const json_object *given, const char *defaults, const char *fixed,
                       const char *where, felsic_error *error) {
    settings self = {.given = given, .where = where, .error = error};
    self.defaults = parse_table(&self, defaults);
    self.fixed = parse_table(&self, fixed);
    return self;
}

bool settings_close(settings *self) {
    json_object_put(self->defaults);
    json_object_put(self->fixed);
    json_object_put(self->spellings);
    return settings_ok(self);
}

static const char *spelling(const settings *self, const char *key) {
    json_object *list = json_member(self->spellings, key);
    for (size_t i = 0; i < json_list_length(list); i++) {
        key = json_object_get_string(json_object_array_get_idx(list, i));
        if (json_member(self->given, key)) break;
    }
    return key;
}

json_object *setting_given(const settings *self, const char *key) {
    return json_member(self->given, spelling(self, key));
}

bool setting_declared(const settings *self, const char *key) {
    return json_object_object_get_ex(self->defaults, key, NULL);
}

bool setting_fixed(const settings *self, const char *key) {
    return json_object_object_get_ex(self->fixed, key, NULL);
}

json_object *setting(const settings *self, const char *key) {
    json_object *value;
    if (json_object_object_get_ex(self->fixed, key, &value)) return value;
    value = setting_given(self, key);
    return value ? value : json_member(self->defaults, key);
}

void setting_refuse(const settings *self, felsic_status status, const char *key, json_object *value,
                    const char *reason, ...) {
    if (!settings_ok(self)) return;
    char because[256];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(because, sizeof because, reason, arguments);
    va_end(arguments);
    int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    bool by_default = value && !setting_given(self, key) && json_member(self->defaults, key);
    error_set(self->error, status, "%s%s is %.200s%s, but %s", self->where, spelling(self, key),
              value ? json_object_to_json_string_ext(value, flags) : "missing",
              by_default ? " by default" : "", because);
}

static bool in_range(const json_object *value, double least, double most) {
    double number = json_object_get_double(value);
    bool numeric =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    return numeric && number >= least && number <= most;
}

int setting_element(const settings *self, const char *key, json_object *value, int least,
                    int most) {
    double number = json_object_get_double(value);
    if (in_range(value, least, most) && number == floor(number)) return (int)number;
    setting_refuse(self, FELSIC_BAD_INPUT, key, value, "it must be a whole number from %d to %d",
                   least, most);
    return least;
}

int setting_int(const settings *self, const char *key, int least, int most) {
    return setting_element(self, key, setting(self, key), least, most);
}

int setting_int_or(const settings *self, const char *key, int least, int most, int absent) {
    return setting(self, key) ? setting_int(self, key, least, most) : absent;
}

double setting_number_element(const settings *self, const char *key, json_object *value,
                              double least, double most) {
    if (in_range(value, least, most)) return json_object_get_double(value);
    setting_refuse(self, FELSIC_BAD_INPUT, key, value, "it must be a number from %g to %g", least,
                   most);
    return least;
}

double setting_number(const settings *self, const char *key, double least, double most) {
    return setting_number_element(self, key, setting(self, key), least, most);
}

double setting_number_or(const settings *self, const char *key, double least, double most,
                         double absent) {
    return setting(self, key) ? setting_number(self, key, least, most) : absent;
}

bool setting_bool(const settings *self, const char *key) {
    json_object *value = setting(self, key);
    if (value && !json_object_is_type(value, json_type_boolean))
        setting_invalid(self, key, "it must be true or false");
    return json_object_get_boolean(value);
}

const char *setting_string(const settings *self, const char *key) {
    json_object *value = setting(self, key);
    if (json_object_is_type(value, json_type_string)) return json_object_get_string(value);
    if (value) setting_invalid(self, key, "it must be a string");
    return "";
}

size_t one_or_list_length(const json_object *value) {
    return json_object_is_type(value, json_type_array) ? json_list_length(value) : value != NULL;
}

json_object *one_or_list_item(json_object *value, size_t index) {
    return json_object_is_type(value, json_type_array) ? json_object_array_get_idx(value, index)
                                                       : value;
}
