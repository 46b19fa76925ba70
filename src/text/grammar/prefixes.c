#include "text/grammar/prefixes.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST_FORK = 64 }; /* texts that still agree there are followed side by side */

/* The text that a way begins with, which is empty if it begins otherwise. */
static const rule *opening(const member *way) {
    static const rule none = {.text = ""};
    const rule *first = way->rule;
    if (first->kind == RULE_SEQUENCE && first->count) first = first->parts[0];
    return first->kind == RULE_TEXT && !first->mark ? first : &none;
}

/* The way without the first `offset` bytes of that text. */
static const rule *rest_of(builder *b, const member *way, int offset) {
    if (offset == 0) return way->rule;
    const rule *text = opening(way), *whole = way->rule;
    const rule *rest = rule_bytes(b, text->text + offset, text->count - offset);
    if (whole == text) return rest;
    return SEQUENCE(b, rest, rule_sequence(b, whole->parts + 1, whole->count - 1));
}

static int compare_openings(const void *first, const void *second) {
    const rule *a = opening(first), *b = opening(second);
    int order = memcmp(a->text, b->text, min_int(a->count, b->count));
    return order ? order : a->count - b->count;
}

/* -1 past the text's end. */
static int byte_at(const member *way, int offset) {
    const rule *text = opening(way);
    return offset < text->count ? (uint8_t)text->text[offset] : -1;
}

static const rule *subtree(builder *b, const member *ways, int count, int offset, int depth,
                           bool gated);

/* The ways are sorted, and agree before `offset`. */
static const rule *fork_ways(builder *b, const member *ways, int count, int offset, int depth,
                             bool gated) {
    int fork = offset;
    while (byte_at(ways, fork) >= 0 && byte_at(ways, fork) == byte_at(ways + count - 1, fork))
        fork++;
    builder_spend(b, count);
    rule_list branches = {0};
    for (int start = 0, end; start < count; start = end) {
        int byte = depth < DEEPEST_FORK ? byte_at(ways + start, fork) : -1;
        end = start + 1;
        while (byte >= 0 && end < count && byte_at(ways + end, fork) == byte) end++;
        rule_list_add(b, &branches, subtree(b, ways + start, end - start, fork, depth + 1, gated));
    }
    const rule *choice = rule_choice(b, branches.items, branches.count);
    if (fork == offset) return choice;
    return SEQUENCE(b, rule_bytes(b, opening(ways)->text + offset, fork - offset), choice);
}

static const rule *subtree(builder *b, const member *ways, int count, int offset, int depth,
                           bool gated) {
    const rule *made =
        count == 1 ? rest_of(b, ways, offset) : fork_ways(b, ways, count, offset, depth, gated);
    return gated ? rule_gate(b, ways, count, made) : made;
}

static const rule *tree_of(builder *b, const member *ways, int count, bool gated) {
    member *sorted = builder_allocate(b, count, sizeof *sorted);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (ways[i].rule) sorted[kept++] = ways[i];
    qsort(sorted, kept, sizeof *sorted, compare_openings);
    return kept ? subtree(b, sorted, kept, 0, 0, gated) : NULL;
}

const rule *choice_by_prefixes(builder *b, rule_list ways) {
    member *members = builder_allocate(b, ways.count, sizeof *members);
    for (int i = 0; i < ways.count; i++) members[i].rule = ways.items[i];
    return tree_of(b, members, ways.count, false);
}

const rule *members_by_prefixes(builder *b, member *members, int count, const rule *separator,
                                int least, int most) {
    int required = 0, skippable = 0;
    for (int i = count - 1; i >= 0; i--) {
        members[i].place = i;
        members[i].required_left = required += members[i].role == MEMBER_REQUIRED;
    }
    uint64_t bit = 1;
    for (member *each = members; each < members + count; each++) {
        if (each->role != MEMBER_OPTIONAL) continue;
        each->bit = bit;
        skippable += !bit;
        bit <<= 1;
    }
    /* Skipping too many of those would be a dead end. */
    if (skippable && least > max_int(required, 1))
        builder_decline(b, "minProperties or minItems is not supported among over 64 choices");
    return rule_members(b, members, count, tree_of(b, members, count, true), separator, least,
                        most);
}
