#include "text/grammar/schema.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "text/grammar/exclusion.h"
#include "text/grammar/literals.h"
#include "text/grammar/prefixes.h"
#include "text/grammar/regex.h"

enum { BUCKETS = 1024, MOST_MULTIPLES = 4096 };

static const struct {
    json_types types;
    spelling how;
} FORMS[] = {
    [AS_JSON] = {TYPE_ANY, SPELLED_IN_JSON},
    [AS_JSON_OBJECT] = {TYPE_OBJECT, SPELLED_IN_JSON},
    [AS_JSON_KEY] = {TYPE_STRING, SPELLED_IN_JSON},
    [AS_ELEMENTS] = {TYPE_OBJECT, SPELLED_BARE},
    [AS_BARE_STRING] = {TYPE_STRING, SPELLED_BARE},
    [AS_BARE_OTHER] = {TYPE_ANY & ~TYPE_STRING, SPELLED_BARE},
};

typedef struct compiled {
    conjunction schemas;
    value_form form;
    rule *rule;
    struct compiled *next;
} compiled;

/* Each conjunction is compiled once, which is also what ends a recursive $ref. */
typedef struct {
    builder *b;
    compiled *known[BUCKETS];
    const rule *any_number[2]; /* for numbers and for integers, once made */
} compiler;

static const rule *compile(compiler *c, conjunction schemas, value_form form);

static const rule *multiples(builder *b, number_range range, long double step) {
    number_range whole = number_range_of_integers(range);
    long double first = ceill(whole.low.value / step),
                count = floorl(whole.high.value / step) - first + 1;
    if (step < 1 || step != floorl(step) || !(count <= MOST_MULTIPLES) ||
        fabsl(first * step) > 1e15L)
        builder_decline(b,
                        "\"multipleOf\" is supported only if it is whole, and the bounds leave at "
                        "most %d multiples",
                        MOST_MULTIPLES);
    rule_list ways = {0};
    for (int i = 0; i < count; i++) {
        char text[48];
        snprintf(text, sizeof text, "%.0Lf", (first + i) * step);
        rule_list_add(b, &ways, rule_text(b, text));
    }
    return choice_by_prefixes(b, ways);
}

static const rule *number_rule(compiler *c, const conjunction *schemas, bool integers) {
    number_range range = conjunction_range(schemas);
    json_object *step = conjunction_only(schemas, "multipleOf");
    if (step && json_number(step) != 1) return multiples(c->b, range, json_number(step));
    if (step) integers = true;
    if (range.low.value > -INFINITY || range.high.value < INFINITY)
        return numerals_in(c->b, range, integers);
    if (!c->any_number[integers]) c->any_number[integers] = numerals_in(c->b, range, integers);
    return c->any_number[integers];
}

static const rule *string_rule(builder *b, const conjunction *schemas, spelling how) {
    /* Pydantic 2.12 offers a Decimal as a number, or as a string with such a lookahead. */
    static const char decimal[] = "^(?!^[-+.]*$)";
    const char *pattern = json_object_get_string(conjunction_only(schemas, "pattern"));
    const char *format = json_object_get_string(conjunction_only(schemas, "format"));
    if (pattern && strncmp(pattern, decimal, sizeof decimal - 1) == 0) return NULL;
    if (!pattern && format) pattern = regex_of_format(format);
    int least = conjunction_least(schemas, "minLength"),
        most = conjunction_most(schemas, "maxLength");
    return spell_string(b,
                        pattern ? regex_compile(b, pattern, least, most, how)
                                : rule_repeat(b, spell_any_character(b, how), least, most),
                        how);
}

static int fewer(int count, int taken) {
    return count == UNBOUNDED ? UNBOUNDED : max_int(0, count - taken);
}

static const rule *distinct_items(const conjunction *schemas, int least, int most) {
    builder *b = schemas->b;
    conjunction item = conjunction_of_item(schemas, 0);
    literal_list listed = literals_of(&item), earlier = listed;
    bool plain =
        listed.listed && conjunction_find_choice(&item) < 0 && !conjunction_leading_items(schemas);
    member *members = builder_allocate(b, listed.count, sizeof *members);
    for (earlier.count = 0; earlier.count < listed.count; earlier.count++) {
        json_object *value = listed.items[earlier.count];
        plain &= !(json_value_type(value) & (TYPE_ARRAY | TYPE_OBJECT));
        members[earlier.count].role = MEMBER_OPTIONAL;
        if (!literals_hold(b, &earlier, value))
            members[earlier.count].rule = literal_rule(b, value, SPELLED_IN_JSON);
    }
    if (!plain) builder_decline(b, "\"uniqueItems\" is supported only for items from an enum");
    return members_by_prefixes(b, members, listed.count, spell_comma(b), least, most);
}

/* One item or more. Built from the last, since each item's rule holds those that may follow. */
static const rule *items_rule(compiler *c, const conjunction *schemas, int least, int most) {
    builder *b = c->b;
    if (most == 0 || least > most) return NULL;
    int leading = min_int(most, max_int(1, (int)conjunction_leading_items(schemas)));
    const rule *comma = spell_comma(b);
    const rule *later =
        leading < most ? compile(c, conjunction_of_item(schemas, leading), AS_JSON) : NULL;
    const rule *rest =
        rule_repeat(b, SEQUENCE(b, comma, later), fewer(least, leading), fewer(most, leading));
    for (int index = leading - 1;; index--) {
        rest = SEQUENCE(b, compile(c, conjunction_of_item(schemas, index), AS_JSON), rest);
        if (index == 0) return rest;
        rest = rule_repeat(b, SEQUENCE(b, comma, rest), index < least, 1);
    }
}

static const rule *array_rule(compiler *c, const conjunction *schemas) {
    int least = conjunction_least(schemas, "minItems"),
        most = conjunction_most(schemas, "maxItems");
    bool distinct = most > 1 && conjunction_least(schemas, "uniqueItems");
    const rule *items = distinct ? distinct_items(schemas, max_int(least, 1), most)
                                 : items_rule(c, schemas, least, most);
    return spell_brackets(c->b, "[]", items, least == 0);
}

static const rule *property_rule(compiler *c, const rule *key, conjunction value, spelling how) {
    builder *b = c->b;
    if (how == SPELLED_IN_JSON) return SEQUENCE(b, key, spell_colon(b), compile(c, value, AS_JSON));
    static const char end[] = "\n</parameter>";
    const rule *string =
        SEQUENCE(b, compile(c, value, AS_BARE_STRING), rule_marker(b, end, MARK_STRING_END));
    const rule *other =
        SEQUENCE(b, compile(c, value, AS_BARE_OTHER), rule_marker(b, end, MARK_JSON_END));
    return SEQUENCE(b, rule_marker(b, "<parameter=", MARK_KEY), key,
                    rule_marker(b, ">\n", MARK_VALUE), CHOICE(b, string, other),
                    rule_text(b, "\n"));
}

static const rule *unlisted_key(compiler *c, const conjunction *schemas, name_list listed,
                                spelling how) {
    conjunction key = conjunction_below(schemas, "propertyNames");
    if (listed.count == 0)
        return compile(c, key, how == SPELLED_BARE ? AS_BARE_STRING : AS_JSON_KEY);
    return spell_string(c->b, spell_text_other_than(c->b, listed.items, listed.count, how), how);
}

/* Zod gives every record "propertyNames": {"type": "string"}, which rules out nothing. */
static bool limits_names(const conjunction *schemas) {
    conjunction key = conjunction_below(schemas, "propertyNames");
    for (int i = 0; i < key.count; i++)
        if (key.items[i].choice || json_object_object_length(key.items[i].schema) > 1 ||
            !conjunction_keyword(&key, i, "type"))
            return true;
    return !(conjunction_allowed_types(&key) & TYPE_STRING);
}

static const rule *object_rule(compiler *c, const conjunction *schemas, spelling how) {
    builder *b = c->b;
    name_list names = conjunction_property_names(schemas),
              required = conjunction_required_names(schemas);
    int least = max_int(required.count, conjunction_least(schemas, "minProperties"));
    int most = conjunction_most(schemas, "maxProperties"), count = 0;
    if (names.count && limits_names(schemas))
        builder_decline(b, "\"propertyNames\" is not supported beside named properties");

    member *members = builder_allocate(b, names.count + 1, sizeof *members);
    const char *outer = b->property;
    for (; count < names.count; count++) {
        const char *name = b->property = names.items[count];
        const rule *key = spell_known_string(b, name, strlen(name), how);
        members[count].rule = property_rule(c, key, conjunction_of_property(schemas, name), how);
        members[count].role = name_list_has(b, &required, name) ? MEMBER_REQUIRED : MEMBER_OPTIONAL;
    }
    b->property = outer;
    if (conjunction_is_open(schemas)) {
        /* Nothing keeps a key from coming twice, so only one of them is sure to count. */
        if (least > required.count + 1)
            builder_decline(
                b, "\"minProperties\" is not supported for more than one unnamed property");
        const rule *key = unlisted_key(c, schemas, names, how);
        members[count].rule = property_rule(c, key, conjunction_of_property(schemas, NULL), how);
        members[count++].role = MEMBER_REPEATED;
    }
    if (how == SPELLED_BARE)
        return members_by_prefixes(b, members, count, rule_empty(b), least, most);
    const rule *some =
        members_by_prefixes(b, members, count, spell_comma(b), max_int(least, 1), most);
    return spell_brackets(b, "{}", some, least == 0);
}

static const rule *choice_rule(compiler *c, const conjunction *schemas, int choice,
                               value_form form) {
    size_t count = json_list_length(conjunction_branches(schemas, choice));
    conjunction *branches = builder_allocate(c->b, count, sizeof *branches);
    rule_list ways = {0};
    for (size_t i = 0; i < count; i++) {
        branches[i] = conjunction_take_branch(schemas, choice, i);
        rule_list_add(c->b, &ways, compile(c, branches[i], form));
    }
    if (strcmp(schemas->items[choice].choice, "oneOf") == 0)
        require_exclusive_branches(branches, count);
    return rule_choice(c->b, ways.items, ways.count);
}

static const rule *listed_rule(builder *b, const literal_list *listed, value_form form) {
    if (form == AS_ELEMENTS)
        builder_decline(b, "\"enum\" and \"const\" are not supported for a call's whole arguments");
    rule_list ways = {0};
    for (int i = 0; i < listed->count; i++)
        if (json_value_type(listed->items[i]) & FORMS[form].types)
            rule_list_add(b, &ways, literal_rule(b, listed->items[i], FORMS[form].how));
    return choice_by_prefixes(b, ways);
}

static const rule *value_rule(compiler *c, const conjunction *schemas, value_form form) {
    builder *b = c->b;
    int choice = conjunction_find_choice(schemas);
    if (choice >= 0) return choice_rule(c, schemas, choice, form);
    literal_list listed = literals_of(schemas);
    if (listed.listed) return listed_rule(b, &listed, form);

    json_types types = conjunction_meant_types(schemas) & FORMS[form].types;
    spelling how = FORMS[form].how;
    rule_list ways = {0};
    if (types & TYPE_NULL) rule_list_add(b, &ways, literal_word(b, TYPE_NULL, false, how));
    for (int truth = 0; truth < 2 && types & TYPE_BOOLEAN; truth++)
        rule_list_add(b, &ways, literal_word(b, TYPE_BOOLEAN, truth, how));
    if (types & TYPE_NUMBER)
        rule_list_add(b, &ways, number_rule(c, schemas, !(types & TYPE_FRACTION)));
    if (types & TYPE_STRING) rule_list_add(b, &ways, string_rule(b, schemas, how));
    if (types & TYPE_ARRAY) rule_list_add(b, &ways, array_rule(c, schemas));
    if (types & TYPE_OBJECT)
        rule_list_add(
            b, &ways,
            object_rule(c, schemas, form == AS_ELEMENTS ? SPELLED_BARE : SPELLED_IN_JSON));
    return rule_choice(b, ways.items, ways.count);
}

static bool is_same(const compiled *known, const conjunction *schemas, value_form form) {
    return known->form == form && known->schemas.count == schemas->count &&
           (schemas->count == 0 || memcmp(known->schemas.items, schemas->items,
                                          schemas->count * sizeof *schemas->items) == 0);
}

static const rule *compile(compiler *c, conjunction schemas, value_form form) {
    if (schemas.contradictory) return NULL;
    uint64_t hash = form;
    for (int i = 0; i < schemas.count; i++)
        hash = mix_bits(hash + (uintptr_t)schemas.items[i].schema);
    compiled **bucket = &c->known[hash % BUCKETS];
    for (const compiled *known = *bucket; known; known = known->next) {
        builder_spend(c->b, 1);
        if (!is_same(known, &schemas, form)) continue;
        known->rule->shared = true;
        return known->rule;
    }

    compiled *fresh = builder_allocate(c->b, 1, sizeof *fresh);
    *fresh = (compiled){schemas, form, rule_declare(c->b), *bucket};
    *bucket = fresh;
    builder_enter(c->b);
    rule_define(c->b, fresh->rule, value_rule(c, &schemas, form));
    builder_leave(c->b);
    return fresh->rule;
}

const rule *schema_compile(builder *b, json_object *schema, value_form form) {
    compiler c = {.b = b};
    conjunction schemas = {.b = b, .root = schema};
    conjunction_add(&schemas, schema);
    return compile(&c, schemas, form);
}
