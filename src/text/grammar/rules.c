#include "text/grammar/rules.h"

#include <stdio.h>
#include <string.h>

#include "base/budget.h"

static bool members_are_possible(const rule *self) {
    int required = 0, most = 0;
    for (const member *each = self->members; each < self->members + self->count; each++) {
        required += each->role == MEMBER_REQUIRED;
        if (rule_is_possible(each->rule))
            most = each->role == MEMBER_REPEATED || most == UNBOUNDED ? UNBOUNDED : most + 1;
        else if (each->role == MEMBER_REQUIRED)
            return false;
    }
    return max_int(required, self->least) <= min_int(most, self->most);
}

static bool is_possible(const rule *self) {
    int possible_parts = 0;
    switch (self->kind) {
    case RULE_SEQUENCE:
    case RULE_CHOICE:
        for (int i = 0; i < self->count; i++) possible_parts += self->parts[i]->possible;
        return possible_parts >= (self->kind == RULE_CHOICE ? 1 : self->count);
    case RULE_REPEAT:
        return self->least == 0 || self->item->possible;
    case RULE_MEMBERS:
        return members_are_possible(self);
    default:
        return true;
    }
}

/* Rules are listed after their parts, so only recursion takes more than one pass. */
static void find_possible_rules(builder *b) {
    for (bool changed = true; changed;) {
        changed = false;
        for (rule *each = b->first_made; each; each = each->next_made) {
            if (each->possible) continue;
            builder_spend(b, 1 + each->count);
            each->possible = is_possible(each);
            changed |= each->possible;
        }
    }
}

static void name_part(felsic_error *error, const char *kind, const char *name) {
    char place[128];
    if (!name) return;
    snprintf(place, sizeof place, "%s \"%.100s\"", kind, name);
    error_prefix(error, place);
}

static void name_place(const bounded_work *work) {
    const builder *b = (const builder *)work;
    name_part(work->error, "property", b->property);
    name_part(work->error, "tool", b->tool);
    if (!b->tool) error_prefix(work->error, "schema");
}

static const work_kind COMPILING = {
    .max_depth = 256,
    .max_steps = BUDGET(20000000),
    .max_bytes = BUDGET(64 << 20),
    .subject = "it",
    .verb = "compile",
    .too_deep = "it is nested over 256 deep, or a $ref leads only to itself",
    .name_place = name_place,
};

static bool run_until_failure(builder *b, builder_job *job, void *context) {
    if (setjmp(b->work.escape)) return false;
    job(b, context);
    find_possible_rules(b);
    return true;
}

bool builder_run(builder_job *job, void *context, arena *memory, felsic_error *error) {
    builder b = {.work = {.kind = &COMPILING, .memory = memory, .error = error}};
    return run_until_failure(&b, job, context);
}

void *builder_grow(builder *b, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity) return items;
    *capacity = 2 * count + 4;
    void *larger = builder_allocate(b, *capacity, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

void rule_list_add(builder *b, rule_list *self, const rule *item) {
    self->items = builder_grow(b, self->items, self->count, &self->capacity, sizeof *self->items);
    self->items[self->count++] = item;
}

static const rule *fill(builder *b, rule *self, rule contents) {
    *self = contents;
    self->possible = is_possible(self);
    *(b->last_made ? &b->last_made->next_made : &b->first_made) = self;
    return b->last_made = self;
}

rule *rule_declare(builder *b) {
    return builder_allocate(b, 1, sizeof(rule));
}

/* One that takes a quote is outside JSON's strings, where a marker could cut its reading short. */
static bool takes_plain(const byte_set *bytes) {
    for (int byte = ' '; byte <= '~'; byte++)
        if (is_plain_byte(byte) && !byte_set_has(bytes, byte)) return false;
    return !byte_set_has(bytes, '"');
}

static void describe_start(rule *self) {
    bool is_list = self->kind == RULE_SEQUENCE || self->kind == RULE_CHOICE;
    int waiting = 0, empty = 0, plain = 0;
    for (int i = 0; is_list && i < self->count; i++) {
        waiting += self->parts[i]->waits && self->parts[i]->possible;
        empty += self->parts[i]->may_be_empty;
        plain += self->parts[i]->takes_plain;
    }
    if (self->kind == RULE_SEQUENCE) {
        self->waits = self->count && self->parts[0]->waits;
        self->may_be_empty = empty == self->count;
    } else if (self->kind == RULE_CHOICE) {
        self->waits = waiting == self->count;
        self->may_be_empty = empty > 0;
        self->takes_plain = plain > 0;
    } else {
        self->waits = self->kind == RULE_BYTE || (self->kind == RULE_TEXT && !self->mark);
        self->may_be_empty = self->kind == RULE_REPEAT && self->least == 0;
        self->takes_plain = self->kind == RULE_BYTE && takes_plain(&self->bytes);
    }
}

static const rule *make(builder *b, rule contents) {
    describe_start(&contents);
    return fill(b, rule_declare(b), contents);
}

const rule *rule_byte_set(builder *b, byte_set bytes) {
    if (!(bytes.words[0] | bytes.words[1] | bytes.words[2] | bytes.words[3])) return NULL;
    return make(b, (rule){.kind = RULE_BYTE, .bytes = bytes});
}

const rule *rule_byte_range(builder *b, int first, int last) {
    byte_set bytes = {0};
    for (int byte = first; byte <= last; byte++) byte_set_add(&bytes, byte);
    return rule_byte_set(b, bytes);
}

const rule *rule_one_of(builder *b, const char *bytes) {
    byte_set set = {0};
    for (; *bytes; bytes++) byte_set_add(&set, *bytes);
    return rule_byte_set(b, set);
}

const rule *rule_empty(builder *b) {
    return make(b, (rule){.kind = RULE_SEQUENCE});
}

static const rule *make_text(builder *b, const char *text, size_t length, mark meaning) {
    if (length == 0) return rule_empty(b);
    const char *copy = memcpy(builder_allocate(b, length, 1), text, length);
    return make(b, (rule){.kind = RULE_TEXT, .mark = meaning, .count = (int)length, .text = copy});
}

const rule *rule_bytes(builder *b, const char *text, size_t length) {
    return make_text(b, text, length, MARK_NONE);
}

const rule *rule_text(builder *b, const char *text) {
    return rule_bytes(b, text, strlen(text));
}

const rule *rule_marker(builder *b, const char *text, mark meaning) {
    return make_text(b, text, strlen(text), meaning);
}

/* Leaves out the NULLs. */
static rule gather(builder *b, rule_kind kind, const rule *const *parts, int count) {
    rule whole = {.kind = kind, .parts = builder_allocate(b, count, sizeof *parts)};
    for (int i = 0; i < count; i++)
        if (parts[i]) whole.parts[whole.count++] = parts[i];
    return whole;
}

const rule *rule_sequence(builder *b, const rule *const *parts, int count) {
    rule whole = gather(b, RULE_SEQUENCE, parts, count);
    return whole.count < count ? NULL : count == 1 ? parts[0] : make(b, whole);
}

const rule *rule_choice(builder *b, const rule *const *parts, int count) {
    rule whole = gather(b, RULE_CHOICE, parts, count);
    return whole.count == 0 ? NULL : whole.count == 1 ? whole.parts[0] : make(b, whole);
}

void rule_define(builder *b, rule *declared, const rule *definition) {
    rule whole = gather(b, RULE_CHOICE, &definition, 1);
    whole.shared = declared->shared;
    fill(b, declared, whole);
}

const rule *rule_repeat(builder *b, const rule *item, int least, int most) {
    if (least > most) return NULL;
    if (!item || most == 0) return least == 0 ? rule_empty(b) : NULL;
    if (least == 1 && most == 1) return item;
    if (item->may_be_empty) least = 0; /* which spares counting up through empty turns */
    return make(b, (rule){.kind = RULE_REPEAT, .least = least, .most = most, .item = item});
}

const rule *rule_optional(builder *b, const rule *item) {
    return rule_repeat(b, item, 0, 1);
}

const rule *rule_gate(builder *b, const member *members, int count, const rule *behind) {
    return make(b, (rule){.kind = RULE_GATE, .count = count, .item = behind, .members = members});
}

const rule *rule_members(builder *b, const member *members, int count, const rule *tree,
                         const rule *separator, int least, int most) {
    return make(b, (rule){.kind = RULE_MEMBERS,
                          .count = count,
                          .least = least,
                          .most = most,
                          .item = tree,
                          .separator = separator,
                          .members = members});
}
