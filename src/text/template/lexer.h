/* Cuts a template into tokens, as Jinja does with trim_blocks and lstrip_blocks. */
#ifndef FELSIC_TEXT_TEMPLATE_LEXER_H
#define FELSIC_TEXT_TEMPLATE_LEXER_H

#include "text/template/value.h"

typedef enum {
    LEXEME_END,
    LEXEME_TEXT, /* outside any tag */
    LEXEME_NAME,
    LEXEME_CONSTANT,
    LEXEME_SYMBOL, /* an operator, a bracket, or one of {{ }} {% %} */
} lexeme_kind;

typedef struct lexeme {
    lexeme_kind kind;
    int line;
    str spelling;
    value constant; /* a string for text and names */
    struct lexeme *next;
} lexeme;

/* A chain that ends with LEXEME_END. It does not borrow `source`. */
const lexeme *lex_template(jinja *j, str source);

#endif
