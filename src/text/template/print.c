#include "text/template/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* The fewest digits that read back exactly. */
static void write_finite_float(jinja *j, str *out, double real) {
    char text[32];
    int decimals = 0;
    for (;; decimals++) {
        jinja_spend(j, 16);
        snprintf(text, sizeof text, "%.*e", decimals, real);
        if (strtod(text, NULL) == real) break;
    }
    int exponent = (int)strtol(text + strcspn(text, "e") + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        str_append_literal(j, out, text);
    else
        str_printf(j, out, ORIGIN_TRUSTED, "%.*f", max_int(decimals - exponent, 1), real);
}

static void write_float(jinja *j, str *out, double real, const char *nan, const char *infinity) {
    if (isfinite(real))
        write_finite_float(j, out, real);
    else
        str_printf(j, out, ORIGIN_TRUSTED, "%s%s", real < 0 ? "-" : "",
                   isnan(real) ? nan : infinity);
}

/* Writes a backslash escape when the code point is among `plain`; `letters` has one for each. */
static bool write_short_escape(jinja *j, str *out, int32_t code_point, uint8_t origin,
                               const char *plain, const char *letters) {
    const char *found = code_point > 0 && code_point < 128 ? strchr(plain, code_point) : NULL;
    if (found) str_printf(j, out, origin, "\\%c", letters[found - plain]);
    return found != NULL;
}

static bool is_printable(int32_t code_point) {
    utf8proc_category_t category = utf8proc_category(code_point);
    return code_point == ' ' ||
           (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

static void write_string_repr(jinja *j, str *out, str text) {
    jinja_spend(j, text.length);
    bool has_single = memchr(text.bytes, '\'', text.length);
    char quote = has_single && !memchr(text.bytes, '"', text.length) ? '"' : '\'';
    const char plain[] = {'\\', '\n', '\r', '\t', quote, 0};
    const char letters[] = {'\\', 'n', 'r', 't', quote, 0};
    str_append_code_point(j, out, quote, ORIGIN_TRUSTED);
    for (size_t offset = 0; offset < text.length;) {
        uint8_t origin = str_origin(text, offset);
        int32_t c = str_next(text, &offset);
        if (write_short_escape(j, out, c, origin, plain, letters)) continue;
        if (is_printable(c))
            str_append_code_point(j, out, c, origin);
        else
            str_printf(j, out, origin,
                       c < 0x100     ? "\\x%02x"
                       : c < 0x10000 ? "\\u%04x"
                                     : "\\U%08x",
                       (unsigned)c);
    }
    str_append_code_point(j, out, quote, ORIGIN_TRUSTED);
}

static void write_repr(jinja *j, str *out, value v);

/* `keys` is NULL but for a dict. */
static void write_items_repr(jinja *j, str *out, const char *open, const list *keys,
                             const list *items, const char *close) {
    str_append_literal(j, out, open);
    for (size_t i = 0; i < items->count; i++) {
        if (i) str_append_literal(j, out, ", ");
        if (keys) {
            write_repr(j, out, keys->items[i]);
            str_append_literal(j, out, ": ");
        }
        write_repr(j, out, items->items[i]);
    }
    str_append_literal(j, out, close);
}

static void write_repr(jinja *j, str *out, value v) {
    jinja_enter(j);
    switch (v.kind) {
    case VALUE_UNDEFINED:
        str_append_literal(j, out, "Undefined");
        break;
    case VALUE_NONE:
        str_append_literal(j, out, "None");
        break;
    case VALUE_BOOL:
        str_append_literal(j, out, v.integer ? "True" : "False");
        break;
    case VALUE_INT:
        str_printf(j, out, ORIGIN_TRUSTED, "%" PRId64, v.integer);
        break;
    case VALUE_FLOAT:
        write_float(j, out, v.real, "nan", "inf");
        break;
    case VALUE_STRING:
        write_string_repr(j, out, *v.string);
        break;
    case VALUE_LIST:
        write_items_repr(j, out, "[", NULL, v.list, "]");
        break;
    case VALUE_TUPLE:
        write_items_repr(j, out, "(", NULL, v.list, v.list->count == 1 ? ",)" : ")");
        break;
    case VALUE_DICT:
        write_items_repr(j, out, "{", &v.dict->keys, &v.dict->values, "}");
        break;
    case VALUE_NAMESPACE:
        write_items_repr(j, out, "<Namespace {", &v.dict->keys, &v.dict->values, "}>");
        break;
    default:
        jinja_fail(j, FELSIC_UNSUPPORTED, "cannot print %s", value_type_name(v));
    }
    jinja_leave(j);
}

str print_value(jinja *j, value v) {
    if (v.kind == VALUE_STRING) return expect_string(j, v);
    str text = STR_EMPTY;
    if (v.kind != VALUE_UNDEFINED) write_repr(j, &text, v);
    return text;
}

str print_joined(jinja *j, list items, str separator) {
    jinja_spend(j, items.count);
    str text = STR_EMPTY;
    for (size_t i = 0; i < items.count; i++) {
        if (i) str_append(j, &text, separator);
        str_append(j, &text, print_value(j, items.items[i]));
    }
    return text;
}

static void write_json_string(jinja *j, str *out, str text, bool ensure_ascii) {
    jinja_spend(j, text.length);
    str_append_literal(j, out, "\"");
    for (size_t offset = 0; offset < text.length;) {
        uint8_t origin = str_origin(text, offset);
        int32_t c = str_next(text, &offset);
        if (write_short_escape(j, out, c, origin, "\"\\\n\r\t\b\f", "\"\\nrtbf")) continue;
        if (c >= ' ' && (c <= '~' || !ensure_ascii))
            str_append_code_point(j, out, c, origin);
        else if (c < 0x10000)
            str_printf(j, out, origin, "\\u%04x", c);
        else
            str_printf(j, out, origin, "\\u%04x\\u%04x", 0xd800 + ((c - 0x10000) >> 10),
                       0xdc00 + (c & 0x3ff));
    }
    str_append_literal(j, out, "\"");
}

static void write_json_line_break(jinja *j, str *out, const json_style *style, int level) {
    if (!style->indent) return;
    jinja_spend(j, (size_t)level);
    str_append_literal(j, out, "\n");
    for (int i = 0; i < level; i++) str_append(j, out, *style->indent);
}

static void write_json_key(jinja *j, str *out, value key, const json_style *style) {
    if (key.kind != VALUE_STRING && key.kind != VALUE_NONE && !is_number(key))
        value_reject(j, key, "a JSON key");
    str text = key.kind == VALUE_STRING ? *key.string : print_json(j, key, style);
    write_json_string(j, out, text, style->ensure_ascii);
    str_append(j, out, style->key_separator);
}

static void write_json(jinja *j, str *out, value v, const json_style *style, int level);

static void write_json_container(jinja *j, str *out, value v, const json_style *style, int level) {
    bool is_object = v.kind == VALUE_DICT;
    list keys = value_items(j, v), items = is_object ? v.dict->values : keys;
    if (is_object && style->sort_keys) {
        items = list_sorted(j, items, keys, false);
        keys = list_sorted(j, keys, keys, false);
    }
    str_append_literal(j, out, is_object ? "{" : "[");
    for (size_t i = 0; i < items.count; i++) {
        if (i) str_append(j, out, style->item_separator);
        write_json_line_break(j, out, style, level + 1);
        if (is_object) write_json_key(j, out, keys.items[i], style);
        write_json(j, out, items.items[i], style, level + 1);
    }
    if (items.count) write_json_line_break(j, out, style, level);
    str_append_literal(j, out, is_object ? "}" : "]");
}

static void write_json(jinja *j, str *out, value v, const json_style *style, int level) {
    jinja_enter(j);
    if (v.kind == VALUE_NONE)
        str_append_literal(j, out, "null");
    else if (v.kind == VALUE_BOOL)
        str_append_literal(j, out, v.integer ? "true" : "false");
    else if (v.kind == VALUE_INT)
        write_repr(j, out, v);
    else if (v.kind == VALUE_FLOAT)
        write_float(j, out, v.real, "NaN", "Infinity");
    else if (v.kind == VALUE_STRING)
        write_json_string(j, out, *v.string, style->ensure_ascii);
    else if (v.kind == VALUE_DICT || is_list_or_tuple(v))
        write_json_container(j, out, v, style, level);
    else
        value_reject(j, v, "something that JSON can hold");
    jinja_leave(j);
}

str print_json(jinja *j, value v, const json_style *style) {
    str text = STR_EMPTY;
    write_json(j, &text, v, style, 0);
    return text;
}

value print_markup(jinja *j, value v) {
    static const char *const entities[128] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&#34;", ['\''] = "&#39;"};
    if (v.markup) return v;
    str text = print_value(j, v), escaped = STR_EMPTY;
    jinja_spend(j, text.length);
    for (size_t offset = 0; offset < text.length;) {
        uint8_t origin = str_origin(text, offset);
        int32_t c = str_next(text, &offset);
        if (c < 128 && entities[c])
            str_printf(j, &escaped, origin, "%s", entities[c]);
        else
            str_append_code_point(j, &escaped, c, origin);
    }
    value result = string_value(j, escaped);
    result.markup = true;
    return result;
}

static value format_argument(jinja *j, list arguments, size_t index) {
    if (index >= arguments.count) jinja_reject(j, "too few arguments for the format");
    return arguments.items[index];
}

str print_percent_format(jinja *j, str pattern, list arguments) {
    str out = STR_EMPTY;
    size_t used = 0, start = 0;
    for (size_t at; (at = str_find(j, pattern, start, str_literal("%"))) != STR_NOT_FOUND;) {
        str_append(j, &out, str_part(pattern, start, at));
        start = at + 1;
        int32_t conversion = str_next(pattern, &start);
        if (conversion == '%') {
            str_append(j, &out, str_part(pattern, at, at + 1));
            continue;
        }
        if (conversion != 's' && conversion != 'd')
            jinja_fail(j, FELSIC_UNSUPPORTED, "the format '%.*s' is not supported",
                       STR_SHOWN(pattern));
        value item = format_argument(j, arguments, used++);
        if (conversion == 'd') item = int_value(expect_integer(j, item));
        str_append(j, &out, print_value(j, item));
    }
    if (used < arguments.count) jinja_reject(j, "too many arguments for the format");
    str_append(j, &out, str_part(pattern, start, pattern.length));
    return out;
}

static value brace_field(jinja *j, str field, list positional, const dict *named, size_t *used) {
    const char *name = str_terminated(j, field);
    if (!field.length) return format_argument(j, positional, (*used)++);
    if (strspn(name, "0123456789") == field.length)
        return format_argument(j, positional, strtoul(name, NULL, 10));
    const value *found = dict_find_name(j, named, name);
    if (!found) jinja_fail(j, FELSIC_UNSUPPORTED, "cannot fill the format field '{%s}'", name);
    return *found;
}

str print_brace_format(jinja *j, str pattern, list positional, const dict *named) {
    jinja_spend(j, pattern.length);
    str out = STR_EMPTY;
    size_t used = 0;
    for (size_t at = 0; at < pattern.length; at++) {
        char c = pattern.bytes[at];
        bool is_brace = c == '{' || c == '}';
        if (!is_brace || (at + 1 < pattern.length && pattern.bytes[at + 1] == c)) {
            str_append(j, &out, str_part(pattern, at, at + 1));
            at += is_brace;
            continue;
        }
        size_t end = str_find(j, pattern, at, str_literal("}"));
        if (end == at || end == STR_NOT_FOUND) jinja_reject(j, "a lone '%c' in the format", c);
        value item = brace_field(j, str_part(pattern, at + 1, end), positional, named, &used);
        str_append(j, &out, print_value(j, item));
        at = end;
    }
    return out;
}
