/* A grammar over bytes, and the builder that makes one. NULL is the rule that nothing matches. */
#ifndef FELSIC_TEXT_GRAMMAR_RULES_H
#define FELSIC_TEXT_GRAMMAR_RULES_H

#include "base/numbers.h"
#include "base/work.h"

typedef struct {
    uint64_t words[4];
} byte_set;

static inline void byte_set_add(byte_set *self, uint8_t byte) {
    self->words[byte / 64] |= (uint64_t)1 << byte % 64;
}

static inline bool byte_set_has(const byte_set *self, uint8_t byte) {
    return self->words[byte / 64] >> byte % 64 & 1;
}

/* Whether it is a whole character that stands for itself in a JSON string. */
static inline bool is_plain_byte(uint8_t byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* What a marker tells the reader of an answer. Once a marker is whole, every other reading of its
 * bytes is dropped; of two that end together, the later in this list wins, and then the longer. */
typedef enum {
    MARK_NONE,
    MARK_FRAMING, /* what follows belongs nowhere */
    MARK_TEXT,
    MARK_THINKING,
    MARK_NAME,
    MARK_ARGUMENTS,  /* as a JSON object */
    MARK_PARAMETERS, /* as elements, each a key and a value */
    MARK_KEY,
    MARK_VALUE,
    MARK_STRING_END, /* the value was a bare string */
    MARK_JSON_END,
    MARK_CALL_END,
    MARK_FORBIDDEN,
} mark;

enum { UNBOUNDED = INT32_MAX };

typedef struct rule rule;

typedef struct {
    const rule **items;
    int count, capacity;
} rule_list;

typedef enum { MEMBER_REQUIRED, MEMBER_OPTIONAL, MEMBER_REPEATED } member_role;

/* Required members come in order, optional ones anywhere, and repeated ones after the required. */
typedef struct {
    const rule *rule;
    member_role role;
    uint64_t bit; /* of an optional one; those past the 64th have none, and keep their order too */
    int place, required_left; /* its index, and how many are required from there on */
} member;

typedef enum {
    RULE_BYTE,
    RULE_TEXT,
    RULE_SEQUENCE,
    RULE_CHOICE,
    RULE_REPEAT,
    RULE_MEMBERS,
    RULE_GATE, /* in a RULE_MEMBERS' tree: passed only if one of the members behind it may come */
} rule_kind;

struct rule {
    rule_kind kind;
    bool possible; /* some finite text matches it; final once builder_run has returned */
    bool shared;   /* it has several uses, which the matcher follows as one where they coincide */
    /* It begins with a byte, of no marker, so the matcher can wait for that before it looks in. */
    bool waits;
    bool may_be_empty; /* as far as is known without following a declared rule */
    bool takes_plain;  /* it matches any plain byte, as a character in a JSON string */
    mark mark;
    int count;       /* of text, parts or members */
    int least, most; /* repeats or members */
    union {
        byte_set bytes;
        const char *text;
        const rule **parts;
        struct {
            const rule *item; /* what is repeated, the members' tree, or what is behind a gate */
            const rule *separator;
            const member *members;
        };
    };
    rule *next_made;
};

typedef struct {
    bounded_work work;
    const char *tool, *property; /* for messages; NULL outside any */
    rule *first_made, *last_made;
    const rule *any_character[2]; /* in each spelling, once made */
    const rule *gap, *comma, *colon;
} builder;

typedef void builder_job(builder *b, void *context);

/* False when the job ended in builder_fail. */
bool builder_run(builder_job *job, void *context, arena *memory, felsic_error *error);

#define builder_fail(b, ...) work_fail(&(b)->work, __VA_ARGS__)
#define builder_reject(b, ...) builder_fail(b, FELSIC_BAD_INPUT, __VA_ARGS__)
#define builder_decline(b, ...) builder_fail(b, FELSIC_UNSUPPORTED, __VA_ARGS__)
#define builder_allocate(b, count, size) work_allocate(&(b)->work, count, size)
#define builder_spend(b, steps) work_spend(&(b)->work, steps)
#define builder_spend_bytes(b, bytes) work_spend_bytes(&(b)->work, bytes)
#define builder_enter(b) work_enter(&(b)->work)
#define builder_leave(b) work_leave(&(b)->work)

/* `items`, or a larger copy if they fill `*capacity`. */
void *builder_grow(builder *b, void *items, int count, int *capacity, size_t size);

void rule_list_add(builder *b, rule_list *self, const rule *item);

const rule *rule_byte_range(builder *b, int first, int last);
const rule *rule_byte_set(builder *b, byte_set bytes);
const rule *rule_one_of(builder *b, const char *bytes);
/* These copy their text. */
const rule *rule_bytes(builder *b, const char *text, size_t length);
const rule *rule_text(builder *b, const char *text);
const rule *rule_marker(builder *b, const char *text, mark meaning);

const rule *rule_sequence(builder *b, const rule *const *parts, int count);
const rule *rule_choice(builder *b, const rule *const *parts, int count);
#define RULES(...) \
    (const rule *[]){__VA_ARGS__}, (int)(sizeof((const rule *[]){__VA_ARGS__}) / sizeof(rule *))
#define SEQUENCE(b, ...) rule_sequence(b, RULES(__VA_ARGS__))
#define CHOICE(b, ...) rule_choice(b, RULES(__VA_ARGS__))

const rule *rule_empty(builder *b);
const rule *rule_repeat(builder *b, const rule *item, int least, int most);
const rule *rule_optional(builder *b, const rule *item);
/* These keep `members`. They are the pieces of members_by_prefixes(). */
const rule *rule_gate(builder *b, const member *members, int count, const rule *behind);
const rule *rule_members(builder *b, const member *members, int count, const rule *tree,
                         const rule *separator, int least, int most);

/* A rule that may be used before it is defined, as recursion needs. */
rule *rule_declare(builder *b);
void rule_define(builder *b, rule *declared, const rule *definition);

static inline bool rule_is_possible(const rule *self) {
    return self && self->possible;
}

#endif
