#include "text/grammar/conjunction.h"

#include <math.h>
#include <string.h>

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
    if (!(json_value_type(schema) & (TYPE_SCHEMA | TYPE_NULL)))
        builder_reject(self->b, "a schema must be an object, not %.40s",
                       json_object_to_json_string(schema));
    if (json_object_is_type(schema, json_type_boolean))
        self->contradictory |= !json_object_get_boolean(schema);
    if (!json_object_is_type(schema, json_type_object)) return;

    builder_enter(self->b);
    if (check_keywords(self->b, schema)) add_once(self, (conjunct){schema, NULL});
    const char *reference = json_string_member(schema, "$ref");
    if (reference) conjunction_add(self, resolve_reference(self->b, self->root, reference));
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

/* A union's discriminator counts as required, since Pydantic cannot read a value without it. */
static void add_required(const conjunction *self, name_list *names) {
    for (int i = 0; i < self->count; i++) {
        json_object *required = conjunction_keyword(self, i, "required");
        for (size_t k = 0; k < json_list_length(required); k++) {
            json_object *name = json_object_array_get_idx(required, k);
            if (!json_object_is_type(name, json_type_string))
                builder_reject(self->b, "\"required\" must be a list of strings");
            name_list_add(self->b, names, json_object_get_string(name));
        }
        const char *tag =
            json_string_member(conjunction_keyword(self, i, "discriminator"), "propertyName");
        if (tag) name_list_add(self->b, names, tag);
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
            name_list_add(self->b, &names, name);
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
