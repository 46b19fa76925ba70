/* A template's values, which behave as Python's do. All but namespaces and loops are immutable. */
#ifndef FELSIC_TEXT_TEMPLATE_VALUE_H
#define FELSIC_TEXT_TEMPLATE_VALUE_H

#include "text/template/str.h"

typedef enum {
    VALUE_ABSENT, /* an argument that was not given; templates never see it */
    VALUE_UNDEFINED,
    VALUE_NONE,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TUPLE,
    VALUE_GENERATOR, /* from `map` and the like: always true, and empty once it has been read */
    VALUE_DICT,
    VALUE_NAMESPACE,
    VALUE_LOOP,
    VALUE_MACRO,
    VALUE_BUILTIN,
} value_kind;

typedef struct value value;

typedef struct {
    value *items;
    size_t count;
    size_t spare; /* as in str */
} list;

/* In order of insertion. */
typedef struct {
    list keys, values;
} dict;

struct value {
    value_kind kind;
    bool markup; /* a string marked `safe`: `+` HTML-escapes what is added to it */
    union {
        int64_t integer; /* a bool too */
        double real;
        str *string; /* for an undefined value, NULL or the name that was not found */
        list *list;
        dict *dict;
        struct loop *loop;
        const struct macro *macro;
        const struct bound_builtin *builtin;
    };
};

#define UNDEFINED ((value){.kind = VALUE_UNDEFINED})
#define NONE ((value){.kind = VALUE_NONE})

static inline value bool_value(bool truth) {
    return (value){.kind = VALUE_BOOL, .integer = truth};
}

static inline value int_value(int64_t integer) {
    return (value){.kind = VALUE_INT, .integer = integer};
}

static inline value float_value(double real) {
    return (value){.kind = VALUE_FLOAT, .real = real};
}

static inline bool is_integer(value v) {
    return v.kind == VALUE_BOOL || v.kind == VALUE_INT;
}

static inline bool is_number(value v) {
    return is_integer(v) || v.kind == VALUE_FLOAT;
}

static inline bool is_list_or_tuple(value v) {
    return v.kind == VALUE_LIST || v.kind == VALUE_TUPLE;
}

/* Whether an optional argument is something other than None. */
static inline bool is_given(value v) {
    return v.kind != VALUE_ABSENT && v.kind != VALUE_NONE;
}

value string_value(jinja *j, str text);
value list_value(jinja *j, value_kind kind, list items);
value dict_value(jinja *j, value_kind kind, dict entries);
/* The undefined value that looking up `key` gives. */
value missing_value(value key);

const char *value_type_name(value v);
/* Fails with "expected WANTED, not TYPE", or with the name of an undefined value. */
_Noreturn void value_reject(jinja *j, value v, const char *wanted);
str expect_string(jinja *j, value v);
int64_t expect_integer(jinja *j, value v);
double expect_number(jinja *j, value v);
int64_t integer_or(jinja *j, value v, int64_t otherwise);

bool value_is_true(value v);
bool value_equals(jinja *j, value a, value b);
bool value_is_less(jinja *j, value a, value b);
bool value_contains(jinja *j, value container, value item);
size_t value_length(jinja *j, value v);
/* What a `for` would visit. */
list value_items(jinja *j, value v);

void list_push(jinja *j, list *self, value item);
void list_extend(jinja *j, list *self, list tail);
list list_reversed(jinja *j, list items);
/* The count when the item is not there. */
size_t list_index(jinja *j, list items, value item);
/* `items` in the order of their `keys`. Stable. */
list list_sorted(jinja *j, list items, list keys, bool reverse);

/* NULL when the key is not there. */
const value *dict_find(jinja *j, const dict *self, value key);
const value *dict_find_name(jinja *j, const dict *self, const char *name);
void dict_set(jinja *j, dict *self, value key, value item);
void dict_set_name(jinja *j, dict *self, const char *name, value item);
void dict_update(jinja *j, dict *self, const dict *other);
/* For a key that is known to be new. */
void dict_add(jinja *j, dict *self, value key, value item);
/* (key, value) tuples. */
list dict_pairs(jinja *j, const dict *self);

#endif
