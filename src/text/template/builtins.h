/* Filters, tests, methods and global functions: each is a row in a table. */
#ifndef FELSIC_TEXT_TEMPLATE_BUILTINS_H
#define FELSIC_TEXT_TEMPLATE_BUILTINS_H

#include "text/template/value.h"

enum { MAX_PARAMETERS = 4 };

typedef struct {
    list positional;
    dict named;
} arguments;

typedef struct {
    value self;               /* what is filtered or tested, or a method's object */
    value at[MAX_PARAMETERS]; /* in the order of `parameters`; VALUE_ABSENT when not given */
    const arguments *given;   /* as they were passed */
    int variant;
} builtin_call;

typedef struct {
    const char *name;
    value (*run)(jinja *j, const builtin_call *call);
    int variant;                            /* tells apart the rows that share a function */
    int required;                           /* how many of the parameters must be given */
    const char *parameters[MAX_PARAMETERS]; /* {"*"} takes any, through `given` */
} builtin;

typedef struct bound_builtin {
    const builtin *function;
    value self;
} bound_builtin;

/* Tables end with a row that has no name. */
extern const builtin jinja_text_filters[], jinja_list_filters[], jinja_tests[], jinja_globals[];
extern const builtin jinja_string_methods[], jinja_list_methods[], jinja_dict_methods[],
    jinja_loop_methods[];

/* These fail on an unknown name. */
const builtin *find_filter(jinja *j, str name);
const builtin *find_test(jinja *j, str name);
/* These give NULL. */
const builtin *find_global(str name);
const builtin *find_method(value_kind kind, str name);

value bind_builtin(jinja *j, const builtin *function, value self);
value call_builtin(jinja *j, const builtin *function, value self, const arguments *given);

#endif
