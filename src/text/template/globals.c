/* The functions that transformers gives a template. */
#include <time.h>

#include "text/template/builtins.h"
#include "text/template/print.h"

static void add_pairs(jinja *j, dict *entries, list pairs) {
    for (size_t i = 0; i < pairs.count; i++) {
        list pair = value_items(j, pairs.items[i]);
        if (pair.count != 2) jinja_reject(j, "a dict is made of pairs");
        dict_set(j, entries, pair.items[0], pair.items[1]);
    }
}

static value global_mapping(jinja *j, const builtin_call *c) {
    dict entries = {0};
    for (size_t i = 0; i < c->given->positional.count; i++) {
        value source = c->given->positional.items[i];
        if (source.kind == VALUE_DICT)
            dict_update(j, &entries, source.dict);
        else
            add_pairs(j, &entries, value_items(j, source));
    }
    dict_update(j, &entries, &c->given->named);
    return dict_value(j, c->variant, entries);
}

static value global_range(jinja *j, const builtin_call *c) {
    enum { MAX_RANGE = 100000 }; /* as in Jinja's sandbox */
    bool has_start = c->at[1].kind != VALUE_ABSENT;
    int64_t at = has_start ? expect_integer(j, c->at[0]) : 0;
    int64_t stop = expect_integer(j, c->at[has_start]), step = integer_or(j, c->at[2], 1);
    if (step == 0) jinja_reject(j, "a range's step is zero");
    list numbers = {0};
    while (step > 0 ? at < stop : at > stop) {
        if (numbers.count == MAX_RANGE)
            jinja_fail(j, FELSIC_TOO_LARGE, "a range of over %d numbers", MAX_RANGE);
        list_push(j, &numbers, int_value(at));
        if (__builtin_add_overflow(at, step, &at)) break;
    }
    return list_value(j, VALUE_LIST, numbers);
}

static value global_raise_exception(jinja *j, const builtin_call *c) {
    str message = print_value(j, c->at[0]);
    jinja_reject(j, "%.*s", STR_SHOWN(message));
}

static value global_strftime_now(jinja *j, const builtin_call *c) {
    str format = expect_string(j, c->at[0]), text = STR_EMPTY;
    size_t capacity = 16 * format.length + 1;
    char *written = jinja_allocate(j, capacity, 1);
    time_t now = time(NULL);
    struct tm local;
    tzset();
    if (!localtime_r(&now, &local)) jinja_fail(j, FELSIC_IO, "the local time is not known");
    size_t length = strftime(written, capacity, str_terminated(j, format), &local);
    uint8_t origin = ORIGIN_TRUSTED;
    for (size_t i = 0; i < format.length; i++) origin |= str_origin(format, i) & ORIGIN_UNTRUSTED;
    str_append_bytes(j, &text, written, length, origin);
    if (!str_is_utf8(text)) jinja_reject(j, "the time is not valid UTF-8");
    return string_value(j, text);
}

const builtin jinja_globals[] = {
    {"dict", global_mapping, VALUE_DICT, 0, {"*"}},
    {"namespace", global_mapping, VALUE_NAMESPACE, 0, {"*"}},
    {"raise_exception", global_raise_exception, 0, 1, {"message"}},
    {"range", global_range, 0, 1, {"start", "stop", "step"}},
    {"strftime_now", global_strftime_now, 0, 1, {"format"}},
    {0},
};
