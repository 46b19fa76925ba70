felsic_layer(template
  SOURCES builtins.c chat_template.c conversation.c dialect.c evaluate.c execute.c globals.c
          history.c jinja.c lexer.c list_filters.c loop.c methods.c operators.c parse_expression.c
          parse_statement.c parser.c predicates.c print.c sources.c split.c str.c text_filters.c
          value.c
  USES felsic_text)
