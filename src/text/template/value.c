#include "text/template/value.h"

#include <string.h>

value string_value(jinja *j, str text) {
    str *kept = jinja_allocate(j, 1, sizeof *kept);
    *kept = text;
    return (value){.kind = VALUE_STRING, .string = kept};
}

value list_value(jinja *j, value_kind kind, list items) {
    list *kept = jinja_allocate(j, 1, sizeof *kept);
    *kept = items;
    return (value){.kind = kind, .list = kept};
}

value dict_value(jinja *j, value_kind kind, dict entries) {
    dict *kept = jinja_allocate(j, 1, sizeof *kept);
    *kept = entries;
    return (value){.kind = kind, .dict = kept};
}

value missing_value(value key) {
    return (value){.kind = VALUE_UNDEFINED, .string = key.kind == VALUE_STRING ? key.string : NULL};
}

const char *value_type_name(value v) {
    static const char *const names[] = {
        [VALUE_ABSENT] = "a missing argument",
        [VALUE_UNDEFINED] = "an undefined value",
        [VALUE_NONE] = "None",
        [VALUE_BOOL] = "a boolean",
        [VALUE_INT] = "an integer",
        [VALUE_FLOAT] = "a float",
        [VALUE_STRING] = "a string",
        [VALUE_LIST] = "a list",
        [VALUE_TUPLE] = "a tuple",
        [VALUE_GENERATOR] = "a generator",
        [VALUE_DICT] = "a dict",
        [VALUE_NAMESPACE] = "a namespace",
        [VALUE_LOOP] = "a loop",
        [VALUE_MACRO] = "a macro",
        [VALUE_BUILTIN] = "a function",
    };
    return names[v.kind];
}

void value_reject(jinja *j, value v, const char *wanted) {
    if (v.kind == VALUE_UNDEFINED && v.string)
        jinja_reject(j, "'%.*s' is undefined", STR_SHOWN(*v.string));
    jinja_reject(j, "expected %s, not %s", wanted, value_type_name(v));
}

str expect_string(jinja *j, value v) {
    if (v.kind != VALUE_STRING) value_reject(j, v, "a string");
    return str_part(*v.string, 0, v.string->length);
}

int64_t expect_integer(jinja *j, value v) {
    if (!is_integer(v)) value_reject(j, v, "an integer");
    return v.integer;
}

double expect_number(jinja *j, value v) {
    if (!is_number(v)) value_reject(j, v, "a number");
    return v.kind == VALUE_FLOAT ? v.real : (double)v.integer;
}

int64_t integer_or(jinja *j, value v, int64_t otherwise) {
    return is_given(v) ? expect_integer(j, v) : otherwise;
}

bool value_is_true(value v) {
    if (is_integer(v)) return v.integer != 0;
    if (v.kind == VALUE_FLOAT) return v.real != 0;
    if (v.kind == VALUE_STRING) return v.string->length != 0;
    if (is_list_or_tuple(v)) return v.list->count != 0;
    if (v.kind == VALUE_DICT) return v.dict->keys.count != 0;
    return is_given(v) && v.kind != VALUE_UNDEFINED;
}

static int compare_strings(jinja *j, const str *a, const str *b) {
    size_t shared = a->length < b->length ? a->length : b->length;
    jinja_spend_bytes(j, shared);
    int order = memcmp(a->bytes, b->bytes, shared);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

static size_t count_equal_items(jinja *j, const list *a, const list *b) {
    jinja_enter(j);
    size_t i = 0;
    while (i < a->count && i < b->count && value_equals(j, a->items[i], b->items[i])) i++;
    jinja_leave(j);
    return i;
}

static bool dicts_equal(jinja *j, const dict *a, const dict *b) {
    jinja_enter(j);
    bool equal = a->keys.count == b->keys.count;
    for (size_t i = 0; equal && i < a->keys.count; i++) {
        const value *other = dict_find(j, b, a->keys.items[i]);
        equal = other && value_equals(j, a->values.items[i], *other);
    }
    jinja_leave(j);
    return equal;
}

bool value_equals(jinja *j, value a, value b) {
    jinja_spend(j, 1);
    if (is_integer(a) && is_integer(b)) return a.integer == b.integer;
    if (is_number(a) && is_number(b)) return expect_number(j, a) == expect_number(j, b);
    if (a.kind != b.kind) return false;
    if (a.kind == VALUE_STRING)
        return a.string->length == b.string->length && compare_strings(j, a.string, b.string) == 0;
    if (is_list_or_tuple(a))
        return a.list->count == b.list->count &&
               count_equal_items(j, a.list, b.list) == a.list->count;
    if (a.kind == VALUE_DICT) return dicts_equal(j, a.dict, b.dict);
    /* Anything else is equal only to itself, whichever pointer it holds. */
    return a.kind == VALUE_NONE || a.kind == VALUE_UNDEFINED || a.dict == b.dict;
}

bool value_is_less(jinja *j, value a, value b) {
    jinja_spend(j, 1);
    if (is_integer(a) && is_integer(b)) return a.integer < b.integer;
    if (is_number(a)) return expect_number(j, a) < expect_number(j, b);
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING)
        return compare_strings(j, a.string, b.string) < 0;
    if (!is_list_or_tuple(a) || a.kind != b.kind)
        jinja_reject(j, "cannot order %s and %s", value_type_name(a), value_type_name(b));
    size_t i = count_equal_items(j, a.list, b.list);
    if (i == a.list->count || i == b.list->count) return a.list->count < b.list->count;
    jinja_enter(j);
    bool less = value_is_less(j, a.list->items[i], b.list->items[i]);
    jinja_leave(j);
    return less;
}

bool value_contains(jinja *j, value container, value item) {
    if (container.kind == VALUE_STRING)
        return str_find(j, *container.string, 0, expect_string(j, item)) != STR_NOT_FOUND;
    list items = value_items(j, container);
    return list_index(j, items, item) < items.count;
}

size_t value_length(jinja *j, value v) {
    if (v.kind == VALUE_STRING) return str_count_code_points(j, *v.string);
    if (v.kind == VALUE_GENERATOR) value_reject(j, v, "something with a length");
    return value_items(j, v).count;
}

static list characters_of(jinja *j, str text) {
    list characters = {0};
    for (size_t start = 0, end = 0; start < text.length; start = end) {
        str_next(text, &end);
        list_push(j, &characters, string_value(j, str_part(text, start, end)));
    }
    return characters;
}

list value_items(jinja *j, value v) {
    if (v.kind == VALUE_UNDEFINED) return (list){0};
    if (v.kind == VALUE_STRING) return characters_of(j, *v.string);
    if (v.kind != VALUE_DICT && v.kind != VALUE_GENERATOR && !is_list_or_tuple(v))
        value_reject(j, v, "a list, a dict or a string");
    list items = v.kind == VALUE_DICT ? v.dict->keys : *v.list;
    if (v.kind == VALUE_GENERATOR) *v.list = (list){0};
    items.spare = 0;
    return items;
}

void list_push(jinja *j, list *self, value item) {
    jinja_spend(j, 1);
    if (!self->spare) {
        size_t spare = self->count + 2;
        value *items = jinja_allocate(j, self->count + spare, sizeof *items);
        if (self->count) memcpy(items, self->items, self->count * sizeof *items);
        *self = (list){items, self->count, spare};
    }
    self->items[self->count++] = item;
    self->spare--;
}

void list_extend(jinja *j, list *self, list tail) {
    for (size_t i = 0; i < tail.count; i++) list_push(j, self, tail.items[i]);
}

list list_reversed(jinja *j, list items) {
    list reversed = {0};
    for (size_t i = items.count; i-- > 0;) list_push(j, &reversed, items.items[i]);
    return reversed;
}

size_t list_index(jinja *j, list items, value item) {
    size_t i = 0;
    while (i < items.count && !value_equals(j, items.items[i], item)) i++;
    return i;
}

/* A merge sort of indices, since qsort is not stable and a comparison may not return. */
static void sort_indices(jinja *j, const value *keys, bool reverse, size_t *order, size_t *scratch,
                         size_t count) {
    if (count < 2) return;
    size_t half = count / 2;
    sort_indices(j, keys, reverse, order, scratch, half);
    sort_indices(j, keys, reverse, order + half, scratch, count - half);
    memcpy(scratch, order, half * sizeof *order);
    for (size_t left = 0, right = half, out = 0; left < half; out++) {
        bool take_right = false;
        if (right < count) {
            value a = keys[scratch[left]], b = keys[order[right]];
            take_right = reverse ? value_is_less(j, a, b) : value_is_less(j, b, a);
        }
        order[out] = take_right ? order[right++] : scratch[left++];
    }
}

list list_sorted(jinja *j, list items, list keys, bool reverse) {
    size_t *order = jinja_allocate(j, 2 * items.count, sizeof *order);
    for (size_t i = 0; i < items.count; i++) order[i] = i;
    sort_indices(j, keys.items, reverse, order, order + items.count, items.count);
    list sorted = {0};
    for (size_t i = 0; i < items.count; i++) list_push(j, &sorted, items.items[order[i]]);
    return sorted;
}

const value *dict_find(jinja *j, const dict *self, value key) {
    size_t index = list_index(j, self->keys, key);
    return index < self->keys.count ? &self->values.items[index] : NULL;
}

const value *dict_find_name(jinja *j, const dict *self, const char *name) {
    str key = str_literal(name);
    return dict_find(j, self, (value){.kind = VALUE_STRING, .string = &key});
}

void dict_set(jinja *j, dict *self, value key, value item) {
    size_t index = list_index(j, self->keys, key);
    if (index < self->values.count)
        self->values.items[index] = item;
    else
        dict_add(j, self, key, item);
}

void dict_set_name(jinja *j, dict *self, const char *name, value item) {
    dict_set(j, self, string_value(j, str_literal(name)), item);
}

void dict_update(jinja *j, dict *self, const dict *other) {
    for (size_t i = 0; i < other->keys.count; i++)
        dict_set(j, self, other->keys.items[i], other->values.items[i]);
}

void dict_add(jinja *j, dict *self, value key, value item) {
    list_push(j, &self->keys, key);
    list_push(j, &self->values, item);
}

list dict_pairs(jinja *j, const dict *self) {
    list pairs = {0};
    for (size_t i = 0; i < self->keys.count; i++) {
        list pair = {0};
        list_push(j, &pair, self->keys.items[i]);
        list_push(j, &pair, self->values.items[i]);
        list_push(j, &pairs, list_value(j, VALUE_TUPLE, pair));
    }
    return pairs;
}
