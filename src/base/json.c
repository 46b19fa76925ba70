#include "base/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/budget.h"
#include "base/buffer.h"
#include "base/file.h"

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

/* The value of the escape \uXXXX at `text`, or 0. */
static uint32_t escaped_unit(const char *text) {
    if (text[0] != '\\' || text[1] != 'u') return 0;
    char digits[5] = {text[2], text[3], text[4], text[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* json-c 0.16 turns some escaped surrogate pairs, such as CJK Extension F's, into U+FFFD. This
 * writes pairs as UTF-8, and leaves `rewritten` empty if there are none. */
static void spell_out_pairs(const char *text, size_t length, buffer *rewritten) {
    enum { PAIR = 12 };
    const char *end = text + length, *copied = text;
    for (const char *at = text; (at = memchr(at, '\\', end - at)) && end - at >= PAIR; at += 2) {
        uint32_t high = escaped_unit(at) - 0xd800, low = escaped_unit(at + PAIR / 2) - 0xdc00;
        if (high >= 0x400 || low >= 0x400) continue;
        uint32_t code = 0x10000 + (high << 10 | low);
        const uint8_t bytes[] = {0xf0 | code >> 18, 0x80 | (code >> 12 & 63),
                                 0x80 | (code >> 6 & 63), 0x80 | (code & 63)};
        buffer_append(rewritten, copied, at - copied);
        buffer_append(rewritten, bytes, sizeof bytes);
        copied = at + PAIR;
        at = copied - 2;
    }
    if (copied != text) buffer_append(rewritten, copied, end - copied);
}

/* Before 0.17, json-c leaves out a string that its buffer cannot grow to hold. */
static bool reserve_string(json_tokener *tokener, int size) {
#if JSON_C_VERSION_NUM < 17 << 8
    char *room = realloc(tokener->pb->buf, (size_t)size);
    if (!room) return false;
    *tokener->pb = (printbuf){.buf = room, .size = size};
#endif
    return tokener && size;
}

static json_object *parse(const char *text, size_t length, json_type type, felsic_error *error) {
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
    json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);
    if (!tokener || !reserve_string(tokener, (int)length + 2)) {
        if (tokener) json_tokener_free(tokener);
        out_of_memory(error, "JSON");
        return NULL;
    }
    errno = 0;
    json_object *value = json_tokener_parse_ex(tokener, text, (int)length);
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    bool lacks_memory = errno == ENOMEM && (!value || end < length);
    json_tokener_free(tokener);

    if (lacks_memory)
        out_of_memory(error, "JSON");
    else if (problem == json_tokener_continue)
        error_set(error, FELSIC_BAD_INPUT, "the JSON is cut short at byte %zu", end);
    else if (problem != json_tokener_success || end < length)
        error_set(error, FELSIC_BAD_INPUT, "invalid JSON at byte %zu: %s", end,
                  problem ? json_tokener_error_desc(problem) : "text after the value");
    else if (!json_object_is_type(value, type))
        error_set(error, FELSIC_BAD_INPUT, "expected a JSON %s", json_type_to_name(type));
    else
        return value;
    json_object_put(value);
    return NULL;
}

json_object *json_parse(const char *text, size_t length, json_type type, felsic_error *error) {
    buffer rewritten = {0};
    spell_out_pairs(text, length, &rewritten);
    json_object *value = NULL;
    if (rewritten.failed)
        out_of_memory(error, "JSON");
    else if (rewritten.data)
        value = parse(rewritten.data, rewritten.length, type, error);
    else
        value = parse(text, length, type, error);
    buffer_free(&rewritten);
    return value;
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

size_t json_list_length(const json_object *list) {
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}
