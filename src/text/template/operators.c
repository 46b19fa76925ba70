#include "text/template/operators.h"

#include <math.h>

#include "text/template/builtins.h"
#include "text/template/interpreter.h"
#include "text/template/print.h"

/* The result takes over the spare room of `left`, which sees only its own length. */
static value concatenate_strings(jinja *j, str *left, str right) {
    str joined = *left;
    if (left->spare) left->spare = 0;
    str_append(j, &joined, right);
    return string_value(j, joined);
}

static value concatenate(jinja *j, value a, value b) {
    if (b.kind != a.kind) value_reject(j, b, value_type_name(a));
    if (a.kind != VALUE_STRING) {
        list joined = *a.list;
        a.list->spare = 0;
        list_extend(j, &joined, *b.list);
        return list_value(j, a.kind, joined);
    }
    if (a.markup || b.markup) {
        a = print_markup(j, a);
        b = print_markup(j, b);
    }
    value joined = concatenate_strings(j, a.string, *b.string);
    joined.markup = a.markup;
    return joined;
}

static value repeat(jinja *j, value sequence, int64_t times) {
    if (times > 0) jinja_spend(j, (size_t)times);
    if (sequence.kind == VALUE_STRING) {
        str text = STR_EMPTY;
        for (int64_t i = 0; i < times; i++) str_append(j, &text, *sequence.string);
        return string_value(j, text);
    }
    list items = {0};
    for (int64_t i = 0; i < times; i++) list_extend(j, &items, *sequence.list);
    return list_value(j, sequence.kind, items);
}

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(*result, base, result)) return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
    }
    return false;
}

/* Division rounds down, and a remainder has the divisor's sign. */
static value integer_arithmetic(jinja *j, str symbol, int64_t a, int64_t b) {
    int64_t result = 0;
    bool overflowed;
    if (str_equals(symbol, "+")) {
        overflowed = __builtin_add_overflow(a, b, &result);
    } else if (str_equals(symbol, "-")) {
        overflowed = __builtin_sub_overflow(a, b, &result);
    } else if (str_equals(symbol, "*")) {
        overflowed = __builtin_mul_overflow(a, b, &result);
    } else if (str_equals(symbol, "**")) {
        overflowed = power_overflows(a, b, &result);
    } else {
        if (b == 0) jinja_reject(j, "division by zero");
        overflowed = a == INT64_MIN && b == -1;
        if (!overflowed) {
            bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
            result = str_equals(symbol, "%") ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
        }
    }
    if (overflowed) jinja_fail(j, FELSIC_TOO_LARGE, "an integer needs more than 64 bits");
    return int_value(result);
}

static double float_arithmetic(jinja *j, str symbol, double a, double b) {
    if (str_equals(symbol, "+")) return a + b;
    if (str_equals(symbol, "-")) return a - b;
    if (str_equals(symbol, "*")) return a * b;
    if (str_equals(symbol, "**")) return pow(a, b);
    if (b == 0) jinja_reject(j, "division by zero");
    if (str_equals(symbol, "/")) return a / b;
    double remainder = fmod(a, b);
    if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
    return str_equals(symbol, "%") ? copysign(remainder, b) : round((a - remainder) / b);
}

static bool is_sliceable(value v) {
    return v.kind == VALUE_STRING || is_list_or_tuple(v);
}

value apply_operator(jinja *j, str symbol, value a, value b) {
    if (str_equals(symbol, "~")) {
        if (a.kind != VALUE_STRING) a = string_value(j, print_value(j, a));
        return concatenate_strings(j, a.string, print_value(j, b));
    }
    if (str_equals(symbol, "+") && is_sliceable(a)) return concatenate(j, a, b);
    if (str_equals(symbol, "*") && is_sliceable(a)) return repeat(j, a, expect_integer(j, b));
    if (str_equals(symbol, "*") && is_sliceable(b)) return repeat(j, b, expect_integer(j, a));
    if (str_equals(symbol, "%") && a.kind == VALUE_STRING) {
        list fields = b.kind == VALUE_TUPLE ? *b.list : (list){.items = &b, .count = 1};
        return string_value(j, print_percent_format(j, *a.string, fields));
    }
    double left = expect_number(j, a), right = expect_number(j, b);
    bool is_fraction = str_equals(symbol, "/") || (str_equals(symbol, "**") && right < 0);
    if (is_integer(a) && is_integer(b) && !is_fraction)
        return integer_arithmetic(j, symbol, a.integer, b.integer);
    return float_value(float_arithmetic(j, symbol, left, right));
}

value negate_number(jinja *j, value number) {
    if (number.kind == VALUE_FLOAT) return float_value(-number.real);
    return apply_operator(j, str_literal("-"), int_value(0), number);
}

/* These two give VALUE_ABSENT when there is none. */
static value find_attribute(jinja *j, value object, value name) {
    if (object.kind == VALUE_UNDEFINED) value_reject(j, object, "a value to look into");
    if (name.kind != VALUE_STRING) return (value){0};
    if (object.kind == VALUE_NAMESPACE) {
        const value *found = dict_find(j, object.dict, name);
        return found ? *found : (value){0};
    }
    const builtin *method = find_method(object.kind, *name.string);
    if (method) return bind_builtin(j, method, object);
    return object.kind == VALUE_LOOP ? loop_attribute(j, object.loop, *name.string) : (value){0};
}

static value find_item(jinja *j, value object, value key) {
    if (object.kind == VALUE_DICT) {
        const value *found = dict_find(j, object.dict, key);
        return found ? *found : (value){0};
    }
    if (!is_sliceable(object) || !is_integer(key)) return (value){0};
    int64_t length = (int64_t)value_length(j, object);
    int64_t index = key.integer < 0 ? key.integer + length : key.integer;
    if (index < 0 || index >= length) return (value){0};
    if (object.kind != VALUE_STRING) return object.list->items[index];
    return get_slice(j, object, int_value(index), int_value(index + 1), NONE);
}

value get_attribute(jinja *j, value object, value name) {
    value found = find_attribute(j, object, name);
    if (found.kind == VALUE_ABSENT) found = find_item(j, object, name);
    return found.kind == VALUE_ABSENT ? missing_value(name) : found;
}

value get_item(jinja *j, value object, value key) {
    value found = find_item(j, object, key);
    if (found.kind == VALUE_ABSENT) found = find_attribute(j, object, key);
    return found.kind == VALUE_ABSENT ? missing_value(key) : found;
}

static int64_t clamp(int64_t number, int64_t lowest, int64_t highest) {
    return number < lowest ? lowest : number > highest ? highest : number;
}

static int64_t slice_bound(jinja *j, value bound, int64_t otherwise, int64_t length, bool forward) {
    if (!is_given(bound)) return otherwise;
    int64_t index = expect_integer(j, bound);
    return clamp(index < 0 ? index + length : index, forward ? 0 : -1, length - !forward);
}

/* Items or code points from `first` up to `end`, without a copy. */
static value contiguous_slice(jinja *j, value object, size_t first, size_t end) {
    size_t count = end > first ? end - first : 0;
    if (object.kind != VALUE_STRING)
        return list_value(
            j, object.kind,
            (list){.items = count ? object.list->items + first : NULL, .count = count});
    size_t start = str_skip(j, *object.string, 0, first);
    return string_value(j,
                        str_part(*object.string, start, str_skip(j, *object.string, start, count)));
}

value get_slice(jinja *j, value object, value start, value stop, value step) {
    if (!is_sliceable(object)) value_reject(j, object, "a list or a string to slice");
    int64_t length = (int64_t)value_length(j, object);
    int64_t stride = clamp(integer_or(j, step, 1), -length - 1, length + 1);
    if (stride == 0) jinja_reject(j, "a slice's step is zero");
    bool forward = stride > 0;
    int64_t first = slice_bound(j, start, forward ? 0 : length - 1, length, forward);
    int64_t end = slice_bound(j, stop, forward ? length : -1, length, forward);
    if (stride == 1) return contiguous_slice(j, object, (size_t)first, (size_t)end);

    list all = value_items(j, object), chosen = {0};
    for (int64_t i = first; forward ? i < end : i > end; i += stride)
        list_push(j, &chosen, all.items[i]);
    if (object.kind != VALUE_STRING) return list_value(j, object.kind, chosen);
    return string_value(j, print_joined(j, chosen, STR_EMPTY));
}
