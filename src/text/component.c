#include "text/component.h"

#include <string.h>

#include "text/characters.h"

static bool read_tree(const json_object *component, const char *list_key, component_reader *read,
                      void *target, felsic_error *error) {
    const char *type = json_string_member(component, "type");
    if (!type) return failure(error, FELSIC_BAD_INPUT, "expected an object with a type");
    if (strcmp(type, "Sequence") != 0) return read(target, type, component, error);

    const json_object *list = json_typed_member(component, list_key, json_type_array);
    if (!list) return failure(error, FELSIC_BAD_INPUT, "a Sequence has no list of %s", list_key);
    for (size_t i = 0; i < json_list_length(list); i++)
        if (!read_tree(json_object_array_get_idx(list, i), list_key, read, target, error))
            return false;
    return true;
}

bool component_read(const json_object *parent, const char *key, const char *list_key,
                    component_reader *read, void *target, felsic_error *error) {
    const json_object *component = json_member(parent, key);
    if (!component || read_tree(component, list_key, read, target, error)) return true;
    error_prefix(error, key);
    return false;
}

bool component_flag(const json_object *component, const char *key, bool *value,
                    felsic_error *error) {
    const json_object *flag = json_member(component, key);
    if (!flag) return true;
    if (!json_object_is_type(flag, json_type_boolean))
        return failure(error, FELSIC_BAD_INPUT, "%s must be true or false", key);
    *value = json_object_get_boolean(flag);
    return true;
}

text_span component_text(json_object *value) {
    if (!json_object_is_type(value, json_type_string)) return (text_span){0};
    return (text_span){json_object_get_string(value), (size_t)json_object_get_string_len(value)};
}

bool component_marker(const json_object *component, const char *key, space_marker *marker,
                      felsic_error *error) {
    text_span text = component_text(json_member(component, key));
    if (!text.length || character_first(text.bytes, text.length).length != text.length)
        return failure(error, FELSIC_UNSUPPORTED, "%s must be one character", key);
    memcpy(marker->bytes, text.bytes, text.length);
    marker->length = text.length;
    return true;
}

bool starts_with_marker(text_span text, const space_marker *marker) {
    return marker->length && text.length >= marker->length &&
           memcmp(text.bytes, marker->bytes, marker->length) == 0;
}

bool component_metaspace(const json_object *component, space_marker *marker, prepend_scheme *scheme,
                         felsic_error *error) {
    static const char *const SCHEMES[] = {
        [PREPEND_NEVER] = "never", [PREPEND_FIRST] = "first", [PREPEND_ALWAYS] = "always"};
    bool prepends = true; /* as older files put it */
    if (!component_marker(component, "replacement", marker, error) ||
        !component_flag(component, "add_prefix_space", &prepends, error))
        return false;
    const char *name = prepends ? json_string_member(component, "prepend_scheme") : "never";
    for (*scheme = PREPEND_NEVER; *scheme < PREPEND_ALWAYS; ++*scheme)
        if (name && strcmp(name, SCHEMES[*scheme]) == 0) return true;
    return !name || strcmp(name, SCHEMES[*scheme]) == 0 ||
           failure(error, FELSIC_UNSUPPORTED, "the prepend_scheme %s is not supported", name);
}
