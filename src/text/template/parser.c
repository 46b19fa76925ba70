#include "text/template/parser.h"

bool parser_is_at(const parser *p, const char *spelling) {
    return (p->next->kind == LEXEME_NAME || p->next->kind == LEXEME_SYMBOL) &&
           str_equals(p->next->spelling, spelling);
}

const lexeme *parser_advance(parser *p) {
    const lexeme *taken = p->next;
    p->j->line = taken->line;
    if (taken->kind != LEXEME_END) p->next = taken->next;
    return taken;
}

bool parser_accept(parser *p, const char *spelling) {
    if (!parser_is_at(p, spelling)) return false;
    parser_advance(p);
    return true;
}

void parser_reject(parser *p, const char *wanted) {
    const lexeme *found = parser_advance(p);
    jinja_reject(p->j, "expected %s, but found '%.*s'", wanted, STR_SHOWN(found->spelling));
}

void parser_expect(parser *p, const char *spelling) {
    if (parser_accept(p, spelling)) return;
    str quoted = STR_EMPTY;
    str_printf(p->j, &quoted, ORIGIN_TRUSTED, "'%s'", spelling);
    parser_reject(p, str_terminated(p->j, quoted));
}

node *parser_node(parser *p, node_kind kind, node *a) {
    node *result = jinja_allocate(p->j, 1, sizeof *result);
    *result = (node){.kind = kind, .line = p->j->line, .a = a};
    return result;
}

node *parser_named_node(parser *p, node_kind kind, node *a) {
    if (p->next->kind != LEXEME_NAME) parser_reject(p, "a name");
    value name = parser_advance(p)->constant;
    node *result = parser_node(p, kind, a);
    result->constant = name;
    return result;
}
