#include "text/template/split.h"

/* The offset of the first whitespace, or of the end of the last; STR_NOT_FOUND without any. */
static size_t find_space(jinja *j, str text, bool from_right) {
    for (size_t at = from_right ? text.length : 0; at != (from_right ? 0 : text.length);) {
        jinja_spend(j, 1);
        size_t edge = at;
        if (code_point_is_space(from_right ? str_previous(text, &at) : str_next(text, &at)))
            return edge;
    }
    return STR_NOT_FOUND;
}

static size_t find_cut(jinja *j, str text, const str *separator, bool from_right) {
    if (!separator) return find_space(j, text, from_right);
    return from_right ? str_find_last(j, text, *separator) : str_find(j, text, 0, *separator);
}

/* Gives the pieces in the order that it meets them. */
static list split(jinja *j, str rest, const str *separator, int64_t limit, bool from_right) {
    if (separator && !separator->length) jinja_reject(j, "cannot split at an empty string");
    list pieces = {0};
    for (int64_t cuts = 0;; cuts++) {
        if (!separator) rest = str_strip(j, rest, NULL, from_right ? STRIP_RIGHT : STRIP_LEFT);
        size_t cut = cuts == limit ? STR_NOT_FOUND : find_cut(j, rest, separator, from_right);
        if (cut == STR_NOT_FOUND) break;
        str before = str_part(rest, 0, cut);
        str after = str_part(rest, cut + (separator ? separator->length : 0), rest.length);
        list_push(j, &pieces, string_value(j, from_right ? after : before));
        rest = from_right ? before : after;
    }
    if (separator || rest.length) list_push(j, &pieces, string_value(j, rest));
    return pieces;
}

list split_from_left(jinja *j, str text, const str *separator, int64_t limit) {
    return split(j, text, separator, limit, false);
}

list split_from_right(jinja *j, str text, const str *separator, int64_t limit) {
    return list_reversed(j, split(j, text, separator, limit, true));
}

static bool ends_line(int32_t c) {
    return (c >= '\n' && c <= '\r') || (c >= 0x1c && c <= 0x1e) || c == 0x85 || c == 0x2028 ||
           c == 0x2029;
}

list split_lines(jinja *j, str text, bool keep_ends) {
    jinja_spend(j, text.length);
    list lines = {0};
    size_t start = 0;
    for (size_t at = 0; at < text.length;) {
        size_t end = at;
        if (!ends_line(str_next(text, &at))) continue;
        at += str_has_at(text, end, str_literal("\r\n"));
        list_push(j, &lines, string_value(j, str_part(text, start, keep_ends ? at : end)));
        start = at;
    }
    if (start < text.length)
        list_push(j, &lines, string_value(j, str_part(text, start, text.length)));
    return lines;
}
