/* The filters that take or make one string or number. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text/template/builtins.h"
#include "text/template/operators.h"
#include "text/template/print.h"
#include "text/template/split.h"

static value filter_default(jinja *j, const builtin_call *c) {
    if (c->self.kind != VALUE_UNDEFINED && (!value_is_true(c->at[1]) || value_is_true(c->self)))
        return c->self;
    return c->at[0].kind == VALUE_ABSENT ? string_value(j, STR_EMPTY) : c->at[0];
}

static value filter_string(jinja *j, const builtin_call *c) {
    return c->self.kind == VALUE_STRING ? c->self : string_value(j, print_value(j, c->self));
}

static value filter_safe(jinja *j, const builtin_call *c) {
    value text = filter_string(j, c);
    text.markup = true;
    return text;
}

static value filter_escape(jinja *j, const builtin_call *c) {
    return print_markup(j, c->self);
}

static value filter_case(jinja *j, const builtin_call *c) {
    return string_value(j, str_change_case(j, print_value(j, c->self), c->variant));
}

static value filter_trim(jinja *j, const builtin_call *c) {
    bool has_characters = is_given(c->at[0]);
    str characters = has_characters ? expect_string(j, c->at[0]) : STR_EMPTY;
    return string_value(
        j, str_strip(j, print_value(j, c->self), has_characters ? &characters : NULL, STRIP_BOTH));
}

static value filter_replace(jinja *j, const builtin_call *c) {
    return string_value(j, str_replace(j, print_value(j, c->self), print_value(j, c->at[0]),
                                       print_value(j, c->at[1]), integer_or(j, c->at[2], -1)));
}

static value filter_format(jinja *j, const builtin_call *c) {
    return string_value(j, print_percent_format(j, print_value(j, c->self), c->given->positional));
}

/* A width is a string, or a number of spaces. */
static str indentation(jinja *j, value width) {
    if (width.kind == VALUE_STRING) return *width.string;
    value space = string_value(j, str_literal(" "));
    return *apply_operator(j, str_literal("*"), space, width).string;
}

static value filter_indent(jinja *j, const builtin_call *c) {
    str prefix = indentation(j, is_given(c->at[0]) ? c->at[0] : int_value(4));
    str text = expect_string(j, c->self), out = STR_EMPTY;
    str_append_literal(j, &text, "\n");
    list lines = split_lines(j, text, false);
    for (size_t i = 0; i < lines.count; i++) {
        str line = *lines.items[i].string;
        if (i) str_append_literal(j, &out, "\n");
        if (i ? line.length || value_is_true(c->at[2]) : value_is_true(c->at[1]))
            str_append(j, &out, prefix);
        str_append(j, &out, line);
    }
    return string_value(j, out);
}

static value filter_tojson(jinja *j, const builtin_call *c) {
    bool indented = is_given(c->at[1]);
    str indent = indented ? indentation(j, c->at[1]) : STR_EMPTY;
    json_style style = {.ensure_ascii = value_is_true(c->at[0]),
                        .sort_keys = value_is_true(c->at[3]),
                        .indent = indented ? &indent : NULL,
                        .item_separator = str_literal(indented ? "," : ", "),
                        .key_separator = str_literal(": ")};
    if (is_given(c->at[2])) {
        list separators = value_items(j, c->at[2]);
        if (separators.count != 2) jinja_reject(j, "'tojson' needs two separators");
        style.item_separator = expect_string(j, separators.items[0]);
        style.key_separator = expect_string(j, separators.items[1]);
    }
    return string_value(j, print_json(j, c->self, &style));
}

/* The number that a value is or spells in decimal, or None. */
static value to_number(jinja *j, value v) {
    if (v.kind == VALUE_UNDEFINED) value_reject(j, v, "a number");
    if (v.kind != VALUE_STRING) return is_number(v) ? v : NONE;
    str text = str_strip(j, *v.string, NULL, STRIP_BOTH);
    const char *digits = str_terminated(j, text);
    if (!text.length || strpbrk(digits, "xX(")) return NONE;
    char *end;
    errno = 0;
    int64_t integer = strtoll(digits, &end, 10);
    if (end == digits + text.length && !errno) return int_value(integer);
    double real = strtod(digits, &end);
    return end == digits + text.length ? float_value(real) : NONE;
}

static value filter_int(jinja *j, const builtin_call *c) {
    value number = to_number(j, c->self);
    if (is_integer(number)) return int_value(number.integer);
    if (number.kind == VALUE_NONE || !isfinite(number.real))
        return c->at[0].kind == VALUE_ABSENT ? int_value(0) : c->at[0];
    if (fabs(number.real) >= 0x1p63)
        jinja_fail(j, FELSIC_TOO_LARGE, "an integer needs more than 64 bits");
    return int_value((int64_t)number.real);
}

static value filter_float(jinja *j, const builtin_call *c) {
    value number = to_number(j, c->self);
    if (is_number(number)) return float_value(expect_number(j, number));
    return c->at[0].kind == VALUE_ABSENT ? float_value(0) : c->at[0];
}

static value filter_abs(jinja *j, const builtin_call *c) {
    value negated = negate_number(j, c->self);
    return signbit(expect_number(j, c->self)) ? negated : negate_number(j, negated);
}

/* printf rounds the exact value, half to even, as Python does. */
static value filter_round(jinja *j, const builtin_call *c) {
    enum { MAX_DECIMALS = 20, MAX_WHOLE_DIGITS = 310 };
    int64_t decimals = integer_or(j, c->at[0], 0);
    if (decimals < 0 || decimals > MAX_DECIMALS)
        jinja_fail(j, FELSIC_UNSUPPORTED, "'round' takes 0 to %d decimals", MAX_DECIMALS);
    if (is_integer(c->self)) return int_value(c->self.integer);
    char text[MAX_WHOLE_DIGITS + MAX_DECIMALS + 2];
    jinja_spend(j, sizeof text);
    snprintf(text, sizeof text, "%.*f", (int)decimals, expect_number(j, c->self));
    return float_value(strtod(text, NULL));
}

const builtin jinja_text_filters[] = {
    {"abs", filter_abs, 0, 0, {0}},
    {"capitalize", filter_case, CASE_CAPITALIZE, 0, {0}},
    {"d", filter_default, 0, 0, {"default_value", "boolean"}},
    {"default", filter_default, 0, 0, {"default_value", "boolean"}},
    {"e", filter_escape, 0, 0, {0}},
    {"escape", filter_escape, 0, 0, {0}},
    {"float", filter_float, 0, 0, {"default"}},
    {"format", filter_format, 0, 0, {"*"}},
    {"indent", filter_indent, 0, 0, {"width", "first", "blank"}},
    {"int", filter_int, 0, 0, {"default"}},
    {"lower", filter_case, CASE_LOWER, 0, {0}},
    {"replace", filter_replace, 0, 2, {"old", "new", "count"}},
    {"round", filter_round, 0, 0, {"precision"}},
    {"safe", filter_safe, 0, 0, {0}},
    {"string", filter_string, 0, 0, {0}},
    {"title", filter_case, CASE_TITLE_FILTER, 0, {0}},
    {"tojson", filter_tojson, 0, 0, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"trim", filter_trim, 0, 0, {"chars"}},
    {"upper", filter_case, CASE_UPPER, 0, {0}},
    {0},
};
