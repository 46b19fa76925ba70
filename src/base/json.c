#include "base/json.h"

#include "base/budget.h"
#include "base/file.h"
#include "compat/mended_json.h"

enum { MAX_DEPTH = 64, MAX_PARSED_BYTES = BUDGET(1 << 30) };
/* About what json-c spends on each, beside its text. */
enum { OBJECT_BYTES = 800, LIST_BYTES = 200, VALUE_BYTES = 100 };

static unsigned cost_of(char c) {
    return (c == '{') * OBJECT_BYTES + (c == '[') * LIST_BYTES +
           (c == ',' || c == ':') * VALUE_BYTES;
}

/* A few megabytes of "{}," would take gigabytes. */
static bool fits_once_parsed(const char *text, size_t length) {
    if (length < MAX_PARSED_BYTES / OBJECT_BYTES) return true;
    uint64_t cost = 0;
    bool quoted = false, plain = true;
    for (size_t i = 0; i < length; i++) {
        if (quoted) {
            quoted = text[i] != '"';
            i += text[i] == '\\';
        } else {
            /* json-c takes single quotes and comments, after which anything may be a value. */
            plain &= text[i] != '\'' && text[i] != '/';
            quoted = plain && text[i] == '"';
            cost += cost_of(text[i]);
        }
    }
    return cost <= MAX_PARSED_BYTES;
}

json_object *json_parse(const char *text, size_t length, json_type type, felsic_error *error) {
    if (length >= INT_MAX - 2) {
        error_set(error, FELSIC_TOO_LARGE, "JSON of over 2 GB");
        return NULL;
    }
    if (!fits_once_parsed(text, length)) {
        error_set(error, FELSIC_TOO_LARGE,
                  "the JSON has so many values that it would take over %d MiB",
                  MAX_PARSED_BYTES >> 20);
        return NULL;
    }
    parsed_json parsed = parse_json(text, length, MAX_DEPTH, 0);
    if (parsed.lacks_memory)
        out_of_memory(error, "JSON");
    else if (parsed.fault == json_tokener_continue)
        error_set(error, FELSIC_BAD_INPUT, "the JSON is cut short at byte %zu", parsed.end);
    else if (parsed.fault != json_tokener_success || parsed.has_more)
        error_set(error, FELSIC_BAD_INPUT, "invalid JSON at byte %zu: %s", parsed.end,
                  parsed.fault ? json_tokener_error_desc(parsed.fault) : "text after the value");
    else if (!json_object_is_type(parsed.value, type))
        error_set(error, FELSIC_BAD_INPUT, "expected a JSON %s", json_type_to_name(type));
    else
        return parsed.value;
    json_object_put(parsed.value);
    return NULL;
}

json_object *json_read_file(const char *folder, const char *name, felsic_error *error) {
    file_path path = path_join(folder, name);
    mapped_file file;
    if (!file_map(path.text, &file, error)) return NULL;
    size_t start = file_bom_length(&file);
    json_object *root = json_parse(file.data + start, file.size - start, json_type_object, error);
    if (!root && file.size >= 4 && (!file.data[2] != !file.data[3]))
        error_set(error, FELSIC_BAD_INPUT, "this is UTF-16; save it as UTF-8");
    file_unmap(&file);
    if (!root) error_prefix(error, path.text);
    return root;
}

bool json_read_optional_file(const char *folder, const char *name, json_object **root,
                             felsic_error *error) {
    *root = NULL;
    file_path path = path_join(folder, name);
    if (!file_exists(path.text)) return true;
    *root = json_read_file(folder, name, error);
    return *root != NULL;
}

json_object *json_member(const json_object *object, const char *key) {
    json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return value;
}

json_object *json_typed_member(const json_object *object, const char *key, json_type type) {
    json_object *value = json_member(object, key);
    return json_object_is_type(value, type) ? value : NULL;
}

const char *json_string_member(const json_object *object, const char *key) {
    return json_object_get_string(json_typed_member(object, key, json_type_string));
}

bool json_is_clamped(const json_object *value) {
    return json_object_is_type(value, json_type_int) &&
           (json_object_get_uint64(value) == UINT64_MAX ||
            json_object_get_int64(value) == INT64_MIN);
}

size_t json_list_length(const json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}
