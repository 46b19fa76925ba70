/* Runs a parsed template. */
#ifndef FELSIC_TEXT_TEMPLATE_INTERPRETER_H
#define FELSIC_TEXT_TEMPLATE_INTERPRETER_H

#include "text/template/syntax.h"

/* Loops, macros and captured blocks have their own; an `if` does not. */
typedef struct scope {
    dict names;
    struct scope *outer;
} scope;

typedef struct macro {
    const node *definition;
    scope *outer;
} macro;

typedef enum { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE } flow;

scope *scope_create(jinja *j, scope *outer);

value evaluate_expression(jinja *j, scope *names, const node *expression);
void assign_target(jinja *j, scope *names, const node *target, value assigned);
flow execute_statements(jinja *j, scope *names, const node *statements, str *out);
/* What the statements write. */
value capture_statements(jinja *j, scope *names, const node *statements);

flow execute_loop(jinja *j, scope *names, const node *statement, str *out);
/* VALUE_ABSENT when there is none. */
value loop_attribute(jinja *j, struct loop *self, str name);

#endif
