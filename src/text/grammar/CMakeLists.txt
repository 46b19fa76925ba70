felsic_layer(grammar
  SOURCES conjunction.c exclusion.c formats.c grammar.c literals.c matcher.c numerals.c prefixes.c
          reader.c regex.c rules.c schema.c spelling.c token_trie.c
  USES felsic_template felsic_text)
