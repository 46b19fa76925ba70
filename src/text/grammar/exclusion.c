#include "text/grammar/exclusion.h"

#include "text/grammar/literals.h"

enum { DEEPEST_LOOK = 6 }; /* in properties and choices */

static bool excludes(const conjunction *written, const conjunction *other, int depth);

static bool objects_exclude(const conjunction *written, const conjunction *other, int depth) {
    name_list present = conjunction_required_names(written);
    for (int i = 0; i < present.count; i++) {
        conjunction ours = conjunction_of_property(written, present.items[i]);
        conjunction theirs = conjunction_of_property(other, present.items[i]);
        if (excludes(&ours, &theirs, depth + 1)) return true;
    }
    if (conjunction_is_open(written) || conjunction_has(other, "discriminator")) return false;
    name_list possible = conjunction_property_names(written),
              needed = conjunction_required_names(other);
    for (int i = 0; i < needed.count; i++)
        if (!name_list_has(written->b, &possible, needed.items[i])) return true;
    return false;
}

/* `theirs` is what `other` lists. */
static bool literals_exclude(const literal_list *written, const conjunction *other,
                             const literal_list *theirs) {
    builder_spend(other->b, 1 + written->count);
    for (int i = 0; i < written->count; i++)
        if (theirs->listed ? literals_hold(other->b, theirs, written->items[i])
                           : json_value_type(written->items[i]) & conjunction_allowed_types(other))
            return false;
    return true;
}

static json_types accepted_types(const conjunction *schemas) {
    literal_list listed = literals_of(schemas);
    json_types types = listed.listed ? 0 : conjunction_allowed_types(schemas);
    for (int i = 0; i < listed.count; i++) types |= json_value_type(listed.items[i]);
    return types;
}

/* True only if `other` accepts none of the values that are written for `written`. */
static bool excludes(const conjunction *written, const conjunction *other, int depth) {
    builder_spend(written->b, 1);
    if (depth > DEEPEST_LOOK) return false;
    const conjunction *divided = conjunction_find_choice(written) >= 0 ? written : other;
    int choice = conjunction_find_choice(divided);
    if (choice >= 0) {
        for (size_t i = 0; i < json_list_length(conjunction_branches(divided, choice)); i++) {
            conjunction branch = conjunction_take_branch(divided, choice, i);
            if (divided == written ? !excludes(&branch, other, depth + 1)
                                   : !excludes(written, &branch, depth + 1))
                return false;
        }
        return true;
    }
    literal_list listed = literals_of(written);
    if (listed.listed) {
        literal_list theirs = literals_of(other);
        return literals_exclude(&listed, other, &theirs);
    }
    json_types common = conjunction_meant_types(written) & accepted_types(other);
    return common == 0 || (common == TYPE_OBJECT && objects_exclude(written, other, depth));
}

void require_exclusive_branches(const conjunction *branches, size_t count) {
    if (count < 2) return;
    /* An enum with titles is written as a branch for each value, so those are listed only once. */
    builder *b = branches->b;
    literal_list *lists = builder_allocate(b, count, sizeof *lists);
    for (size_t i = 0; i < count; i++)
        if (conjunction_find_choice(&branches[i]) < 0) lists[i] = literals_of(&branches[i]);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < count; k++)
            if (i != k && !(lists[i].listed && lists[k].listed
                                ? literals_exclude(&lists[i], &branches[k], &lists[k])
                                : excludes(&branches[i], &branches[k], 0)))
                builder_decline(
                    b, "\"oneOf\" is not supported where its branches may overlap; anyOf is");
}
