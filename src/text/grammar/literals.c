#include "text/grammar/literals.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool are_equal(builder *b, json_object *first, json_object *second);

static bool have_equal_members(builder *b, json_object *first, json_object *second) {
    if (json_object_object_length(first) != json_object_object_length(second)) return false;
    json_object_object_foreach(first, key, value) {
        json_object *other;
        builder_spend_bytes(b, strlen(key));
        if (!json_object_object_get_ex(second, key, &other) || !are_equal(b, value, other))
            return false;
    }
    return true;
}

/* As JSON Schema compares them, so that 1 equals 1.0. */
static bool are_equal(builder *b, json_object *first, json_object *second) {
    json_types type = json_value_type(first);
    if (type != json_value_type(second)) return false;
    if (type & TYPE_NUMBER) return json_number(first) == json_number(second);
    if (type == TYPE_STRING &&
        json_object_get_string_len(first) == json_object_get_string_len(second))
        builder_spend(b, json_object_get_string_len(first) / 64);
    if (!(type & (TYPE_ARRAY | TYPE_OBJECT))) return json_object_equal(first, second);
    builder_spend(b, 4);
    if (type == TYPE_OBJECT) return have_equal_members(b, first, second);
    size_t count = json_list_length(first);
    bool equal = count == json_list_length(second);
    for (size_t i = 0; equal && i < count; i++) {
        builder_spend(b, 1);
        equal =
            are_equal(b, json_object_array_get_idx(first, i), json_object_array_get_idx(second, i));
    }
    return equal;
}

bool literals_hold(builder *b, const literal_list *self, json_object *value) {
    builder_spend(b, self->count / 4);
    for (int i = 0; i < self->count; i++)
        if (are_equal(b, self->items[i], value)) return true;
    return false;
}

static void add_literal(builder *b, literal_list *self, json_object *value) {
    self->items = builder_grow(b, self->items, self->count, &self->capacity, sizeof value);
    self->items[self->count++] = value;
}

/* Narrows `self` to what one more keyword lists. */
static void narrow(builder *b, literal_list *self, json_object *list, json_object *only) {
    literal_list both = {.listed = true};
    for (size_t i = 0; i < (list ? json_list_length(list) : 1); i++) {
        json_object *value = list ? json_object_array_get_idx(list, i) : only;
        if (!self->listed || literals_hold(b, self, value)) add_literal(b, &both, value);
    }
    *self = both;
}

static void decline_beside_literals(const conjunction *schemas, json_types type) {
    static const struct {
        const char *name;
        json_types type;
    } unchecked[] = {
        {"multipleOf", TYPE_NUMBER},    {"pattern", TYPE_STRING},
        {"items", TYPE_ARRAY},          {"prefixItems", TYPE_ARRAY},
        {"minItems", TYPE_ARRAY},       {"maxItems", TYPE_ARRAY},
        {"uniqueItems", TYPE_ARRAY},    {"properties", TYPE_OBJECT},
        {"required", TYPE_OBJECT},      {"additionalProperties", TYPE_OBJECT},
        {"propertyNames", TYPE_OBJECT}, {"minProperties", TYPE_OBJECT},
        {"maxProperties", TYPE_OBJECT},
    };
    for (size_t i = 0; i < COUNT_OF(unchecked); i++)
        if (unchecked[i].type & type && conjunction_has(schemas, unchecked[i].name))
            builder_decline(schemas->b, "\"%s\" is not supported beside enum or const",
                            unchecked[i].name);
}

static bool is_within_bounds(const conjunction *schemas, json_object *value) {
    if (json_value_type(value) & TYPE_NUMBER)
        return number_range_holds(conjunction_range(schemas), json_number(value));
    if (json_value_type(value) != TYPE_STRING) return true;
    const char *text = json_object_get_string(value);
    int characters = 0;
    builder_spend_bytes(schemas->b, json_object_get_string_len(value));
    for (int i = json_object_get_string_len(value); i-- > 0;)
        characters += (text[i] & 0xC0) != 0x80;
    return characters >= conjunction_least(schemas, "minLength") &&
           characters <= conjunction_most(schemas, "maxLength");
}

literal_list literals_of(const conjunction *schemas) {
    builder *b = schemas->b;
    literal_list listed = {0};
    for (int i = 0; i < schemas->count; i++) {
        json_object *list = conjunction_keyword(schemas, i, "enum"), *only;
        if (list) narrow(b, &listed, list, NULL);
        if (!schemas->items[i].choice &&
            json_object_object_get_ex(schemas->items[i].schema, "const", &only))
            narrow(b, &listed, NULL, only);
    }
    literal_list kept = {.listed = listed.listed};
    json_types allowed = conjunction_allowed_types(schemas), kept_types = 0;
    for (int i = 0; i < listed.count; i++) {
        json_types type = json_value_type(listed.items[i]);
        if (!(type & allowed) || !is_within_bounds(schemas, listed.items[i])) continue;
        add_literal(b, &kept, listed.items[i]);
        kept_types |= type;
    }
    decline_beside_literals(schemas, kept_types);
    return kept;
}

const rule *literal_word(builder *b, json_types type, bool truth, spelling how) {
    static const char *const words[][2] = {{"false", "False"}, {"true", "True"}, {"null", "None"}};
    const char *const *word = words[type == TYPE_NULL ? 2 : truth];
    return CHOICE(b, rule_text(b, word[0]), how == SPELLED_BARE ? rule_text(b, word[1]) : NULL);
}

static const rule *number_rule(builder *b, json_object *number) {
    number_bound exact = {json_number(number), false};
    bool is_integer = json_object_is_type(number, json_type_int);
    if (!isfinite(exact.value) || json_is_clamped(number))
        builder_decline(b, "a number in \"enum\" or \"const\" needs more than 64 bits");
    if (!is_integer) return numerals_in(b, (number_range){exact, exact}, false);
    char text[24];
    snprintf(text, sizeof text, "%.0Lf", exact.value);
    return rule_text(b, text);
}

static const rule *container_rule(builder *b, json_object *container) {
    bool is_object = json_object_is_type(container, json_type_object);
    rule_list parts = {0};
    for (size_t i = 0; i < json_list_length(container); i++) {
        rule_list_add(b, &parts, spell_comma(b));
        rule_list_add(b, &parts,
                      literal_rule(b, json_object_array_get_idx(container, i), SPELLED_IN_JSON));
    }
    if (is_object) {
        json_object_object_foreach(container, key, value) {
            rule_list_add(b, &parts, spell_comma(b));
            rule_list_add(b, &parts,
                          SEQUENCE(b, spell_known_string(b, key, strlen(key), SPELLED_IN_JSON),
                                   spell_colon(b), literal_rule(b, value, SPELLED_IN_JSON)));
        }
    }
    const rule *contents = parts.count ? rule_sequence(b, parts.items + 1, parts.count - 1) : NULL;
    return spell_brackets(b, is_object ? "{}" : "[]", contents, parts.count == 0);
}

const rule *literal_rule(builder *b, json_object *value, spelling how) {
    json_types type = json_value_type(value);
    if (type & (TYPE_NULL | TYPE_BOOLEAN))
        return literal_word(b, type, json_object_get_boolean(value), how);
    if (type & (TYPE_ARRAY | TYPE_OBJECT)) return container_rule(b, value);
    if (type != TYPE_STRING) return number_rule(b, value);
    return spell_known_string(b, json_object_get_string(value), json_object_get_string_len(value),
                              how);
}
