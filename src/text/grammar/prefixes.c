#include "text/grammar/prefixes.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_FORK = 64 }; /* texts that still agree there are followed side by side */

static int compare_texts(const void *first, const void *second) {
    const rule *a = *(const rule *const *)first, *b = *(const rule *const *)second;
    int order = memcmp(a->text, b->text, min_int(a->count, b->count));
    return order ? order : a->count - b->count;
}

/* -1 past its end. */
static int byte_at(const rule *text, int offset) {
    return offset < text->count ? (uint8_t)text->text[offset] : -1;
}

/* The texts are sorted, and agree before `offset`. */
static const rule *endings(builder *b, const rule **texts, int count, int offset, int depth) {
    const rule *first = texts[0], *last = texts[count - 1];
    int fork = offset;
    while (fork < first->count && byte_at(first, fork) == byte_at(last, fork)) fork++;
    builder_spend(b, count);
    const rule *common = rule_bytes(b, first->text + offset, fork - offset);
    if (fork == last->count) return common;
    rule_list ways = {0};
    for (int start = 0, end; start < count; start = end) {
        end = start + 1;
        while (depth < DEEPEST_FORK && end < count &&
               byte_at(texts[end], fork) == byte_at(texts[start], fork))
            end++;
        rule_list_add(b, &ways, endings(b, texts + start, end - start, fork, depth + 1));
    }
    return SEQUENCE(b, common, rule_choice(b, ways.items, ways.count));
}

const rule *choice_by_prefixes(builder *b, rule_list ways) {
    rule_list others = {0};
    int count = 0;
    for (int i = 0; i < ways.count; i++) {
        if (ways.items[i] && ways.items[i]->kind == RULE_TEXT)
            ways.items[count++] = ways.items[i];
        else
            rule_list_add(b, &others, ways.items[i]);
    }
    if (count) {
        qsort(ways.items, count, sizeof *ways.items, compare_texts);
        rule_list_add(b, &others, endings(b, ways.items, count, 0, 0));
    }
    return rule_choice(b, others.items, others.count);
}
