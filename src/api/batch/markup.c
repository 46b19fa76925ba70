#include "api/batch/markup.h"

#include <stdio.h>
#include <string.h>

static const char FENCE[] = "```";

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool read_tag(const char *at, const char *end, markup_tag *tag) {
    tag->whole.start = at++;
    tag->closes = at < end && *at == '/';
    at += tag->closes;
    size_t length = 0;
    for (; at < end && length + 1 < sizeof tag->name; at++) {
        char c = (char)(*at >= 'A' && *at <= 'Z' ? *at | 32 : *at);
        if (!is_one_of(c, "abcdefghijklmnopqrstuvwxyz0123456789_")) break;
        tag->name[length++] = c;
    }
    tag->name[length] = '\0';
    if (at < end && is_one_of(*at, " /") && tag_is(tag, " table tr td th br "))
        while (at < end && !is_one_of(*at, "<>")) at++;
    if (!length || at == end || *at != '>') return false;
    tag->whole.end = at + 1;
    return true;
}

bool markup_next(passage *rest, markup_tag *tag) {
    if (rest->start == rest->end) return false;
    const char *at = rest->start;
    while (at < rest->end && (*at != '<' || !read_tag(at, rest->end, tag))) at++;
    if (at == rest->end) *tag = (markup_tag){.whole = {at, at}};
    tag->before = (passage){rest->start, at};
    rest->start = tag->whole.end;
    return true;
}

bool tag_is(const markup_tag *tag, const char *names) {
    char word[sizeof tag->name + 2];
    snprintf(word, sizeof word, " %.*s ", (int)strcspn(tag->name, "0123456789"), tag->name);
    return strstr(names, word);
}

passage passage_of(const char *text) {
    return (passage){text, text + strlen(text)};
}

passage passage_trimmed(passage text) {
    while (text.start < text.end && is_one_of(*text.start, " \t\r\n")) text.start++;
    while (text.start < text.end && is_one_of(text.end[-1], " \t\r\n")) text.end--;
    return text;
}

const char *passage_find(passage text, const char *part) {
    return memmem(text.start, passage_length(text), part, strlen(part));
}

passage passage_next_line(passage *rest) {
    const char *end = passage_find(*rest, "\n");
    passage line = {rest->start, end ? end : rest->end};
    rest->start = end ? end + 1 : rest->end;
    return passage_trimmed(line);
}

passage passage_unfenced(passage text) {
    const char *fence = passage_find(text, FENCE);
    if (!fence) return text;
    text.start = fence;
    passage_next_line(&text);
    for (passage rest = text; (fence = passage_find(rest, FENCE)); text.end = fence)
        rest.start = fence + strlen(FENCE);
    return text;
}
