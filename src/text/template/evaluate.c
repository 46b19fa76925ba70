/* Expressions. */
#include "text/template/builtins.h"
#include "text/template/interpreter.h"
#include "text/template/operators.h"

static value look_up(jinja *j, const scope *names, value name) {
    for (; names; names = names->outer) {
        const value *found = dict_find(j, &names->names, name);
        if (found) return *found;
    }
    const builtin *global = find_global(*name.string);
    return global ? bind_builtin(j, global, NONE) : missing_value(name);
}

static list evaluate_each(jinja *j, scope *names, const node *chain) {
    list items = {0};
    for (; chain; chain = chain->next) list_push(j, &items, evaluate_expression(j, names, chain));
    return items;
}

static value evaluate_dict(jinja *j, scope *names, const node *chain) {
    list items = evaluate_each(j, names, chain);
    dict entries = {0};
    for (size_t i = 0; i + 1 < items.count; i += 2)
        dict_set(j, &entries, items.items[i], items.items[i + 1]);
    return dict_value(j, VALUE_DICT, entries);
}

static value call_macro(jinja *j, const macro *callee, const arguments *given) {
    scope *names = scope_create(j, callee->outer);
    size_t index = 0, named_used = 0;
    for (const node *parameter = callee->definition->a; parameter; parameter = parameter->next) {
        const value *named = dict_find(j, &given->named, parameter->constant);
        value bound = missing_value(parameter->constant);
        if (index < given->positional.count) {
            bound = given->positional.items[index++];
        } else if (named) {
            bound = *named;
            named_used++;
        } else if (parameter->a) {
            bound = evaluate_expression(j, names, parameter->a);
        }
        dict_set(j, &names->names, parameter->constant, bound);
    }
    if (index < given->positional.count || named_used < given->named.keys.count)
        jinja_reject(j, "the macro '%.*s' does not take these arguments",
                     STR_SHOWN(*callee->definition->constant.string));
    return capture_statements(j, names, callee->definition->b);
}

/* A call, a filter or a test. */
static value evaluate_application(jinja *j, scope *names, const node *call, value subject) {
    arguments given = {0};
    for (const node *argument = call->b; argument; argument = argument->next) {
        if (argument->kind == NODE_KEYWORD)
            dict_set(j, &given.named, argument->constant,
                     evaluate_expression(j, names, argument->a));
        else
            list_push(j, &given.positional, evaluate_expression(j, names, argument));
    }
    if (call->kind == NODE_FILTER)
        return call_builtin(j, find_filter(j, *call->constant.string), subject, &given);
    if (call->kind == NODE_TEST)
        return call_builtin(j, find_test(j, *call->constant.string), subject, &given);
    if (subject.kind == VALUE_MACRO) return call_macro(j, subject.macro, &given);
    if (subject.kind != VALUE_BUILTIN) value_reject(j, subject, "something to call");
    return call_builtin(j, subject.builtin->function, subject.builtin->self, &given);
}

static value evaluate_comparison(jinja *j, scope *names, const node *chain, value left) {
    for (; chain; chain = chain->next) {
        value right = evaluate_expression(j, names, chain->a);
        arguments given = {.positional = {.items = &right, .count = 1}};
        if (!value_is_true(call_builtin(j, find_test(j, *chain->constant.string), left, &given)))
            return bool_value(false);
        left = right;
    }
    return bool_value(true);
}

static value evaluate_slice(jinja *j, scope *names, const node *slice, value object) {
    value start = evaluate_expression(j, names, slice->b);
    value stop = evaluate_expression(j, names, slice->c);
    return get_slice(j, object, start, stop, evaluate_expression(j, names, slice->d));
}

/* The kinds of node that begin by evaluating their `a`. */
static value evaluate_operation(jinja *j, scope *names, const node *n, value a) {
    switch (n->kind) {
    case NODE_ATTRIBUTE:
        return get_attribute(j, a, n->constant);
    case NODE_ITEM:
        return get_item(j, a, evaluate_expression(j, names, n->b));
    case NODE_SLICE:
        return evaluate_slice(j, names, n, a);
    case NODE_NOT:
        return bool_value(!value_is_true(a));
    case NODE_SIGN:
        a = negate_number(j, a);
        return str_equals(*n->constant.string, "-") ? a : negate_number(j, a);
    case NODE_BINARY:
        return apply_operator(j, *n->constant.string, a, evaluate_expression(j, names, n->b));
    case NODE_AND:
        return value_is_true(a) ? evaluate_expression(j, names, n->b) : a;
    case NODE_OR:
        return value_is_true(a) ? a : evaluate_expression(j, names, n->b);
    case NODE_COMPARE:
        return evaluate_comparison(j, names, n->b, a);
    default:
        return evaluate_application(j, names, n, a);
    }
}

static value evaluate_node(jinja *j, scope *names, const node *n) {
    switch (n->kind) {
    case NODE_CONSTANT:
        return n->constant;
    case NODE_NAME:
        return look_up(j, names, n->constant);
    case NODE_LIST:
        return list_value(j, VALUE_LIST, evaluate_each(j, names, n->a));
    case NODE_TUPLE:
        return list_value(j, VALUE_TUPLE, evaluate_each(j, names, n->a));
    case NODE_DICT:
        return evaluate_dict(j, names, n->a);
    case NODE_CHOICE:
        return evaluate_expression(
            j, names, value_is_true(evaluate_expression(j, names, n->b)) ? n->a : n->c);
    case NODE_CAPTURE:
        return capture_statements(j, scope_create(j, names), n->a);
    default:
        return evaluate_operation(j, names, n, evaluate_expression(j, names, n->a));
    }
}

value evaluate_expression(jinja *j, scope *names, const node *expression) {
    int outer_line = j->line;
    j->line = expression->line;
    jinja_enter(j);
    value result = evaluate_node(j, names, expression);
    jinja_leave(j);
    j->line = outer_line;
    return result;
}
