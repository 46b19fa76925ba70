felsic_layer(grammar
  SOURCES conjunction.c exclusion.c expansion.c formats.c frames.c grammar.c keywords.c literals.c
          matcher.c names.c numerals.c prefixes.c reader.c regex.c rules.c schema.c spelling.c
          token_trie.c
  USES felsic_template felsic_text)
