#include "text/grammar/keywords.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Any other keyword is an annotation, as the standard says. */
static const struct keyword {
    const char *name;
    json_types takes;     /* 0 if it is not supported */
    json_types speaks_of; /* 0 if it only leads to other schemas */
} KEYWORDS[] = {
    {"$ref", TYPE_STRING, 0},
    {"allOf", TYPE_ARRAY, 0},
    {"anyOf", TYPE_ARRAY, 0},
    {"oneOf", TYPE_ARRAY, 0},
    {"type", TYPE_STRING | TYPE_ARRAY, TYPE_ANY},
    {"enum", TYPE_ARRAY, TYPE_ANY},
    {"const", TYPE_ANY, TYPE_ANY},
    {"minimum", TYPE_NUMBER, TYPE_NUMBER},
    {"maximum", TYPE_NUMBER, TYPE_NUMBER},
    {"exclusiveMinimum", TYPE_NUMBER | TYPE_BOOLEAN, TYPE_NUMBER},
    {"exclusiveMaximum", TYPE_NUMBER | TYPE_BOOLEAN, TYPE_NUMBER},
    {"multipleOf", TYPE_NUMBER, TYPE_NUMBER},
    {"minLength", TYPE_INTEGER, TYPE_STRING},
    {"maxLength", TYPE_INTEGER, TYPE_STRING},
    {"pattern", TYPE_STRING, TYPE_STRING},
    {"format", TYPE_STRING, TYPE_STRING},
    {"items", TYPE_SCHEMA | TYPE_ARRAY, TYPE_ARRAY},
    {"prefixItems", TYPE_ARRAY, TYPE_ARRAY},
    {"additionalItems", TYPE_SCHEMA, TYPE_ARRAY},
    {"minItems", TYPE_INTEGER, TYPE_ARRAY},
    {"maxItems", TYPE_INTEGER, TYPE_ARRAY},
    {"uniqueItems", TYPE_BOOLEAN, TYPE_ARRAY},
    {"properties", TYPE_OBJECT, TYPE_OBJECT},
    {"required", TYPE_ARRAY | TYPE_BOOLEAN, TYPE_OBJECT},
    {"additionalProperties", TYPE_SCHEMA, TYPE_OBJECT},
    {"propertyNames", TYPE_SCHEMA, TYPE_OBJECT},
    {"minProperties", TYPE_INTEGER, TYPE_OBJECT},
    {"maxProperties", TYPE_INTEGER, TYPE_OBJECT},
    {"discriminator", TYPE_ANY, TYPE_OBJECT},
    {"not", 0, 0},
    {"if", 0, 0},
    {"contains", 0, 0},
    {"patternProperties", 0, 0},
    {"dependencies", 0, 0},
    {"dependentRequired", 0, 0},
    {"dependentSchemas", 0, 0},
    {"unevaluatedItems", 0, 0},
    {"unevaluatedProperties", 0, 0},
    {"$dynamicRef", 0, 0},
    {"$recursiveRef", 0, 0},
};

static const struct {
    const char *name;
    json_types types;
} TYPE_NAMES[] = {
    {"null", TYPE_NULL},     {"boolean", TYPE_BOOLEAN}, {"integer", TYPE_INTEGER},
    {"number", TYPE_NUMBER}, {"string", TYPE_STRING},   {"array", TYPE_ARRAY},
    {"object", TYPE_OBJECT},
};

long double json_number(json_object *number) {
    if (!json_object_is_type(number, json_type_int)) return json_object_get_double(number);
    int64_t integer = json_object_get_int64(number);
    return integer < 0 ? (long double)integer : (long double)json_object_get_uint64(number);
}

json_types json_value_type(json_object *value) {
    static const json_types types[] = {
        [json_type_null] = TYPE_NULL,   [json_type_boolean] = TYPE_BOOLEAN,
        [json_type_int] = TYPE_INTEGER, [json_type_string] = TYPE_STRING,
        [json_type_array] = TYPE_ARRAY, [json_type_object] = TYPE_OBJECT};
    if (!json_object_is_type(value, json_type_double)) return types[json_object_get_type(value)];
    double number = json_object_get_double(value);
    return isnan(number) ? 0 : number == floor(number) ? TYPE_INTEGER : TYPE_FRACTION;
}

json_types check_keywords(builder *b, json_object *schema) {
    json_types spoken_of = 0;
    builder_spend(b, COUNT_OF(KEYWORDS));
    for (const struct keyword *key = KEYWORDS; key < KEYWORDS + COUNT_OF(KEYWORDS); key++) {
        json_object *value;
        if (!json_object_object_get_ex(schema, key->name, &value)) continue;
        if (!value && strcmp(key->name, "const") != 0) continue;
        if (!key->takes) builder_decline(b, "\"%s\" is not supported", key->name);
        if (!(json_value_type(value) & key->takes) ||
            (key->takes == TYPE_INTEGER && json_number(value) < 0))
            builder_reject(b, "\"%s\" cannot be %.40s", key->name,
                           json_object_to_json_string(value));
        spoken_of |= key->speaks_of;
    }
    return spoken_of;
}

/* Reads one step of a JSON pointer in a URI fragment. */
static const char *take_pointer_step(builder *b, const char **at) {
    char *step = builder_allocate(b, strcspn(*at, "/") + 1, 1), *out = step;
    for (const char *in = *at; *in && *in != '/'; *at = ++in) {
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else if (in[0] == '~' && (in[1] == '0' || in[1] == '1')) {
            *out++ = *++in == '0' ? '~' : '/';
        } else {
            *out++ = *in;
        }
    }
    return step;
}

json_object *resolve_reference(builder *b, json_object *root, const char *reference) {
    if (reference[0] != '#' || (reference[1] && reference[1] != '/'))
        builder_decline(b, "\"$ref\" must be # or begin with #/, not \"%.200s\"", reference);
    json_object *found = root;
    for (const char *at = reference + 1; found && *at++;) {
        const char *step = take_pointer_step(b, &at);
        found = json_list_length(found) && isdigit((unsigned char)*step)
                    ? json_object_array_get_idx(found, strtoul(step, NULL, 10))
                    : json_member(found, step);
    }
    if (!found) builder_reject(b, "\"$ref\" points to nothing: \"%.200s\"", reference);
    return found;
}

/* Ollama's Python client writes a union as "integer, string". */
json_types named_types(builder *b, json_object *names) {
    json_types types = 0;
    const char *whole = names ? json_object_get_string(names) : "null";
    builder_spend(b, 1 + strlen(whole) / 4);
    for (const char *at = whole; *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ", "), i = 0;
        while (i < COUNT_OF(TYPE_NAMES) && (strlen(TYPE_NAMES[i].name) != length ||
                                            strncmp(TYPE_NAMES[i].name, at, length) != 0))
            i++;
        if (i == COUNT_OF(TYPE_NAMES)) builder_reject(b, "\"type\" cannot be \"%.40s\"", whole);
        types |= TYPE_NAMES[i].types;
        at += length;
    }
    return *whole ? types : TYPE_ANY;
}
