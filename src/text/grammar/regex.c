#include "text/grammar/regex.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* To fit a maxLength, several repeats may be cut short, but to no fewer extra turns than this. */
enum { LEAST_SPREAD = 24 };

typedef struct term {
    const rule *character;
    struct branch *group; /* if it is not a character */
    int least, most;
    struct term *next;
} term;

typedef struct branch {
    term *terms;
    struct branch *next;
} branch;

typedef struct {
    builder *b;
    const char *at, *end;
    spelling how;
    int variable_terms;
} regex_parser;

static _Noreturn void decline(const regex_parser *p, const char *what) {
    builder_decline(p->b, "\"pattern\" has %s, which is not supported", what);
}

static bool take(regex_parser *p, const char *text) {
    size_t length = strlen(text);
    if (strncmp(p->at, text, length) != 0) return false;
    p->at += length;
    return true;
}

static int32_t take_character(regex_parser *p) {
    if (p->at == p->end) builder_reject(p->b, "\"pattern\" is cut short");
    character next = character_first(p->at, p->end - p->at);
    p->at += next.length;
    return next.code;
}

static int32_t take_hexadecimal(regex_parser *p, size_t digits) {
    char text[5] = {0};
    if (strspn(p->at, "0123456789abcdefABCDEF") < digits) decline(p, "an unusual \\x or \\u");
    p->at += digits;
    return (int32_t)strtol(memcpy(text, p->at - digits, digits), NULL, 16);
}

/* Dialects differ on the characters past ASCII. `generous` takes those that any of them might. */
static void add_shorthand(builder *b, character_set *set, int letter, bool generous) {
    static const code_range unusual_spaces[] = {
        {0x1C, 0x1F},     {0x85, 0x85},     {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
        {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    if (isupper(letter)) {
        character_set opposite = {0};
        add_shorthand(b, &opposite, letter - 'A' + 'a', !generous);
        character_set rest = character_set_complement(b, opposite);
        for (int i = 0; i < rest.count; i++)
            character_set_add(b, set, rest.ranges[i].first, rest.ranges[i].last);
        return;
    }
    const char *pairs = letter == 'd' ? "09" : letter == 'w' ? "09AZaz__" : "\t\r  ";
    for (; *pairs; pairs += 2) character_set_add(b, set, pairs[0], pairs[1]);
    if (generous && letter != 's') character_set_add(b, set, 0x80, LAST_CODE_POINT);
    for (size_t i = 0; generous && letter == 's' && i < COUNT_OF(unusual_spaces); i++)
        character_set_add(b, set, unusual_spaces[i].first, unusual_spaces[i].last);
}

/* One character, or -1 after adding a shorthand such as \d to `set`. */
static int32_t take_member(regex_parser *p, character_set *set, bool negated) {
    static const char letters[] = "fnrtv", meanings[] = "\f\n\r\t\v";
    bool escaped = take(p, "\\");
    int32_t code = take_character(p);
    if (!escaped || code > 0x7F || !isalnum(code)) return code;
    if (strchr(letters, code)) return meanings[strchr(letters, code) - letters];
    if (code == 'x' || code == 'u') return take_hexadecimal(p, code == 'x' ? 2 : 4);
    if (!strchr("dDwWsS", code)) decline(p, (char[]){'\\', (char)code, '\0'});
    add_shorthand(p->b, set, code, negated);
    return -1;
}

static character_set take_class(regex_parser *p) {
    character_set set = {0};
    bool negated = take(p, "^");
    if (*p->at == ']') decline(p, "a class that begins with ]");
    while (!take(p, "]")) {
        int32_t first = take_member(p, &set, negated), last = first;
        if (first < 0) continue;
        if (p->at[0] == '-' && p->at[1] != ']' && take(p, "-"))
            last = take_member(p, &set, negated);
        if (last < first) builder_reject(p->b, "\"pattern\" has a range that is out of order");
        character_set_add(p->b, &set, first, last);
    }
    return negated ? character_set_complement(p->b, set) : set;
}

static character_set take_set(regex_parser *p) {
    if (take(p, "[")) return take_class(p);
    character_set set = {0};
    if (take(p, ".")) {
        character_set_add(p->b, &set, '\n', '\n');
        character_set_add(p->b, &set, '\r', '\r');
        character_set_add(p->b, &set, 0x2028, 0x2029);
        return character_set_complement(p->b, set);
    }
    if (strchr("^$", *p->at)) decline(p, "an anchor that is not at its start or end");
    if (strchr("*+?", *p->at)) decline(p, "a repeat of nothing or of a repeat");
    int32_t code = take_member(p, &set, false);
    if (code >= 0) character_set_add(p->b, &set, code, code);
    return set;
}

static int take_count(regex_parser *p, int otherwise) {
    if (!isdigit((unsigned char)*p->at)) return otherwise;
    char *end;
    long count = strtol(p->at, &end, 10);
    p->at = end;
    return count < UNBOUNDED ? (int)count : UNBOUNDED;
}

static void take_repeat(regex_parser *p, term *self) {
    char sign = *p->at;
    if (take(p, "*") || take(p, "+") || take(p, "?")) {
        self->least = sign == '+';
        self->most = sign == '?' ? 1 : UNBOUNDED;
    } else if (sign == '{' && (isdigit((unsigned char)p->at[1]) || p->at[1] == ',') &&
               take(p, "{")) {
        self->least = take_count(p, -1);
        self->most = take(p, ",") ? take_count(p, UNBOUNDED) : self->least;
        if (!take(p, "}") || self->least < 0 || self->least > self->most)
            builder_reject(p->b, "\"pattern\" has a malformed {least,most}");
    } else {
        return;
    }
    take(p, "?");
    p->variable_terms += self->least < self->most;
}

static branch *take_branches(regex_parser *p, bool outermost);

static branch *take_group(regex_parser *p) {
    if (take(p, "?P<") || (strncmp(p->at, "?<", 2) == 0 && !strchr("=!", p->at[2])))
        while (take_character(p) != '>') continue;
    else if (!take(p, "?:") && *p->at == '?')
        decline(p, "a lookahead, a lookbehind or flags");
    branch *group = take_branches(p, false);
    if (!take(p, ")")) builder_reject(p->b, "\"pattern\" lacks a )");
    return group;
}

static term *take_term(regex_parser *p) {
    term *self = builder_allocate(p->b, 1, sizeof *self);
    self->least = self->most = 1;
    if (take(p, "("))
        self->group = take_group(p);
    else
        self->character = spell_character(p->b, take_set(p), p->how);
    take_repeat(p, self);
    return self;
}

/* Without an anchor, any text may come before or after. */
static term **pad(regex_parser *p, term **link) {
    *link = builder_allocate(p->b, 1, sizeof **link);
    **link = (term){.character = spell_any_character(p->b, p->how), .most = UNBOUNDED};
    p->variable_terms++;
    return &(*link)->next;
}

static bool ends_branch(const char *at) {
    return !*at || *at == '|' || *at == ')';
}

static branch *take_branches(regex_parser *p, bool outermost) {
    builder_enter(p->b);
    branch *first = NULL, **next = &first;
    do {
        *next = builder_allocate(p->b, 1, sizeof **next);
        term **link = &(*next)->terms;
        if (outermost && !take(p, "^")) link = pad(p, link);
        while (!ends_branch(p->at) && !(outermost && *p->at == '$' && ends_branch(p->at + 1))) {
            *link = take_term(p);
            link = &(*link)->next;
        }
        if (outermost && !take(p, "$")) pad(p, link);
        next = &(*next)->next;
    } while (take(p, "|"));
    builder_leave(p->b);
    return first;
}

/* How the variable repeats are narrowed: to from `extra` to `spread` turns above their least. */
typedef struct {
    int extra, spread;
} narrowing;

static int turns(const term *self, int above_least) {
    return above_least < self->most - self->least ? self->least + above_least : self->most;
}

static double times(int count, double length) {
    return count == 0 || length == 0 ? 0 : count == UNBOUNDED ? INFINITY : count * length;
}

static double extreme_length(const branch *group, int above_least, bool longest) {
    double extreme = longest ? 0 : INFINITY;
    for (; group; group = group->next) {
        double length = 0;
        for (const term *each = group->terms; each; each = each->next)
            length += times(turns(each, above_least),
                            each->group ? extreme_length(each->group, above_least, longest) : 1);
        extreme = longest ? fmax(extreme, length) : fmin(extreme, length);
    }
    return extreme;
}

/* The fewest turns above the least with which that length passes `length`; UNBOUNDED for none. */
static int turns_to_pass(const branch *group, bool longest, double length) {
    int low = 0, high = UNBOUNDED;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (extreme_length(group, middle, longest) > length)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static const rule *build(builder *b, const branch *group, narrowing fit) {
    rule_list ways = {0};
    for (; group; group = group->next) {
        rule_list parts = {0};
        for (const term *each = group->terms; each; each = each->next)
            rule_list_add(b, &parts,
                          rule_repeat(b, each->group ? build(b, each->group, fit) : each->character,
                                      turns(each, fit.extra), turns(each, fit.spread)));
        rule_list_add(b, &ways, rule_sequence(b, parts.items, parts.count));
    }
    return rule_choice(b, ways.items, ways.count);
}

const rule *regex_compile(builder *b, const char *pattern, int least, int most, spelling how) {
    regex_parser p = {.b = b, .at = pattern, .end = pattern + strlen(pattern), .how = how};
    const branch *whole = take_branches(&p, true);
    if (p.at < p.end) builder_reject(b, "\"pattern\" has a stray )");
    if (least > most || extreme_length(whole, 0, false) > most ||
        extreme_length(whole, UNBOUNDED, true) < least)
        return NULL;

    narrowing fit = {turns_to_pass(whole, false, least - 1), UNBOUNDED};
    if (most < UNBOUNDED && extreme_length(whole, UNBOUNDED, true) > most)
        fit.spread = turns_to_pass(whole, true, most) - 1;
    bool exact = p.variable_terms <= 1;
    if (fit.extra == UNBOUNDED || (fit.extra > 0 && !exact))
        builder_decline(b, "\"minLength\" is not supported together with this pattern or format");
    if (fit.spread < (exact ? fit.extra : LEAST_SPREAD))
        builder_decline(b, "\"maxLength\" is not supported together with this pattern or format");
    return build(b, whole, fit);
}
