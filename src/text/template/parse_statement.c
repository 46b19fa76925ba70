/* Jinja's statements. Each rule starts after its keyword and stops before its last `%}`. */
#include "text/template/parser.h"

static node *parse_statements(parser *p);

/* From the end of one tag to the keyword of the tag that continues or closes it. */
static node *parse_body(parser *p, bool in_loop) {
    parser_accept(p, ":");
    parser_expect(p, "%}");
    bool was_in_loop = p->in_loop;
    p->in_loop = in_loop;
    jinja_enter(p->j);
    node *body = parse_statements(p);
    jinja_leave(p->j);
    p->in_loop = was_in_loop;
    return body;
}

static node *parse_if(parser *p) {
    node *result = parser_node(p, NODE_IF, NULL), **end = &result->a;
    do {
        node *branch = parser_node(p, NODE_BRANCH, parse_bare_tuple(p, parse_or));
        branch->b = parse_body(p, p->in_loop);
        *end = branch;
        end = &branch->next;
    } while (parser_accept(p, "elif"));
    if (parser_accept(p, "else")) {
        *end = parser_node(p, NODE_BRANCH, NULL);
        (*end)->b = parse_body(p, p->in_loop);
    }
    parser_expect(p, "endif");
    return result;
}

/* A name, a namespace's attribute, or a tuple of targets. */
static node *parse_target(parser *p) {
    if (!parser_accept(p, "(")) {
        node *name = parser_named_node(p, NODE_NAME, NULL);
        return parser_accept(p, ".") ? parser_named_node(p, NODE_ATTRIBUTE, name) : name;
    }
    jinja_enter(p->j);
    node *inner = parse_bare_tuple(p, parse_target);
    jinja_leave(p->j);
    parser_expect(p, ")");
    return inner;
}

static node *parse_for(parser *p) {
    node *source = parser_node(p, NODE_SOURCE, parse_bare_tuple(p, parse_target));
    node *result = parser_node(p, NODE_FOR, source);
    parser_expect(p, "in");
    source->b = parse_bare_tuple(p, parse_or);
    if (parser_accept(p, "if")) source->c = parse_expression(p);
    result->b = parse_body(p, true);
    if (parser_accept(p, "else")) result->c = parse_body(p, p->in_loop);
    parser_expect(p, "endfor");
    return result;
}

/* A block's text, through the filters that follow. `capture` is `filtered` or lies within it. */
static node *parse_capture(parser *p, node *capture, node *filtered, const char *close) {
    while (parser_accept(p, "|")) filtered = parse_filter(p, filtered);
    capture->a = parse_body(p, false);
    parser_expect(p, close);
    return filtered;
}

static node *parse_set(parser *p) {
    node *result = parser_node(p, NODE_SET, parse_bare_tuple(p, parse_target));
    if (parser_accept(p, "=")) {
        result->b = parse_bare_tuple(p, parse_expression);
    } else {
        node *capture = parser_node(p, NODE_CAPTURE, NULL);
        result->b = parse_capture(p, capture, capture, "endset");
    }
    return result;
}

static node *parse_filter_block(parser *p) {
    node *capture = parser_node(p, NODE_CAPTURE, NULL);
    node *filtered = parse_capture(p, capture, parse_filter(p, capture), "endfilter");
    return parser_node(p, NODE_OUTPUT, filtered);
}

/* transformers' mark around an assistant's text, which matters only in training. */
static node *parse_generation(parser *p) {
    node *capture = parser_node(p, NODE_CAPTURE, NULL);
    return parser_node(p, NODE_OUTPUT, parse_capture(p, capture, capture, "endgeneration"));
}

static node *parse_parameter(parser *p) {
    node *parameter = parser_named_node(p, NODE_KEYWORD, NULL);
    if (parser_accept(p, "=")) parameter->a = parse_expression(p);
    return parameter;
}

static node *parse_macro(parser *p) {
    node *result = parser_named_node(p, NODE_MACRO, NULL);
    parser_expect(p, "(");
    result->a = parse_chain(p, parse_parameter, ")");
    result->b = parse_body(p, false);
    parser_expect(p, "endmacro");
    return result;
}

static node *loop_control(parser *p, node_kind kind) {
    if (!p->in_loop) jinja_reject(p->j, "'break' or 'continue' outside a loop");
    return parser_node(p, kind, NULL);
}

static node *parse_break(parser *p) {
    return loop_control(p, NODE_BREAK);
}

static node *parse_continue(parser *p) {
    return loop_control(p, NODE_CONTINUE);
}

static node *parse_tag(parser *p) {
    static const struct {
        const char *keyword;
        parse_rule *parse;
    } rules[] = {
        {"if", parse_if},
        {"for", parse_for},
        {"set", parse_set},
        {"macro", parse_macro},
        {"filter", parse_filter_block},
        {"generation", parse_generation},
        {"break", parse_break},
        {"continue", parse_continue},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!parser_accept(p, rules[i].keyword)) continue;
        node *statement = rules[i].parse(p);
        parser_expect(p, "%}");
        return statement;
    }
    str name = parser_advance(p)->spelling;
    jinja_fail(p->j, FELSIC_UNSUPPORTED, "the statement '%.*s' is not supported", STR_SHOWN(name));
}

/* NULL at the end of the template, or at a keyword that belongs to an enclosing statement. */
static node *parse_statement(parser *p) {
    if (p->next->kind == LEXEME_TEXT) {
        value text = parser_advance(p)->constant;
        node *constant = parser_node(p, NODE_CONSTANT, NULL);
        constant->constant = text;
        return parser_node(p, NODE_OUTPUT, constant);
    }
    if (parser_accept(p, "{{")) {
        node *output = parser_node(p, NODE_OUTPUT, parse_bare_tuple(p, parse_expression));
        parser_expect(p, "}}");
        return output;
    }
    if (!parser_accept(p, "{%") || parser_is_at(p, "elif") || parser_is_at(p, "else") ||
        str_has_at(p->next->spelling, 0, str_literal("end")))
        return NULL;
    return parse_tag(p);
}

static node *parse_statements(parser *p) {
    node *first = NULL;
    for (node **end = &first; (*end = parse_statement(p));) end = &(*end)->next;
    return first;
}

const node *parse_template(jinja *j, str source) {
    parser p = {j, lex_template(j, source), false};
    node *statements = parse_statements(&p);
    if (p.next->kind != LEXEME_END) parser_reject(&p, "a statement");
    j->line = 0;
    return statements;
}
