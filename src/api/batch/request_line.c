#include "api/batch/request_line.h"

#include <math.h>
#include <string.h>

#include "api/batch/line.h"
#include "base/numbers.h"
#include "text/characters.h"

enum {
    STRING = 1 << json_type_string,
    WHOLE = 1 << json_type_int,
    NUMBER = WHOLE | 1 << json_type_double,
};

static const struct {
    const char *key;
    unsigned types;
    double most; /* of a number, which is not negative; 0 for any */
    const char *wanted;
} KEYS[] = {
    {"id", STRING | WHOLE, 0, "a string, or a whole number that fits 64 bits"},
    {"input", STRING, 0, "a file's path"},
    {"image", STRING, 0, "a file's path"},
    {"pages", STRING | WHOLE, 0, "a number, or a string such as \"1-3,7\""},
    {"task", STRING, 0, "a string"},
    {"prompt", STRING, 0, "a string"},
    {"system", STRING, 0, "a string"},
    {"messages", 1 << json_type_array, 0, "a list"},
    {"schema", 1 << json_type_object, 0, "an object"},
    {"max_tokens", WHOLE, INT32_MAX, "a whole number, 0 or more"},
    {"temperature", NUMBER, 1000, "a number from 0 to 1000"},
    {"seed", WHOLE, (double)UINT64_MAX, "a whole number, 0 or more"},
};

/* A data frame writes 3.0 for 3 in a column that has gaps. */
static json_object *with_whole_numbers(json_object *request) {
    if (!request) return NULL;
    json_object_object_foreach(request, key, value) {
        double number =
            json_object_is_type(value, json_type_double) ? json_object_get_double(value) : NAN;
        json_object *whole = number == trunc(number) && fabs(number) < 0x1p53
                                 ? json_object_new_int64((int64_t)number)
                                 : NULL;
        if (whole) json_object_object_add(request, key, whole);
    }
    return request;
}

json_object *request_line_parse(passage line, felsic_error *error) {
    size_t length = passage_length(line);
    if (characters_valid_length(line.start, length) == length)
        return with_whole_numbers(json_parse(line.start, length, json_type_object, error));
    error_set(error, FELSIC_BAD_INPUT, "the line is not valid UTF-8");
    return NULL;
}

static bool is_of_kind(size_t row, json_object *value) {
    if (!(KEYS[row].types & 1U << json_object_get_type(value))) return false;
    if (KEYS[row].most == 0) return !json_is_clamped(value);
    return json_object_get_double(value) >= 0 && json_object_get_double(value) <= KEYS[row].most;
}

static bool check_member(const char *key, json_object *value, felsic_error *error) {
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (strcmp(KEYS[i].key, key) != 0) continue;
        return !value || is_of_kind(i, value) ||
               failure(error, FELSIC_BAD_INPUT, "\"%s\" must be %s", key, KEYS[i].wanted);
    }
    return failure(error, FELSIC_BAD_INPUT, "a request has no key \"%.60s\"", key);
}

bool request_line_check(json_object *request, felsic_error *error) {
    json_object_object_foreach(request, key, value) {
        if (!check_member(key, value, error)) return false;
    }
    if (!line_can_hold(json_compact(request), error)) return false;
    return !json_member(request, "input") || !json_member(request, "image") ||
           failure(error, FELSIC_BAD_INPUT, "give \"input\" or \"image\", and not both");
}

json_object *request_line_id(const json_object *request) {
    json_object *id = json_member(request, "id");
    return is_of_kind(0, id) ? id : NULL;
}
