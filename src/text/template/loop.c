/* The `for` statement and its `loop` variable. */
#include "text/template/interpreter.h"

typedef struct loop {
    const node *source;
    scope *condition_names;
    list candidates; /* not yet tried against the loop's condition */
    list items;
    size_t index;
} loop;

/* Tries candidates only as they are needed, since the body may change what the condition reads. */
static bool has_item(jinja *j, loop *self, size_t index) {
    while (index >= self->items.count && self->candidates.count) {
        value candidate = *self->candidates.items++;
        self->candidates.count--;
        assign_target(j, self->condition_names, self->source->a, candidate);
        if (value_is_true(evaluate_expression(j, self->condition_names, self->source->c)))
            list_push(j, &self->items, candidate);
    }
    return index < self->items.count;
}

static int64_t count_items(jinja *j, loop *self) {
    has_item(j, self, SIZE_MAX);
    return (int64_t)self->items.count;
}

value loop_attribute(jinja *j, loop *self, str name) {
    int64_t index = (int64_t)self->index;
    if (str_equals(name, "index0")) return int_value(index);
    if (str_equals(name, "index")) return int_value(index + 1);
    if (str_equals(name, "first")) return bool_value(index == 0);
    if (str_equals(name, "last")) return bool_value(!has_item(j, self, self->index + 1));
    if (str_equals(name, "length")) return int_value(count_items(j, self));
    if (str_equals(name, "revindex")) return int_value(count_items(j, self) - index);
    if (str_equals(name, "revindex0")) return int_value(count_items(j, self) - index - 1);
    if (str_equals(name, "depth")) return int_value(1);
    if (str_equals(name, "depth0")) return int_value(0);
    if (str_equals(name, "previtem") && index > 0) return self->items.items[index - 1];
    if (str_equals(name, "nextitem") && has_item(j, self, self->index + 1))
        return self->items.items[index + 1];
    return (value){0};
}

static loop *start_loop(jinja *j, scope *names, const node *source) {
    loop *self = jinja_allocate(j, 1, sizeof *self);
    self->source = source;
    list all = value_items(j, evaluate_expression(j, names, source->b));
    if (source->c) {
        self->candidates = all;
        self->condition_names = scope_create(j, names);
    } else {
        self->items = all;
    }
    return self;
}

static void empty_list(list *self) {
    self->spare += self->count;
    self->count = 0;
}

flow execute_loop(jinja *j, scope *names, const node *statement, str *out) {
    loop *self = start_loop(j, names, statement->a);
    scope *inner = scope_create(j, names);
    value loop_name = string_value(j, str_literal("loop"));
    bool completed_a_pass = false;
    for (size_t index = 0; has_item(j, self, index); index++) {
        self->index = index;
        /* What one pass sets is gone in the next. */
        empty_list(&inner->names.keys);
        empty_list(&inner->names.values);
        dict_add(j, &inner->names, loop_name, (value){.kind = VALUE_LOOP, .loop = self});
        assign_target(j, inner, statement->a->a, self->items.items[index]);
        flow result = execute_statements(j, inner, statement->b, out);
        if (result == FLOW_BREAK) break;
        completed_a_pass |= result == FLOW_NEXT;
    }
    /* Jinja runs `else` unless some pass reached the end of the body. */
    if (completed_a_pass) return FLOW_NEXT;
    return execute_statements(j, scope_create(j, names), statement->c, out);
}
