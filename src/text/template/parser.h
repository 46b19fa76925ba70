/* What the parsers of expressions and of statements share. */
#ifndef FELSIC_TEXT_TEMPLATE_PARSER_H
#define FELSIC_TEXT_TEMPLATE_PARSER_H

#include "text/template/lexer.h"
#include "text/template/syntax.h"

typedef struct {
    jinja *j;
    const lexeme *next;
    bool in_loop;
} parser;

/* `spelling` is that of a name or a symbol. */
bool parser_is_at(const parser *p, const char *spelling);
bool parser_accept(parser *p, const char *spelling);
void parser_expect(parser *p, const char *spelling);
const lexeme *parser_advance(parser *p);
_Noreturn void parser_reject(parser *p, const char *wanted);

node *parser_node(parser *p, node_kind kind, node *a);
/* Reads a name into a new node. */
node *parser_named_node(parser *p, node_kind kind, node *a);

typedef node *parse_rule(parser *p);

node *parse_expression(parser *p);
/* An expression that stops before an `if`. */
node *parse_or(parser *p);
/* Any number of `item`, between commas, and then `close`. */
node *parse_chain(parser *p, parse_rule *item, const char *close);
/* One `item`, or a tuple of them without brackets. */
node *parse_bare_tuple(parser *p, parse_rule *item);
/* A filter's name and arguments. */
node *parse_filter(parser *p, node *input);

#endif
