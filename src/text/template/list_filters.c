/* The filters that go through a list, a dict or a string's characters. */
#include <stdlib.h>
#include <string.h>

#include "text/template/builtins.h"
#include "text/template/operators.h"
#include "text/template/print.h"
#include "text/template/split.h"

enum { SELECT = 0, REJECT = 1, BY_ATTRIBUTE = 2 };
enum { LOWEST, HIGHEST };

/* Follows a path such as "function.name" or "rows.0". Without one, gives the item itself. */
static value follow_path(jinja *j, value item, value path, value otherwise) {
    if (!is_given(path)) return item;
    str dot = str_literal(".");
    list keys = path.kind == VALUE_STRING ? split_from_left(j, expect_string(j, path), &dot, -1)
                                          : (list){.items = &path, .count = 1};
    for (size_t i = 0; i < keys.count; i++) {
        value key = keys.items[i];
        const char *name = key.kind == VALUE_STRING ? str_terminated(j, *key.string) : "";
        if (*name && !name[strspn(name, "0123456789")]) key = int_value(strtoll(name, NULL, 10));
        item = get_item(j, item, key);
        if (item.kind == VALUE_UNDEFINED && is_given(otherwise)) item = otherwise;
    }
    return item;
}

static list follow_paths(jinja *j, list items, value path, value otherwise) {
    list found = {0};
    for (size_t i = 0; i < items.count; i++)
        list_push(j, &found, follow_path(j, items.items[i], path, otherwise));
    return found;
}

static list comparison_keys(jinja *j, list items, value case_sensitive, value path) {
    list keys = follow_paths(j, items, path, NONE);
    for (size_t i = 0; i < keys.count && !value_is_true(case_sensitive); i++)
        if (keys.items[i].kind == VALUE_STRING)
            keys.items[i] = string_value(j, str_change_case(j, *keys.items[i].string, CASE_LOWER));
    return keys;
}

/* `map` and `select` take anything false, such as None, as empty. */
static list items_if_true(jinja *j, value v) {
    return value_is_true(v) ? value_items(j, v) : (list){0};
}

static arguments arguments_after(const arguments *given, size_t skipped) {
    list rest = {.items = given->positional.items + skipped,
                 .count = given->positional.count - skipped};
    return (arguments){rest, given->named};
}

static value filter_length(jinja *j, const builtin_call *c) {
    return int_value((int64_t)value_length(j, c->self));
}

static value filter_list(jinja *j, const builtin_call *c) {
    return list_value(j, VALUE_LIST, value_items(j, c->self));
}

static value filter_end(jinja *j, const builtin_call *c) {
    value sequence = c->self.kind == VALUE_STRING ? c->self : filter_list(j, c);
    return get_item(j, sequence, int_value(c->variant));
}

static value filter_items(jinja *j, const builtin_call *c) {
    if (c->self.kind == VALUE_UNDEFINED) return list_value(j, VALUE_GENERATOR, (list){0});
    if (c->self.kind != VALUE_DICT) value_reject(j, c->self, "a dict");
    return list_value(j, VALUE_GENERATOR, dict_pairs(j, c->self.dict));
}

static value filter_join(jinja *j, const builtin_call *c) {
    list items = follow_paths(j, value_items(j, c->self), c->at[1], NONE);
    str separator = c->at[0].kind == VALUE_ABSENT ? STR_EMPTY : print_value(j, c->at[0]);
    return string_value(j, print_joined(j, items, separator));
}

static value filter_reverse(jinja *j, const builtin_call *c) {
    if (c->self.kind == VALUE_STRING) return get_slice(j, c->self, NONE, NONE, int_value(-1));
    return list_value(j, c->self.kind == VALUE_GENERATOR ? VALUE_LIST : VALUE_GENERATOR,
                      list_reversed(j, value_items(j, c->self)));
}

static value filter_map(jinja *j, const builtin_call *c) {
    list items = items_if_true(j, c->self), mapped = {0};
    if (!c->given->positional.count) {
        const value *path = dict_find_name(j, &c->given->named, "attribute");
        const value *otherwise = dict_find_name(j, &c->given->named, "default");
        if (!path) jinja_reject(j, "'map' needs a filter or an attribute");
        return list_value(j, VALUE_GENERATOR,
                          follow_paths(j, items, *path, otherwise ? *otherwise : NONE));
    }
    const builtin *filter = find_filter(j, expect_string(j, c->given->positional.items[0]));
    arguments rest = arguments_after(c->given, 1);
    for (size_t i = 0; i < items.count; i++)
        list_push(j, &mapped, call_builtin(j, filter, items.items[i], &rest));
    return list_value(j, VALUE_GENERATOR, mapped);
}

static value filter_select(jinja *j, const builtin_call *c) {
    const list *given = &c->given->positional;
    size_t test_at = c->variant & BY_ATTRIBUTE ? 1 : 0;
    list items = items_if_true(j, c->self), kept = {0};
    for (size_t i = 0; i < items.count; i++) {
        value verdict = follow_path(j, items.items[i], test_at ? given->items[0] : NONE, NONE);
        if (given->count > test_at) {
            const builtin *test = find_test(j, expect_string(j, given->items[test_at]));
            arguments rest = arguments_after(c->given, test_at + 1);
            verdict = call_builtin(j, test, verdict, &rest);
        }
        jinja_spend(j, 1);
        if (value_is_true(verdict) != (c->variant & REJECT)) list_push(j, &kept, items.items[i]);
    }
    return list_value(j, VALUE_GENERATOR, kept);
}

static value filter_sort(jinja *j, const builtin_call *c) {
    list items = value_items(j, c->self), keys = comparison_keys(j, items, c->at[1], c->at[2]);
    return list_value(j, VALUE_LIST, list_sorted(j, items, keys, value_is_true(c->at[0])));
}

static value filter_dictsort(jinja *j, const builtin_call *c) {
    if (c->self.kind != VALUE_DICT) value_reject(j, c->self, "a dict");
    bool by_value = is_given(c->at[1]) && str_equals(expect_string(j, c->at[1]), "value");
    list pairs = dict_pairs(j, c->self.dict);
    list keys = comparison_keys(j, pairs, c->at[0], int_value(by_value));
    return list_value(j, VALUE_LIST, list_sorted(j, pairs, keys, value_is_true(c->at[2])));
}

static value filter_unique(jinja *j, const builtin_call *c) {
    list items = value_items(j, c->self), keys = comparison_keys(j, items, c->at[0], c->at[1]);
    dict firsts = {0};
    for (size_t i = 0; i < items.count; i++)
        if (!dict_find(j, &firsts, keys.items[i]))
            dict_add(j, &firsts, keys.items[i], items.items[i]);
    return list_value(j, VALUE_GENERATOR, firsts.values);
}

static value filter_extreme(jinja *j, const builtin_call *c) {
    list items = value_items(j, c->self), keys = comparison_keys(j, items, c->at[0], c->at[1]);
    list sorted = list_sorted(j, items, keys, c->variant == HIGHEST);
    return sorted.count ? sorted.items[0] : UNDEFINED;
}

static value filter_sum(jinja *j, const builtin_call *c) {
    list items = follow_paths(j, value_items(j, c->self), c->at[0], NONE);
    value total = is_given(c->at[1]) ? c->at[1] : int_value(0);
    for (size_t i = 0; i < items.count; i++)
        total = apply_operator(j, str_literal("+"), total, items.items[i]);
    return total;
}

const builtin jinja_list_filters[] = {
    {"count", filter_length, 0, 0, {0}},
    {"dictsort", filter_dictsort, 0, 0, {"case_sensitive", "by", "reverse"}},
    {"first", filter_end, 0, 0, {0}},
    {"items", filter_items, 0, 0, {0}},
    {"join", filter_join, 0, 0, {"d", "attribute"}},
    {"last", filter_end, -1, 0, {0}},
    {"length", filter_length, 0, 0, {0}},
    {"list", filter_list, 0, 0, {0}},
    {"map", filter_map, 0, 0, {"*"}},
    {"max", filter_extreme, HIGHEST, 0, {"case_sensitive", "attribute"}},
    {"min", filter_extreme, LOWEST, 0, {"case_sensitive", "attribute"}},
    {"reject", filter_select, REJECT, 0, {"*"}},
    {"rejectattr", filter_select, REJECT | BY_ATTRIBUTE, 1, {"*"}},
    {"reverse", filter_reverse, 0, 0, {0}},
    {"select", filter_select, SELECT, 0, {"*"}},
    {"selectattr", filter_select, SELECT | BY_ATTRIBUTE, 1, {"*"}},
    {"sort", filter_sort, 0, 0, {"reverse", "case_sensitive", "attribute"}},
    {"sum", filter_sum, 0, 0, {"attribute", "start"}},
    {"unique", filter_unique, 0, 0, {"case_sensitive", "attribute"}},
    {0},
};
