#include "text/grammar/conjunction.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SCHEMA (TYPE_OBJECT | TYPE_BOOLEAN)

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
    {"items", SCHEMA | TYPE_ARRAY, TYPE_ARRAY},
    {"prefixItems", TYPE_ARRAY, TYPE_ARRAY},
    {"additionalItems", SCHEMA, TYPE_ARRAY},
    {"minItems", TYPE_INTEGER, TYPE_ARRAY},
    {"maxItems", TYPE_INTEGER, TYPE_ARRAY},
    {"uniqueItems", TYPE_BOOLEAN, TYPE_ARRAY},
    {"properties", TYPE_OBJECT, TYPE_OBJECT},
    {"required", TYPE_ARRAY | TYPE_BOOLEAN, TYPE_OBJECT},
    {"additionalProperties", SCHEMA, TYPE_OBJECT},
    {"propertyNames", SCHEMA, TYPE_OBJECT},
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

/* The types that its keywords speak of; TYPE_ANY with a "type", "enum" or "const". */
static json_types check_keywords(builder *b, json_object *schema) {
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

static json_object *resolve(const conjunction *self, const char *reference) {
    if (reference[0] != '#' || (reference[1] && reference[1] != '/'))
        builder_decline(self->b, "\"$ref\" must be # or begin with #/, not \"%.200s\"", reference);
    json_object *found = self->root;
    for (const char *at = reference + 1; found && *at++;) {
        const char *step = take_pointer_step(self->b, &at);
        found = json_list_length(found) && isdigit((unsigned char)*step)
                    ? json_object_array_get_idx(found, strtoul(step, NULL, 10))
                    : json_member(found, step);
    }
    if (!found) builder_reject(self->b, "\"$ref\" points to nothing: \"%.200s\"", reference);
    return found;
}

static void add_once(conjunction *self, conjunct item) {
    builder_spend(self->b, self->count);
    for (int i = 0; i < self->count; i++)
        if (self->items[i].schema == item.schema && self->items[i].choice == item.choice) return;
    self->items = builder_grow(self->b, self->items, self->count, &self->capacity, sizeof item);
    self->items[self->count++] = item;
}

void conjunction_add(conjunction *self, json_object *schema) {
    static const char *const choices[] = {"anyOf", "oneOf"};
    builder_spend(self->b, 1);
    if (!(json_value_type(schema) & (SCHEMA | TYPE_NULL)))
        builder_reject(self->b, "a schema must be an object, not %.40s",
                       json_object_to_json_string(schema));
    if (json_object_is_type(schema, json_type_boolean))
        self->contradictory |= !json_object_get_boolean(schema);
    if (!json_object_is_type(schema, json_type_object)) return;

    builder_enter(self->b);
    if (check_keywords(self->b, schema)) add_once(self, (conjunct){schema, NULL});
    const char *reference = json_string_member(schema, "$ref");
    if (reference) conjunction_add(self, resolve(self, reference));
    json_object *all = json_member(schema, "allOf");
    for (size_t i = 0; i < json_list_length(all); i++)
        conjunction_add(self, json_object_array_get_idx(all, i));
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (json_member(schema, choices[i])) add_once(self, (conjunct){schema, choices[i]});
    builder_leave(self->b);
}

int conjunction_find_choice(const conjunction *self) {
    for (int i = 0; i < self->count; i++)
        if (self->items[i].choice) return i;
    return -1;
}

json_object *conjunction_branches(const conjunction *self, int choice) {
    return json_member(self->items[choice].schema, self->items[choice].choice);
}

conjunction conjunction_take_branch(const conjunction *self, int choice, size_t branch) {
    conjunction taken = conjunction_fresh(self);
    taken.contradictory = self->contradictory;
    for (int i = 0; i < self->count; i++)
        if (i != choice) add_once(&taken, self->items[i]);
    conjunction_add(&taken, json_object_array_get_idx(conjunction_branches(self, choice), branch));
    return taken;
}

json_object *conjunction_keyword(const conjunction *self, int index, const char *keyword) {
    json_object *value =
        self->items[index].choice ? NULL : json_member(self->items[index].schema, keyword);
    builder_spend_bytes(self->b, json_object_get_string_len(value));
    return value;
}

bool conjunction_has(const conjunction *self, const char *keyword) {
    for (int i = 0; i < self->count; i++)
        if (conjunction_keyword(self, i, keyword)) return true;
    return false;
}

json_object *conjunction_only(const conjunction *self, const char *keyword) {
    json_object *only = NULL;
    for (int i = 0; i < self->count; i++) {
        json_object *value = conjunction_keyword(self, i, keyword);
        if (only && value && !json_object_equal(only, value))
            builder_decline(self->b, "more than one \"%s\" for one value is not supported",
                            keyword);
        if (value) only = value;
    }
    return only;
}

/* Ollama's Python client writes a union as "integer, string". */
static json_types named_types(builder *b, json_object *names) {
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

json_types conjunction_allowed_types(const conjunction *self) {
    json_types allowed = self->contradictory ? 0 : TYPE_ANY;
    for (int i = 0; i < self->count; i++) {
        json_object *type = conjunction_keyword(self, i, "type");
        if (!type) continue;
        json_types named =
            json_object_is_type(type, json_type_string) ? named_types(self->b, type) : 0;
        for (size_t k = 0; k < json_list_length(type); k++)
            named |= named_types(self->b, json_object_array_get_idx(type, k));
        allowed &= named;
    }
    return allowed;
}

json_types conjunction_meant_types(const conjunction *self) {
    json_types spoken_of = 0;
    for (int i = 0; i < self->count; i++)
        if (!self->items[i].choice) spoken_of |= check_keywords(self->b, self->items[i].schema);
    return conjunction_allowed_types(self) & (spoken_of ? spoken_of : TYPE_ANY);
}

/* `sign` is 1 for the low bound and -1 for the high one. */
static number_bound tightest(const conjunction *self, int sign, const char *inclusive,
                             const char *exclusive) {
    number_bound bound = {(long double)sign * -INFINITY, false};
    for (int i = 0; i < self->count; i++) {
        json_object *values[] = {conjunction_keyword(self, i, inclusive),
                                 conjunction_keyword(self, i, exclusive)};
        /* In draft 4, the second is a flag that qualifies the first. */
        bool flag = json_object_is_type(values[1], json_type_boolean);
        for (int k = 0; k < 2; k++) {
            if (!values[k] || (k == 1 && flag)) continue;
            number_bound given = {json_number(values[k]),
                                  flag ? json_object_get_boolean(values[1]) : k};
            /* json-c clamps integers to these. */
            if (given.value == (sign > 0 ? (long double)UINT64_MAX : (long double)INT64_MIN))
                builder_decline(self->b, "\"%s\" needs more than 64 bits",
                                k ? exclusive : inclusive);
            if (sign * given.value > sign * bound.value ||
                (given.value == bound.value && given.exclusive))
                bound = given;
        }
    }
    return bound;
}

number_range conjunction_range(const conjunction *self) {
    return (number_range){tightest(self, 1, "minimum", "exclusiveMinimum"),
                          tightest(self, -1, "maximum", "exclusiveMaximum")};
}

int conjunction_least(const conjunction *self, const char *keyword) {
    int least = 0;
    for (int i = 0; i < self->count; i++)
        least = max_int(least, json_object_get_int(conjunction_keyword(self, i, keyword)));
    return least;
}

int conjunction_most(const conjunction *self, const char *keyword) {
    int most = UNBOUNDED;
    for (int i = 0; i < self->count; i++) {
        json_object *value = conjunction_keyword(self, i, keyword);
        if (value) most = min_int(most, json_object_get_int(value));
    }
    return most;
}

conjunction conjunction_below(const conjunction *self, const char *keyword) {
    conjunction below = conjunction_fresh(self);
    for (int i = 0; i < self->count; i++)
        conjunction_add(&below, conjunction_keyword(self, i, keyword));
    return below;
}

conjunction conjunction_of_property(const conjunction *self, const char *name) {
    conjunction below = conjunction_fresh(self);
    for (int i = 0; i < self->count; i++) {
        json_object *schema;
        builder_spend_bytes(self->b, name ? strlen(name) : 0);
        if (!name ||
            !json_object_object_get_ex(conjunction_keyword(self, i, "properties"), name, &schema))
            schema = conjunction_keyword(self, i, "additionalProperties");
        conjunction_add(&below, schema);
    }
    return below;
}

/* Before draft 2020, a tuple's schemas were a list under "items". */
static json_object *leading_items(const conjunction *self, int index, json_object **rest) {
    *rest = conjunction_keyword(self, index, "items");
    if (!json_object_is_type(*rest, json_type_array))
        return conjunction_keyword(self, index, "prefixItems");
    json_object *leading = *rest;
    *rest = conjunction_keyword(self, index, "additionalItems");
    return leading;
}

conjunction conjunction_of_item(const conjunction *self, size_t index) {
    conjunction below = conjunction_fresh(self);
    for (int i = 0; i < self->count; i++) {
        json_object *rest, *leading = leading_items(self, i, &rest);
        conjunction_add(&below, index < json_list_length(leading)
                                    ? json_object_array_get_idx(leading, index)
                                    : rest);
    }
    return below;
}

size_t conjunction_leading_items(const conjunction *self) {
    size_t most = 0;
    for (int i = 0; i < self->count; i++) {
        json_object *rest;
        size_t count = json_list_length(leading_items(self, i, &rest));
        if (count > most) most = count;
    }
    return most;
}

/* Where the name is, or else the free slot for it. */
static const char **name_slot(builder *b, const name_list *names, const char *name) {
    size_t length = strlen(name);
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++) hash = mix_bits(hash + (uint8_t)name[i]);
    for (;; hash++) {
        const char **slot = &names->slots[hash % (2 * (size_t)names->capacity)];
        builder_spend(b, 1 + length / 4);
        if (!*slot || strcmp(*slot, name) == 0) return slot;
    }
}

bool name_list_has(builder *b, const name_list *names, const char *name) {
    return names->count && *name_slot(b, names, name);
}

static void add_name(builder *b, name_list *names, const char *name) {
    if (name_list_has(b, names, name)) return;
    if (names->count == names->capacity) {
        names->items = builder_grow(b, names->items, names->count, &names->capacity, sizeof name);
        names->slots = builder_allocate(b, 2 * (size_t)names->capacity, sizeof name);
        for (int i = 0; i < names->count; i++)
            *name_slot(b, names, names->items[i]) = names->items[i];
    }
    *name_slot(b, names, name) = names->items[names->count++] = name;
}

/* A union's discriminator counts as required, since Pydantic cannot read a value without it. */
static void add_required(const conjunction *self, name_list *names) {
    for (int i = 0; i < self->count; i++) {
        json_object *required = conjunction_keyword(self, i, "required");
        for (size_t k = 0; k < json_list_length(required); k++) {
            json_object *name = json_object_array_get_idx(required, k);
            if (!json_object_is_type(name, json_type_string))
                builder_reject(self->b, "\"required\" must be a list of strings");
            add_name(self->b, names, json_object_get_string(name));
        }
        const char *tag =
            json_string_member(conjunction_keyword(self, i, "discriminator"), "propertyName");
        if (tag) add_name(self->b, names, tag);
    }
}

name_list conjunction_required_names(const conjunction *self) {
    name_list names = {0};
    add_required(self, &names);
    return names;
}

name_list conjunction_property_names(const conjunction *self) {
    name_list names = {0};
    for (int i = 0; i < self->count; i++) {
        json_object *properties = conjunction_keyword(self, i, "properties");
        if (!properties) continue;
        json_object_object_foreach(properties, name, schema) {
            (void)schema;
            add_name(self->b, &names, name);
        }
    }
    add_required(self, &names);
    return names;
}

bool conjunction_is_open(const conjunction *self) {
    return (!conjunction_has(self, "properties") ||
            conjunction_has(self, "additionalProperties")) &&
           !conjunction_of_property(self, NULL).contradictory;
}
