#include "server/fields.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "console.h"

void refuse_field(const fields *self, const char *key, const char *format, ...) {
    if (self->trouble->status) return;
    char rest[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    refuse(self->trouble, 400, NULL, "%s%s %s", self->path, key, rest);
    snprintf(self->trouble->field, FIELD_NAME_SIZE, "%.60s%.32s", self->path, key);
}

json_object *any_field(const fields *self, const char *key) {
    return json_object_object_get(self->object, key);
}

json_object *typed_field(const fields *self, const char *key, json_type type) {
    static const char *const NAMES[] = {[json_type_boolean] = "true or false",
                                        [json_type_int] = "a whole number",
                                        [json_type_object] = "an object",
                                        [json_type_array] = "a list",
                                        [json_type_string] = "a string"};
    json_object *value = any_field(self, key);
    if (!value || json_object_is_type(value, type)) return value;
    refuse_field(self, key, "must be %s", NAMES[type]);
    return NULL;
}

json_object *list_field(const fields *self, const char *key) {
    json_object *list = typed_field(self, key, json_type_array);
    return length_of(list) ? list : NULL;
}

const char *word_field(const fields *self, const char *key) {
    json_object *string = typed_field(self, key, json_type_string);
    if (!json_object_get_string_len(string)) return NULL;
    if (!has_nul(string)) return json_object_get_string(string);
    refuse_field(self, key, "cannot hold a NUL character");
    return NULL;
}

static fields inside(const fields *self, const char *name, json_object *object) {
    fields inner = {object, self->trouble, ""};
    snprintf(inner.path, sizeof inner.path, "%.60s%.32s.", self->path, name);
    return inner;
}

fields object_field(const fields *self, const char *key) {
    return inside(self, key, typed_field(self, key, json_type_object));
}

fields item_fields(const fields *self, const char *key, size_t index) {
    char name[FIELD_NAME_SIZE];
    snprintf(name, sizeof name, "%s[%zu]", key, index);
    json_object *item = json_object_array_get_idx(any_field(self, key), index);
    if (json_object_is_type(item, json_type_object)) return inside(self, name, item);
    refuse_field(self, name, "must be an object");
    return inside(self, name, NULL);
}

void read_flag(const fields *self, const char *key, bool *value) {
    json_object *flag = typed_field(self, key, json_type_boolean);
    if (flag) *value = json_object_get_boolean(flag);
}

/* NaN for anything but a number. */
static double number_in(const json_object *value) {
    json_type type = json_object_get_type(value);
    return type == json_type_int || type == json_type_double ? json_object_get_double(value) : NAN;
}

void read_integer(const fields *self, const char *key, int least, int most, int *value) {
    if (!any_field(self, key)) return;
    double number = number_in(any_field(self, key));
    if (number >= least && number <= most && number == floor(number))
        *value = (int)number;
    else
        refuse_field(self, key, "must be a whole number from %d to %d", least, most);
}

void read_real(const fields *self, const char *key, double least, double most, float *value) {
    if (!any_field(self, key)) return;
    double number = number_in(any_field(self, key));
    if (number >= least && number <= most)
        *value = (float)number;
    else
        refuse_field(self, key, "must be a number from %g to %g", least, most);
}

static bool is_neutral(json_object *value, const char *neutral) {
    const char *text = compact_json(value);
    if (neutral)
        return strcmp(text, neutral) == 0 ||
               (isdigit((unsigned char)*neutral) && number_in(value) == strtod(neutral, NULL));
    static const char *const EMPTY[] = {"false", "0", "0.0", "\"\"", "[]", "{}"};
    for (size_t i = 0; i < COUNT_OF(EMPTY); i++)
        if (strcmp(text, EMPTY[i]) == 0) return true;
    return false;
}

void refuse_unsupported(const fields *self, const unsupported_field *table) {
    for (const unsupported_field *row = table; row->key; row++) {
        json_object *value = any_field(self, row->key);
        if (!value || is_neutral(value, row->neutral)) continue;
        refuse_field(self, row->key, "is not supported%s%s", row->neutral ? ", except as " : "",
                     row->neutral ? row->neutral : "");
    }
}
