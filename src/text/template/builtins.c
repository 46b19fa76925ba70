#include "text/template/builtins.h"

static const builtin *find_in(const builtin *table, str name) {
    for (; table->name; table++)
        if (name.length && table->name[0] == name.bytes[0] && str_equals(name, table->name))
            return table;
    return NULL;
}

const builtin *find_filter(jinja *j, str name) {
    const builtin *found = find_in(jinja_text_filters, name);
    if (!found) found = find_in(jinja_list_filters, name);
    if (!found)
        jinja_fail(j, FELSIC_UNSUPPORTED, "the filter '%.*s' is not supported", STR_SHOWN(name));
    return found;
}

const builtin *find_test(jinja *j, str name) {
    const builtin *found = find_in(jinja_tests, name);
    if (!found)
        jinja_fail(j, FELSIC_UNSUPPORTED, "the test '%.*s' is not supported", STR_SHOWN(name));
    return found;
}

const builtin *find_global(str name) {
    return find_in(jinja_globals, name);
}

const builtin *find_method(value_kind kind, str name) {
    if (kind == VALUE_STRING) return find_in(jinja_string_methods, name);
    if (kind == VALUE_LIST || kind == VALUE_TUPLE) return find_in(jinja_list_methods, name);
    if (kind == VALUE_DICT) return find_in(jinja_dict_methods, name);
    return kind == VALUE_LOOP ? find_in(jinja_loop_methods, name) : NULL;
}

value bind_builtin(jinja *j, const builtin *function, value self) {
    bound_builtin *bound = jinja_allocate(j, 1, sizeof *bound);
    *bound = (bound_builtin){function, self};
    return (value){.kind = VALUE_BUILTIN, .builtin = bound};
}

static void match_parameters(jinja *j, const builtin *function, builtin_call *call) {
    const arguments *given = call->given;
    size_t used = 0;
    for (int i = 0; i < MAX_PARAMETERS && function->parameters[i]; i++) {
        const value *found = (size_t)i < given->positional.count
                                 ? &given->positional.items[i]
                                 : dict_find_name(j, &given->named, function->parameters[i]);
        if (found) call->at[i] = *found;
        if (!found && i < function->required)
            jinja_reject(j, "'%s' needs the argument '%s'", function->name,
                         function->parameters[i]);
        used += found != NULL;
    }
    if (used < given->positional.count + given->named.keys.count)
        jinja_reject(j, "'%s' does not take these arguments", function->name);
}

value call_builtin(jinja *j, const builtin *function, value self, const arguments *given) {
    jinja_spend(j, 4);
    builtin_call call = {.self = self, .given = given, .variant = function->variant};
    if (!function->parameters[0] || function->parameters[0][0] != '*')
        match_parameters(j, function, &call);
    else if (given->positional.count < (size_t)function->required)
        jinja_reject(j, "'%s' needs more arguments", function->name);
    jinja_enter(j);
    value result = function->run(j, &call);
    jinja_leave(j);
    return result;
}
