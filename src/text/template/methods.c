/* Python's methods. transformers' sandbox forbids those that change their object. */
#include "text/template/builtins.h"
#include "text/template/interpreter.h"
#include "text/template/print.h"
#include "text/template/split.h"

enum { FROM_LEFT, FROM_RIGHT };

/* NULL for None or no argument. */
static const str *optional_string(jinja *j, value v) {
    if (!is_given(v)) return NULL;
    expect_string(j, v);
    return v.string;
}

static value string_strip(jinja *j, const builtin_call *c) {
    return string_value(j, str_strip(j, *c->self.string, optional_string(j, c->at[0]), c->variant));
}

static value string_case(jinja *j, const builtin_call *c) {
    return string_value(j, str_change_case(j, *c->self.string, c->variant));
}

static value string_split(jinja *j, const builtin_call *c) {
    str text = expect_string(j, c->self);
    const str *separator = optional_string(j, c->at[0]);
    int64_t limit = integer_or(j, c->at[1], -1);
    return list_value(j, VALUE_LIST,
                      c->variant == FROM_LEFT ? split_from_left(j, text, separator, limit)
                                              : split_from_right(j, text, separator, limit));
}

static value string_splitlines(jinja *j, const builtin_call *c) {
    return list_value(j, VALUE_LIST, split_lines(j, *c->self.string, value_is_true(c->at[0])));
}

static bool has_affix(jinja *j, str text, str affix, int side) {
    jinja_spend_bytes(j, affix.length);
    return affix.length <= text.length &&
           str_has_at(text, side == FROM_LEFT ? 0 : text.length - affix.length, affix);
}

static value string_has_affix(jinja *j, const builtin_call *c) {
    value affix = c->at[0];
    list choices = affix.kind == VALUE_TUPLE ? *affix.list : (list){.items = &affix, .count = 1};
    for (size_t i = 0; i < choices.count; i++)
        if (has_affix(j, *c->self.string, expect_string(j, choices.items[i]), c->variant))
            return bool_value(true);
    return bool_value(false);
}

static value string_remove_affix(jinja *j, const builtin_call *c) {
    str text = *c->self.string, affix = expect_string(j, c->at[0]);
    if (!has_affix(j, text, affix, c->variant)) return c->self;
    size_t start = c->variant == FROM_LEFT ? affix.length : 0;
    return string_value(j, str_part(text, start, start + text.length - affix.length));
}

static value string_replace(jinja *j, const builtin_call *c) {
    str old = expect_string(j, c->at[0]), replacement = expect_string(j, c->at[1]);
    return string_value(
        j, str_replace(j, *c->self.string, old, replacement, integer_or(j, c->at[2], -1)));
}

static value string_find(jinja *j, const builtin_call *c) {
    str text = *c->self.string, part = expect_string(j, c->at[0]);
    int64_t length = (int64_t)str_count_code_points(j, text), start = integer_or(j, c->at[1], 0);
    if (start > length) return int_value(-1);
    if (start < 0) start = start < -length ? 0 : start + length;
    text = str_part(text, str_skip(j, text, 0, (size_t)start), text.length);
    size_t found =
        c->variant == FROM_LEFT ? str_find(j, text, 0, part) : str_find_last(j, text, part);
    if (found == STR_NOT_FOUND) return int_value(-1);
    return int_value(start + (int64_t)str_count_code_points(j, str_part(text, 0, found)));
}

static value string_position(jinja *j, const builtin_call *c) {
    value found = string_find(j, c);
    if (found.integer < 0) jinja_reject(j, "substring not found");
    return found;
}

static value string_count(jinja *j, const builtin_call *c) {
    str text = expect_string(j, c->self), part = expect_string(j, c->at[0]);
    if (!part.length) return int_value((int64_t)str_count_code_points(j, text) + 1);
    return int_value((int64_t)split_from_left(j, text, &part, -1).count - 1);
}

static value string_join(jinja *j, const builtin_call *c) {
    list items = value_items(j, c->at[0]);
    for (size_t i = 0; i < items.count; i++) expect_string(j, items.items[i]);
    return string_value(j, print_joined(j, items, *c->self.string));
}

static value string_format(jinja *j, const builtin_call *c) {
    return string_value(
        j, print_brace_format(j, *c->self.string, c->given->positional, &c->given->named));
}

const builtin jinja_string_methods[] = {
    {"capitalize", string_case, CASE_CAPITALIZE, 0, {0}},
    {"count", string_count, 0, 1, {"sub"}},
    {"endswith", string_has_affix, FROM_RIGHT, 1, {"suffix"}},
    {"find", string_find, FROM_LEFT, 1, {"sub", "start"}},
    {"format", string_format, 0, 0, {"*"}},
    {"index", string_position, FROM_LEFT, 1, {"sub", "start"}},
    {"join", string_join, 0, 1, {"iterable"}},
    {"lower", string_case, CASE_LOWER, 0, {0}},
    {"lstrip", string_strip, STRIP_LEFT, 0, {"chars"}},
    {"removeprefix", string_remove_affix, FROM_LEFT, 1, {"prefix"}},
    {"removesuffix", string_remove_affix, FROM_RIGHT, 1, {"suffix"}},
    {"replace", string_replace, 0, 2, {"old", "new", "count"}},
    {"rfind", string_find, FROM_RIGHT, 1, {"sub", "start"}},
    {"rindex", string_position, FROM_RIGHT, 1, {"sub", "start"}},
    {"rsplit", string_split, FROM_RIGHT, 0, {"sep", "maxsplit"}},
    {"rstrip", string_strip, STRIP_RIGHT, 0, {"chars"}},
    {"split", string_split, FROM_LEFT, 0, {"sep", "maxsplit"}},
    {"splitlines", string_splitlines, 0, 0, {"keepends"}},
    {"startswith", string_has_affix, FROM_LEFT, 1, {"prefix"}},
    {"strip", string_strip, STRIP_BOTH, 0, {"chars"}},
    {"title", string_case, CASE_TITLE_METHOD, 0, {0}},
    {"upper", string_case, CASE_UPPER, 0, {0}},
    {0},
};

static value list_count(jinja *j, const builtin_call *c) {
    int64_t count = 0;
    for (size_t i = 0; i < c->self.list->count; i++)
        count += value_equals(j, c->self.list->items[i], c->at[0]);
    return int_value(count);
}

static value list_position(jinja *j, const builtin_call *c) {
    size_t index = list_index(j, *c->self.list, c->at[0]);
    if (index == c->self.list->count) jinja_reject(j, "'index' did not find the item");
    return int_value((int64_t)index);
}

const builtin jinja_list_methods[] = {
    {"count", list_count, 0, 1, {"value"}},
    {"index", list_position, 0, 1, {"value"}},
    {0},
};

static value dict_get(jinja *j, const builtin_call *c) {
    const value *found = dict_find(j, c->self.dict, c->at[0]);
    return found ? *found : is_given(c->at[1]) ? c->at[1] : NONE;
}

static value dict_items(jinja *j, const builtin_call *c) {
    return list_value(j, VALUE_LIST, dict_pairs(j, c->self.dict));
}

static value dict_keys(jinja *j, const builtin_call *c) {
    return list_value(j, VALUE_LIST, value_items(j, c->self));
}

static value dict_values(jinja *j, const builtin_call *c) {
    const list *values = &c->self.dict->values;
    return list_value(j, VALUE_LIST, (list){.items = values->items, .count = values->count});
}

const builtin jinja_dict_methods[] = {
    {"get", dict_get, 0, 1, {"key", "default"}},
    {"items", dict_items, 0, 0, {0}},
    {"keys", dict_keys, 0, 0, {0}},
    {"values", dict_values, 0, 0, {0}},
    {0},
};

static value loop_cycle(jinja *j, const builtin_call *c) {
    size_t index = (size_t)loop_attribute(j, c->self.loop, str_literal("index0")).integer;
    return c->given->positional.items[index % c->given->positional.count];
}

const builtin jinja_loop_methods[] = {
    {"cycle", loop_cycle, 0, 1, {"*"}},
    {0},
};
