#include "text/control.h"

#include <string.h>

/* A name that ends in * is a prefix. */
static const char *const TASK_TAGS[] = {"chart2*", "tables_*", NULL};
static const char *const DOCTAGS[] = {
    "caption",      "chart", "checkbox_*",      "ched",      "code",    "doctag",
    "ecel",         "fcel",  "footnote",        "form",      "formula", "group",
    "key_*",        "lcel",  "link_*",          "list_item", "loc_*",   "nl",
    "ordered_list", "otsl",  "page_*",          "paragraph", "picture", "rec_*",
    "references",   "rhed",  "section_header*", "smiles",    "srow",    "text",
    "title",        "ucel",  "unordered_list",  "value_*",   "xcel",    NULL,
};

/* Gemma's, which are not special. */
static const char *const HTML[] = {
    "b",  "blockquote", "caption", "code",  "em",     "h1",  "h2",  "h3",    "h4",
    "h5", "h6",         "i",       "s",     "strong", "sub", "sup", "table", "tbody",
    "td", "tfoot",      "th",      "thead", "tr",     "u",   NULL,
};

/* Whether `content` is <NAME> or </NAME> for a listed name. */
static bool is_listed_tag(const char *content, const char *const *names) {
    if (*content != '<') return false;
    const char *tag = content + (content[1] == '/' ? 2 : 1);
    for (; *names; names++) {
        size_t length = strcspn(*names, "*");
        bool prefix = (*names)[length] == '*';
        if (strncmp(tag, *names, length) == 0 && (prefix || strcmp(tag + length, ">") == 0))
            return true;
    }
    return false;
}

bool is_control_token(const char *content, bool special, markup_languages markup) {
    if (is_listed_tag(content, TASK_TAGS) || (markup.doctags && is_listed_tag(content, DOCTAGS)) ||
        (markup.html && !special && is_listed_tag(content, HTML)))
        return false;
    char first = content[strspn(content, " \t\r\n")];
    return special || first == '<' || first == '[';
}
