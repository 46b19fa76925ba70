#include "text/template/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

typedef struct {
    jinja *j;
    str source; /* followed by a NUL, so one may look a byte ahead */
    size_t at;
    lexeme *last;
} lexer;

static char peek(const lexer *l, size_t ahead) {
    if (l->at + ahead >= l->source.length) return '\0';
    return l->source.bytes[l->at + ahead];
}

static bool is_at(const lexer *l, const char *text) {
    return str_has_at(l->source, l->at, str_literal(text));
}

static void advance_to(lexer *l, size_t end) {
    for (; l->at < end; l->at++) l->j->line += l->source.bytes[l->at] == '\n';
}

static bool skip(lexer *l, const char *text) {
    if (!is_at(l, text)) return false;
    advance_to(l, l->at + strlen(text));
    return true;
}

static void skip_spaces(lexer *l) {
    str rest = str_part(l->source, l->at, l->source.length);
    advance_to(l, l->source.length - str_strip(l->j, rest, NULL, STRIP_LEFT).length);
}

static void emit(lexer *l, lexeme_kind kind, str spelling, value constant) {
    lexeme *added = jinja_allocate(l->j, 1, sizeof *added);
    *added = (lexeme){kind, l->j->line, spelling, constant, NULL};
    l->last->next = added;
    l->last = added;
}

/* Emits the source up to `end`, and moves there. */
static void take(lexer *l, lexeme_kind kind, size_t end, value constant) {
    emit(l, kind, str_part(l->source, l->at, end), constant);
    advance_to(l, end);
}

static size_t word_end(const lexer *l, size_t at) {
    while (isalnum((unsigned char)l->source.bytes[at]) || l->source.bytes[at] == '_') at++;
    return at;
}

static size_t digits_end(const char *source, size_t at) {
    while (isdigit((unsigned char)source[at])) at++;
    return source[at] == '_' && isdigit((unsigned char)source[at + 1])
               ? at + strspn(source + at, "_0123456789")
               : at;
}

static size_t float_end(const char *source, size_t at) {
    if (source[at] == '.' && isdigit((unsigned char)source[at + 1]))
        at = digits_end(source, at + 1);
    if (source[at] != 'e' && source[at] != 'E') return at;
    size_t exponent = at + 1 + (source[at + 1] == '+' || source[at + 1] == '-');
    return isdigit((unsigned char)source[exponent]) ? digits_end(source, exponent) : at;
}

static void lex_number(lexer *l) {
    const char *source = l->source.bytes;
    int prefix = peek(l, 0) == '0' ? tolower((unsigned char)peek(l, 1)) : 0;
    int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    size_t start = base == 10 ? l->at : l->at + 2;
    size_t whole = base == 10 ? digits_end(source, start) : word_end(l, start);
    /* After a dot, as in `rows.0.1`, digits are an index. */
    size_t end = base == 10 && source[l->at - 1] != '.' ? float_end(source, whole) : whole;
    str plain = str_replace(l->j, str_part(l->source, start, end), str_literal("_"), STR_EMPTY, -1);
    const char *digits = str_terminated(l->j, plain);
    char *rest;
    errno = 0;
    value number =
        end > whole ? float_value(strtod(digits, &rest)) : int_value(strtoll(digits, &rest, base));
    if (*rest || rest == digits || (errno && end == whole))
        jinja_reject(l->j, "the number %s is malformed or too large", digits);
    take(l, LEXEME_CONSTANT, end, number);
}

static int32_t lex_escape_digits(lexer *l, int base, size_t fewest, size_t most) {
    char digits[9] = {0};
    size_t count = 0;
    for (; count < most; count++) {
        char c = peek(l, count);
        if (base == 8 ? c < '0' || c > '7' : !isxdigit((unsigned char)c)) break;
        digits[count] = c;
    }
    long long code_point = strtoll(digits, NULL, base);
    if (count < fewest || code_point > INT32_MAX || !utf8proc_codepoint_valid((int32_t)code_point))
        jinja_reject(l->j, "a malformed escape in a string");
    l->at += count;
    return (int32_t)code_point;
}

/* What follows a backslash. Python keeps the backslash of an escape that it does not know. */
static int32_t lex_escape(lexer *l) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char c = peek(l, 0);
    const char *known = c ? strchr(letters, c) : NULL;
    if (known) {
        l->at++;
        return meanings[known - letters];
    }
    if (c >= '0' && c <= '7') return lex_escape_digits(l, 8, 1, 3);
    if (skip(l, "x")) return lex_escape_digits(l, 16, 2, 2);
    if (skip(l, "u")) return lex_escape_digits(l, 16, 4, 4);
    if (skip(l, "U")) return lex_escape_digits(l, 16, 8, 8);
    if (c == 'N') jinja_fail(l->j, FELSIC_UNSUPPORTED, "the escape \\N is not supported");
    return '\\';
}

static void lex_string(lexer *l) {
    const char quote[] = {peek(l, 0), '\0'};
    int first_line = l->j->line;
    size_t start = l->at++;
    str text = STR_EMPTY;
    while (!skip(l, quote)) {
        if (l->at == l->source.length) {
            l->j->line = first_line;
            jinja_reject(l->j, "a string is never closed");
        }
        if (skip(l, "\\\n")) continue;
        int32_t code_point = str_next(l->source, &l->at);
        l->j->line += code_point == '\n';
        if (code_point == '\\') code_point = lex_escape(l);
        str_append_code_point(l->j, &text, code_point, ORIGIN_TRUSTED);
    }
    /* Without spare room, which renders on other threads would share. */
    emit(l, LEXEME_CONSTANT, str_part(l->source, start, l->at),
         string_value(l->j, str_part(text, 0, text.length)));
}

/* Returns the change in the depth of brackets. */
static int lex_symbol(lexer *l) {
    static const char *const pairs[] = {"//", "**", "==", "!=", "<=", ">="};
    char c = peek(l, 0);
    size_t length = 1;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) length += is_at(l, pairs[i]);
    if (length == 1 && (!c || !strchr("+-*/%~[](){}<>=.:|,", c))) {
        str shown = str_part(l->source, l->at, str_skip(l->j, l->source, l->at, 1));
        jinja_reject(l->j, "unexpected character '%.*s'", STR_SHOWN(shown));
    }
    take(l, LEXEME_SYMBOL, l->at + length, NONE);
    return (strchr("([{", c) != NULL) - (strchr(")]}", c) != NULL);
}

/* Skips `close`, if it is next, and the whitespace that it trims. */
static bool skip_tag_end(lexer *l, const char *close) {
    bool is_block = close[0] != '}';
    char sign = peek(l, 0);
    size_t sign_length = sign == '-' || (sign == '+' && is_block);
    if (!str_has_at(l->source, l->at + sign_length, str_literal(close))) return false;
    l->at += sign_length + 2;
    if (sign == '-') skip_spaces(l);
    if (is_block && !sign_length) skip(l, "\n");
    return true;
}

static void lex_tag(lexer *l, const char *open, const char *close) {
    emit(l, LEXEME_SYMBOL, str_literal(open), NONE);
    for (int brackets = 0;;) {
        skip_spaces(l);
        int line = l->j->line;
        if (brackets <= 0 && skip_tag_end(l, close)) {
            emit(l, LEXEME_SYMBOL, str_literal(close), NONE);
            l->last->line = line;
            return;
        }
        if (l->at == l->source.length) jinja_reject(l->j, "a '%s' is never closed", open);
        char c = peek(l, 0);
        size_t end = word_end(l, l->at);
        if (isdigit((unsigned char)c))
            lex_number(l);
        else if (end > l->at)
            take(l, LEXEME_NAME, end, string_value(l->j, str_part(l->source, l->at, end)));
        else if (c == '"' || c == '\'')
            lex_string(l);
        else
            brackets += lex_symbol(l);
    }
}

static void skip_comment(lexer *l) {
    size_t end = str_find(l->j, l->source, l->at, str_literal("#}"));
    if (end == STR_NOT_FOUND) jinja_reject(l->j, "a comment is never closed");
    bool is_signed =
        end > l->at && (l->source.bytes[end - 1] == '-' || l->source.bytes[end - 1] == '+');
    advance_to(l, end - is_signed);
    skip_tag_end(l, "#}");
}

/* Emits the text before the tag at `end`, less what the tag trims. */
static void lex_text(lexer *l, size_t end) {
    const char *tag = l->source.bytes + end;
    str text = str_part(l->source, l->at, end);
    if (end < l->source.length && tag[2] == '-') {
        text = str_strip(l->j, text, NULL, STRIP_RIGHT);
    } else if (end < l->source.length && tag[2] != '+' && tag[1] != '{') {
        size_t indent = end;
        while (indent > l->at && l->source.bytes[indent - 1] != '\n') indent--;
        bool starts_line = indent == 0 || l->source.bytes[indent - 1] == '\n';
        if (starts_line &&
            !str_strip(l->j, str_part(l->source, indent, end), NULL, STRIP_LEFT).length)
            text.length = indent - l->at;
    }
    if (text.length) emit(l, LEXEME_TEXT, text, string_value(l->j, text));
    advance_to(l, end);
}

static size_t find_tag(const lexer *l, size_t at) {
    const char *source = l->source.bytes;
    for (; at < l->source.length; at++)
        if (source[at] == '{' && source[at + 1] && strchr("{%#", source[at + 1])) break;
    return at;
}

static void skip_tag_start(lexer *l) {
    l->at += 2;
    if (!skip(l, "-")) skip(l, "+");
}

/* Whether the tag at `at` is {% NAME %}. */
static bool is_bare_tag(const lexer *l, size_t at, const char *name) {
    lexer ahead = *l;
    ahead.at = at;
    if (!is_at(&ahead, "{%")) return false;
    int line = l->j->line;
    skip_tag_start(&ahead);
    skip_spaces(&ahead);
    bool named = skip(&ahead, name);
    skip_spaces(&ahead);
    bool closed = skip_tag_end(&ahead, "%}");
    l->j->line = line;
    return named && closed;
}

static void lex_raw(lexer *l) {
    advance_to(l, str_find(l->j, l->source, l->at, str_literal("%}")) + 2);
    if (l->source.bytes[l->at - 3] == '-') skip_spaces(l);
    size_t end = find_tag(l, l->at);
    for (; !is_bare_tag(l, end, "endraw"); end = find_tag(l, end + 1))
        if (end == l->source.length) jinja_reject(l->j, "a raw block is never closed");
    lex_text(l, end);
    while (!skip_tag_end(l, "%}")) advance_to(l, l->at + 1);
}

/* Jinja reads every kind of line ending as \n, and drops a last one. */
static str normalize_line_endings(jinja *j, str source) {
    source = str_replace(j, source, str_literal("\r\n"), str_literal("\n"), -1);
    source = str_replace(j, source, str_literal("\r"), str_literal("\n"), -1);
    if (source.length && source.bytes[source.length - 1] == '\n') source.length--;
    return (str){.bytes = str_terminated(j, source), .length = source.length};
}

const lexeme *lex_template(jinja *j, str source) {
    if (!str_is_utf8(source)) jinja_reject(j, "the chat template is not valid UTF-8");
    lexeme head = {0};
    lexer l = {j, normalize_line_endings(j, source), 0, &head};
    j->line = 1;
    for (;;) {
        lex_text(&l, find_tag(&l, l.at));
        if (l.at == l.source.length) break;
        if (is_bare_tag(&l, l.at, "raw")) {
            lex_raw(&l);
            continue;
        }
        char kind = peek(&l, 1);
        skip_tag_start(&l);
        if (kind == '#')
            skip_comment(&l);
        else
            lex_tag(&l, kind == '{' ? "{{" : "{%", kind == '{' ? "}}" : "%}");
    }
    emit(&l, LEXEME_END, str_literal("the end of the template"), NONE);
    return head.next;
}
