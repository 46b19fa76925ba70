/* Jinja's tests, which serve the comparison operators too. */
#include "text/template/builtins.h"
#include "text/template/operators.h"

#define KIND(name) (1 << VALUE_##name)

enum {
    NUMBERS = KIND(BOOL) | KIND(INT) | KIND(FLOAT),
    /* Jinja's undefined value has a length and can be iterated and called. */
    SEQUENCES = KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(DICT),
    ITERABLES = SEQUENCES | KIND(GENERATOR) | KIND(LOOP),
    CALLABLES = KIND(UNDEFINED) | KIND(LOOP) | KIND(MACRO) | KIND(BUILTIN),
};

enum { BELOW = 1, EQUAL = 2, ABOVE = 4 };

static value test_kind(jinja *j, const builtin_call *c) {
    (void)j;
    return bool_value(c->variant & (1 << c->self.kind));
}

static value test_boolean(jinja *j, const builtin_call *c) {
    (void)j;
    return bool_value(c->self.kind == VALUE_BOOL && c->self.integer == c->variant);
}

static value test_equal(jinja *j, const builtin_call *c) {
    return bool_value(value_equals(j, c->self, c->at[0]) == c->variant);
}

static value test_same(jinja *j, const builtin_call *c) {
    value a = c->self, b = c->at[0];
    if (a.kind != b.kind) return bool_value(false);
    if (is_list_or_tuple(a)) return bool_value(a.list == b.list);
    return bool_value(a.kind == VALUE_DICT ? a.dict == b.dict : value_equals(j, a, b));
}

static value test_order(jinja *j, const builtin_call *c) {
    value a = c->self, b = c->at[0];
    bool strictly = c->variant & BELOW ? value_is_less(j, a, b) : value_is_less(j, b, a);
    return bool_value(strictly || ((c->variant & EQUAL) && value_equals(j, a, b)));
}

static value test_in(jinja *j, const builtin_call *c) {
    return bool_value(value_contains(j, c->at[0], c->self) == c->variant);
}

/* Whether the remainder is `variant`. Without an argument the divisor is 2. */
static value test_remainder(jinja *j, const builtin_call *c) {
    value divisor = c->at[0].kind == VALUE_ABSENT ? int_value(2) : c->at[0];
    value remainder = apply_operator(j, str_literal("%"), c->self, divisor);
    return bool_value(value_equals(j, remainder, int_value(c->variant)));
}

const builtin jinja_tests[] = {
    {"==", test_equal, true, 1, {"other"}},
    {"!=", test_equal, false, 1, {"other"}},
    {"<", test_order, BELOW, 1, {"other"}},
    {"<=", test_order, BELOW | EQUAL, 1, {"other"}},
    {">", test_order, ABOVE, 1, {"other"}},
    {">=", test_order, ABOVE | EQUAL, 1, {"other"}},
    {"boolean", test_kind, KIND(BOOL), 0, {0}},
    {"callable", test_kind, CALLABLES, 0, {0}},
    {"defined", test_kind, ~KIND(UNDEFINED), 0, {0}},
    {"divisibleby", test_remainder, 0, 1, {"num"}},
    {"eq", test_equal, true, 1, {"other"}},
    {"equalto", test_equal, true, 1, {"other"}},
    {"even", test_remainder, 0, 0, {0}},
    {"false", test_boolean, false, 0, {0}},
    {"float", test_kind, KIND(FLOAT), 0, {0}},
    {"ge", test_order, ABOVE | EQUAL, 1, {"other"}},
    {"greaterthan", test_order, ABOVE, 1, {"other"}},
    {"gt", test_order, ABOVE, 1, {"other"}},
    {"in", test_in, true, 1, {"seq"}},
    {"integer", test_kind, KIND(INT), 0, {0}},
    {"iterable", test_kind, ITERABLES, 0, {0}},
    {"le", test_order, BELOW | EQUAL, 1, {"other"}},
    {"lessthan", test_order, BELOW, 1, {"other"}},
    {"lt", test_order, BELOW, 1, {"other"}},
    {"mapping", test_kind, KIND(DICT), 0, {0}},
    {"ne", test_equal, false, 1, {"other"}},
    {"none", test_kind, KIND(NONE), 0, {0}},
    {"not in", test_in, false, 1, {"seq"}},
    {"number", test_kind, NUMBERS, 0, {0}},
    {"odd", test_remainder, 1, 0, {0}},
    {"sameas", test_same, 0, 1, {"other"}},
    {"sequence", test_kind, SEQUENCES, 0, {0}},
    {"string", test_kind, KIND(STRING), 0, {0}},
    {"true", test_boolean, true, 0, {0}},
    {"undefined", test_kind, KIND(UNDEFINED), 0, {0}},
    {0},
};
