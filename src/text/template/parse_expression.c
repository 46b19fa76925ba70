/* Jinja's expressions, from the tightest binding to the loosest. */
#include "text/template/parser.h"

/* Steps to the next item of a chain. False once it has passed `close`. */
static bool next_item(parser *p, bool is_first, const char *close) {
    if (is_first || parser_accept(p, ",")) return !parser_accept(p, close);
    parser_expect(p, close);
    return false;
}

node *parse_chain(parser *p, parse_rule *item, const char *close) {
    node *first = NULL;
    for (node **end = &first; next_item(p, !first, close);)
        for (*end = item(p); *end;) end = &(*end)->next;
    return first;
}

static node *parse_dict_entry(parser *p) {
    node *key = parse_expression(p);
    parser_expect(p, ":");
    key->next = parse_expression(p);
    return key;
}

static node *parse_argument(parser *p) {
    if (p->next->kind != LEXEME_NAME || !str_equals(p->next->next->spelling, "="))
        return parse_expression(p);
    node *keyword = parser_named_node(p, NODE_KEYWORD, NULL);
    parser_expect(p, "=");
    keyword->a = parse_expression(p);
    return keyword;
}

static node *parse_call(parser *p, node *callee) {
    node *call = parser_node(p, NODE_CALL, callee);
    call->b = parse_chain(p, parse_argument, ")");
    return call;
}

static node *constant_node(parser *p, value constant) {
    node *result = parser_node(p, NODE_CONSTANT, NULL);
    result->constant = constant;
    return result;
}

/* Adjacent strings are one string. */
static node *parse_constant(parser *p) {
    value first = parser_advance(p)->constant;
    if (first.kind != VALUE_STRING) return constant_node(p, first);
    str text = *first.string;
    while (p->next->kind == LEXEME_CONSTANT && p->next->constant.kind == VALUE_STRING)
        str_append(p->j, &text, *parser_advance(p)->constant.string);
    return constant_node(p, string_value(p->j, str_part(text, 0, text.length)));
}

static node *parse_primary(parser *p) {
    if (parser_accept(p, "true") || parser_accept(p, "True"))
        return constant_node(p, bool_value(true));
    if (parser_accept(p, "false") || parser_accept(p, "False"))
        return constant_node(p, bool_value(false));
    if (parser_accept(p, "none") || parser_accept(p, "None")) return constant_node(p, NONE);
    if (p->next->kind == LEXEME_NAME) return parser_named_node(p, NODE_NAME, NULL);
    if (p->next->kind == LEXEME_CONSTANT) return parse_constant(p);
    if (parser_accept(p, "["))
        return parser_node(p, NODE_LIST, parse_chain(p, parse_expression, "]"));
    if (parser_accept(p, "{"))
        return parser_node(p, NODE_DICT, parse_chain(p, parse_dict_entry, "}"));
    if (!parser_accept(p, "(")) parser_reject(p, "an expression");
    if (parser_accept(p, ")")) return parser_node(p, NODE_TUPLE, NULL);
    node *inner = parse_bare_tuple(p, parse_expression);
    parser_expect(p, ")");
    return inner;
}

static node *parse_slice_bound(parser *p) {
    if (parser_is_at(p, ":") || parser_is_at(p, "]")) return constant_node(p, NONE);
    return parse_expression(p);
}

static node *parse_subscript(parser *p, node *object) {
    node *result = parser_node(p, NODE_ITEM, object);
    result->b = parse_slice_bound(p);
    if (parser_accept(p, ":")) {
        result->kind = NODE_SLICE;
        result->c = parse_slice_bound(p);
        result->d = parser_accept(p, ":") ? parse_slice_bound(p) : constant_node(p, NONE);
    }
    parser_expect(p, "]");
    return result;
}

static node *parse_member(parser *p, node *object) {
    if (p->next->constant.kind != VALUE_INT) return parser_named_node(p, NODE_ATTRIBUTE, object);
    node *item = parser_node(p, NODE_ITEM, object);
    item->b = parse_constant(p);
    return item;
}

static node *parse_postfix(parser *p, node *result) {
    for (;;) {
        if (parser_accept(p, "."))
            result = parse_member(p, result);
        else if (parser_accept(p, "["))
            result = parse_subscript(p, result);
        else if (parser_accept(p, "("))
            result = parse_call(p, result);
        else
            return result;
    }
}

node *parse_filter(parser *p, node *input) {
    node *filter = parser_named_node(p, NODE_FILTER, input);
    if (parser_accept(p, "(")) filter->b = parse_chain(p, parse_argument, ")");
    return filter;
}

static bool starts_test_argument(const parser *p) {
    if (p->next->kind == LEXEME_NAME)
        return !parser_is_at(p, "else") && !parser_is_at(p, "or") && !parser_is_at(p, "and");
    return p->next->kind == LEXEME_CONSTANT || parser_is_at(p, "[") || parser_is_at(p, "{");
}

static node *parse_test(parser *p, node *input) {
    bool negated = parser_accept(p, "not");
    node *test = parser_named_node(p, NODE_TEST, input);
    if (parser_accept(p, "("))
        test->b = parse_chain(p, parse_argument, ")");
    else if (starts_test_argument(p))
        test->b = parse_postfix(p, parse_primary(p));
    return negated ? parser_node(p, NODE_NOT, test) : test;
}

/* A node that is named after the next lexeme, an operator. */
static node *operator_node(parser *p, node_kind kind, node *a) {
    str spelling = parser_advance(p)->spelling;
    node *result = parser_node(p, kind, a);
    result->constant = string_value(p->j, spelling);
    return result;
}

static node *parse_signed(parser *p) {
    if (!parser_is_at(p, "-") && !parser_is_at(p, "+")) return parse_postfix(p, parse_primary(p));
    jinja_enter(p->j);
    node *sign = operator_node(p, NODE_SIGN, NULL);
    sign->a = parse_signed(p);
    jinja_leave(p->j);
    return sign;
}

static node *parse_filtered(parser *p) {
    node *result = parse_signed(p);
    for (;;) {
        if (parser_accept(p, "|"))
            result = parse_filter(p, result);
        else if (parser_accept(p, "is"))
            result = parse_test(p, result);
        else if (parser_accept(p, "("))
            result = parse_call(p, result);
        else
            return result;
    }
}

static bool is_at_any(const parser *p, const char *const *spellings) {
    while (*spellings && !parser_is_at(p, *spellings)) spellings++;
    return *spellings != NULL;
}

/* All of these group to the left, even `**`. */
static node *parse_arithmetic(parser *p, size_t level) {
    static const char *const levels[][5] = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};
    if (level == COUNT_OF(levels)) return parse_filtered(p);
    jinja_enter(p->j);
    node *result = parse_arithmetic(p, level + 1);
    while (is_at_any(p, levels[level])) {
        result = operator_node(p, NODE_BINARY, result);
        result->b = parse_arithmetic(p, level + 1);
    }
    jinja_leave(p->j);
    return result;
}

/* NULL when no comparison is next. */
static node *parse_comparison_operator(parser *p) {
    static const char *const operators[] = {"==", "!=", "<", "<=", ">", ">=", "in", NULL};
    if (is_at_any(p, operators)) return operator_node(p, NODE_KEYWORD, NULL);
    if (!parser_accept(p, "not")) return NULL;
    parser_expect(p, "in");
    node *not_in = parser_node(p, NODE_KEYWORD, NULL);
    not_in->constant = string_value(p->j, str_literal("not in"));
    return not_in;
}

static node *parse_comparison(parser *p) {
    node *left = parse_arithmetic(p, 0), *first = NULL;
    for (node **end = &first; (*end = parse_comparison_operator(p)); end = &(*end)->next)
        (*end)->a = parse_arithmetic(p, 0);
    if (!first) return left;
    node *comparison = parser_node(p, NODE_COMPARE, left);
    comparison->b = first;
    return comparison;
}

static node *parse_not(parser *p) {
    if (!parser_accept(p, "not")) return parse_comparison(p);
    jinja_enter(p->j);
    node *operand = parse_not(p);
    jinja_leave(p->j);
    return parser_node(p, NODE_NOT, operand);
}

static node *parse_logical(parser *p, const char *word, node_kind kind, parse_rule *operand) {
    node *result = operand(p);
    while (parser_accept(p, word)) {
        result = parser_node(p, kind, result);
        result->b = operand(p);
    }
    return result;
}

static node *parse_and(parser *p) {
    return parse_logical(p, "and", NODE_AND, parse_not);
}

node *parse_or(parser *p) {
    return parse_logical(p, "or", NODE_OR, parse_and);
}

node *parse_expression(parser *p) {
    jinja_enter(p->j);
    node *result = parse_or(p);
    while (parser_accept(p, "if")) {
        result = parser_node(p, NODE_CHOICE, result);
        result->b = parse_or(p);
        result->c = parser_accept(p, "else") ? parse_expression(p) : constant_node(p, UNDEFINED);
    }
    jinja_leave(p->j);
    return result;
}

node *parse_bare_tuple(parser *p, parse_rule *item) {
    static const char *const ends[] = {"}}", "%}", ")", "in", NULL};
    node *first = item(p);
    if (!parser_is_at(p, ",")) return first;
    for (node *last = first; parser_accept(p, ",") && !is_at_any(p, ends); last = last->next)
        last->next = item(p);
    return parser_node(p, NODE_TUPLE, first);
}
