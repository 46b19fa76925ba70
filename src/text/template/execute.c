/* Statements. */
#include "text/template/interpreter.h"
#include "text/template/print.h"

scope *scope_create(jinja *j, scope *outer) {
    scope *created = jinja_allocate(j, 1, sizeof *created);
    created->outer = outer;
    return created;
}

static void unpack(jinja *j, scope *names, const node *targets, list items) {
    size_t count = 0;
    for (const node *target = targets; target; target = target->next) count++;
    if (count != items.count)
        jinja_reject(j, "cannot unpack %zu values into %zu names", items.count, count);
    for (size_t i = 0; targets; targets = targets->next)
        assign_target(j, names, targets, items.items[i++]);
}

void assign_target(jinja *j, scope *names, const node *target, value assigned) {
    if (target->kind == NODE_NAME) {
        dict_set(j, &names->names, target->constant, assigned);
    } else if (target->kind == NODE_TUPLE) {
        unpack(j, names, target->a, value_items(j, assigned));
    } else {
        value owner = evaluate_expression(j, names, target->a);
        if (owner.kind != VALUE_NAMESPACE) value_reject(j, owner, "a namespace to assign to");
        dict_set(j, owner.dict, target->constant, assigned);
    }
}

static flow execute_if(jinja *j, scope *names, const node *branch, str *out) {
    for (; branch; branch = branch->next)
        if (!branch->a || value_is_true(evaluate_expression(j, names, branch->a)))
            return execute_statements(j, names, branch->b, out);
    return FLOW_NEXT;
}

static void define_macro(jinja *j, scope *names, const node *definition) {
    macro *defined = jinja_allocate(j, 1, sizeof *defined);
    *defined = (macro){definition, names};
    dict_set(j, &names->names, definition->constant,
             (value){.kind = VALUE_MACRO, .macro = defined});
}

static flow execute_statement(jinja *j, scope *names, const node *n, str *out) {
    j->line = n->line;
    switch (n->kind) {
    case NODE_IF:
        return execute_if(j, names, n->a, out);
    case NODE_FOR:
        return execute_loop(j, names, n, out);
    case NODE_BREAK:
        return FLOW_BREAK;
    case NODE_CONTINUE:
        return FLOW_CONTINUE;
    case NODE_SET:
        assign_target(j, names, n->a, evaluate_expression(j, names, n->b));
        return FLOW_NEXT;
    case NODE_MACRO:
        define_macro(j, names, n);
        return FLOW_NEXT;
    default:
        str_append(j, out, print_value(j, evaluate_expression(j, names, n->a)));
        return FLOW_NEXT;
    }
}

flow execute_statements(jinja *j, scope *names, const node *statements, str *out) {
    jinja_enter(j);
    flow result = FLOW_NEXT;
    for (; statements && result == FLOW_NEXT; statements = statements->next)
        result = execute_statement(j, names, statements, out);
    jinja_leave(j);
    return result;
}

value capture_statements(jinja *j, scope *names, const node *statements) {
    str text = STR_EMPTY;
    execute_statements(j, names, statements, &text);
    return string_value(j, text);
}
