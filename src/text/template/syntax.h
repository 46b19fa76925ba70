/* A parsed template. It is never written to after parsing. */
#ifndef FELSIC_TEXT_TEMPLATE_SYNTAX_H
#define FELSIC_TEXT_TEMPLATE_SYNTAX_H

#include "text/template/value.h"

/* The comments say what a, b, c and d hold; "..." marks a chain through `next`. */
typedef enum {
    NODE_CONSTANT,
    NODE_NAME,
    NODE_LIST,      /* a: items... */
    NODE_TUPLE,     /* a: items... */
    NODE_DICT,      /* a: keys and values by turns... */
    NODE_ATTRIBUTE, /* a.name */
    NODE_ITEM,      /* a[b] */
    NODE_SLICE,     /* a[b:c:d] */
    NODE_CALL,      /* a(b...) */
    NODE_FILTER,    /* a | name(b...) */
    NODE_TEST,      /* a is name(b...) */
    NODE_KEYWORD,   /* name=a, as an argument or a macro's parameter */
    NODE_NOT,       /* not a */
    NODE_SIGN,      /* name a */
    NODE_BINARY,    /* a name b */
    NODE_AND,       /* a and b */
    NODE_OR,        /* a or b */
    NODE_COMPARE,   /* a b..., where each of b is a NODE_KEYWORD that names a test */
    NODE_CHOICE,    /* a if b else c */
    NODE_CAPTURE,   /* what the statements a... write */

    NODE_OUTPUT, /* {{ a }} */
    NODE_IF,     /* a: NODE_BRANCH... */
    NODE_BRANCH, /* if a, or else when it is NULL: b... */
    NODE_FOR,    /* for a: b... else c... */
    NODE_SOURCE, /* a in b if c */
    NODE_SET,    /* set a = b */
    NODE_MACRO,  /* macro name(a...): b... */
    NODE_BREAK,
    NODE_CONTINUE,
} node_kind;

typedef struct node {
    node_kind kind;
    int line;
    value constant; /* or the name, as a string */
    struct node *a, *b, *c, *d, *next;
} node;

/* The template's statements; NULL when it is empty. */
const node *parse_template(jinja *j, str source);

#endif
