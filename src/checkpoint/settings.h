/* Typed reading of one JSON object of settings, with a class's defaults behind it.
 *
 * The first problem is kept in the error, naming the file and the key. Later reads give harmless
 * values, so a caller reads all that it needs and checks once. */
#ifndef FELSIC_CHECKPOINT_SETTINGS_H
#define FELSIC_CHECKPOINT_SETTINGS_H

#include "base/json.h"

typedef struct {
    const json_object *given;
    json_object *defaults, *fixed;
    json_object *spellings; /* for a key, the list of those that may give it, its usual one last */
    const char *where;      /* such as "config.json: text_config." */
    felsic_error *error;
} settings;

/* `error->status` must start as FELSIC_OK. `defaults` and `fixed` are JSON texts or NULL. */
settings settings_open(const json_object *given, const char *defaults, const char *fixed,
                       const char *where, felsic_error *error);
/* Adds the members of a JSON text, or of NULL, to a table, which it makes if need be. */
void settings_extend(const settings *self, json_object **table, const char *text);
/* Whether all has gone well, here and in any other reader that shares the error. */
bool settings_close(settings *self);
bool settings_ok(const settings *self);

/* NULL for a key that is absent or null, and has no default. */
json_object *setting(const settings *self, const char *key);
/* What the file itself says. */
json_object *setting_given(const settings *self, const char *key);
/* Whether the defaults, or the fixed values, have the key at all. */
bool setting_declared(const settings *self, const char *key);
bool setting_fixed(const settings *self, const char *key);

int setting_int(const settings *self, const char *key, int least, int most);
int setting_int_or(const settings *self, const char *key, int least, int most, int absent);
/* Checks one element of the list at `key`. */
int setting_element(const settings *self, const char *key, json_object *value, int least, int most);
double setting_number_element(const settings *self, const char *key, json_object *value,
                              double least, double most);
double setting_number(const settings *self, const char *key, double least, double most);
double setting_number_or(const settings *self, const char *key, double least, double most,
                         double absent);
bool setting_bool(const settings *self, const char *key);          /* false when absent */
const char *setting_string(const settings *self, const char *key); /* "" when absent */

/* A value that may also be a list of them. */
size_t one_or_list_length(const json_object *value);
json_object *one_or_list_item(json_object *value, size_t index);

/* Reports "KEY is VALUE, but REASON". */
void setting_refuse(const settings *self, felsic_status status, const char *key, json_object *value,
                    const char *reason, ...) __attribute__((format(printf, 5, 6)));
#define setting_unsupported(self, key, ...) \
    setting_refuse(self, FELSIC_UNSUPPORTED, key, setting(self, key), __VA_ARGS__)
#define setting_invalid(self, key, ...) \
    setting_refuse(self, FELSIC_BAD_INPUT, key, setting(self, key), __VA_ARGS__)

#endif
