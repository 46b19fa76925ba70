pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
felsic_layer(text
  SOURCES added.c bpe.c characters.c component.c control.c merging.c normalizer.c pattern.c
          postprocessor.c pretokenizer.c spelling.c stream.c tokenizer.c tokenizer_config.c
          vocabulary.c
  USES felsic_base PkgConfig::PCRE2 PkgConfig::UTF8PROC)
