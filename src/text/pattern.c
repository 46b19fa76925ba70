#include "text/pattern.h"

#include <string.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "text/characters.h"

enum {
    /* Only repeated groups use the stack, and its pages are taken as they are touched. */
    STACK_FIRST_BYTES = 32 << 10,
    STACK_MAX_BYTES = 256 << 20,
    /* Enough for any one match of a linear pattern; stops an exponential one. */
    STEPS_FIXED = 10 * 1000 * 1000,
    STEPS_PER_BYTE = 16,
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The length of the escape at `at`, or 0 if the engines disagree on it, as on \w, \b, \h and the
 * names of scripts. */
static size_t shared_escape(const char *at) {
    char kind = at[1];
    if (kind == 'p' || kind == 'P' || kind == 'x') {
        size_t name = at[2] == '{' ? strcspn(at + 3, "}") : 0;
        return name && at[3 + name] && (kind == 'x' || name <= 2) ? name + 4 : 0;
    }
    bool letter = (kind | 0x20) >= 'a' && (kind | 0x20) <= 'z';
    return kind && (!letter || strchr("sSdDrntfAz", kind)) ? 2 : 0;
}

static bool shared_group(const char *at) {
    static const char *const OPENINGS[] = {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
    for (size_t i = 0; i < COUNT_OF(OPENINGS); i++)
        if (starts_with(at, OPENINGS[i])) return true;
    return at[1] != '?' && at[1] != '*';
}

/* The first piece of syntax that the engines read differently, or NULL. */
static const char *foreign_syntax(const char *source) {
    bool in_class = false;
    size_t step;
    for (const char *at = source; *at; at += step) {
        step = *at == '\\' ? shared_escape(at) : 1;
        bool foreign = in_class ? *at == '[' || starts_with(at, "&&")
                                : starts_with(at, "}+") || starts_with(at, "{,") ||
                                      (*at == '(' && !shared_group(at));
        if (foreign || !step) return at;
        if (*at == '[' || *at == ']') in_class = *at == '[';
    }
    return NULL;
}

static bool engine_failure(felsic_error *error, felsic_status status, const char *what, int code) {
    if (code == PCRE2_ERROR_HEAP_FAILED || code == PCRE2_ERROR_NOMEMORY)
        return out_of_memory(error, "a pattern");
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    return failure(error, status, "%s: %s", what, (const char *)reason);
}

bool pattern_compile(split_pattern *self, text_span source, bool literal, felsic_error *error) {
    const char *foreign = literal ? NULL : foreign_syntax(source.bytes);
    if (foreign)
        return failure(error, FELSIC_UNSUPPORTED, "the regex syntax at \"%s\" is not supported",
                       foreign);
    uint32_t options = PCRE2_UTF | (literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE);
    int code;
    PCRE2_SIZE offset;
    self->literal = literal;
    self->code =
        pcre2_compile((PCRE2_SPTR)source.bytes, source.length, options, &code, &offset, NULL);
    if (!self->code) return engine_failure(error, FELSIC_BAD_INPUT, "invalid pattern", code);
    /* Where the system forbids this, pcre2_match interprets. */
    pcre2_jit_compile(self->code, PCRE2_JIT_COMPLETE);
    return true;
}

void pattern_free(split_pattern *self) {
    pcre2_code_free(self->code);
}

/* Stand-ins keep every offset, so a match in the copy is a match in the text. */
static bool use_stand_ins(pattern_search *search) {
    text_span text = search->subject;
    buffer *copy = &search->stand_ins;
    copy->length = 0;
    for (size_t at = 0; at < text.length; at++) {
        if ((unsigned char)text.bytes[at] < 0xE0) continue;
        int32_t code = character_first(text.bytes + at, text.length - at).code;
        int32_t stand_in = character_stand_in(code);
        if (stand_in == code) continue;
        if (!copy->length && !buffer_append(copy, text.bytes, text.length)) return false;
        utf8proc_encode_char(stand_in, (uint8_t *)copy->data + at);
        search->subject.bytes = copy->data;
    }
    return true;
}

bool pattern_search_begin(pattern_search *search, const split_pattern *pattern, text_span text,
                          felsic_error *error) {
    if (!search->match) {
        search->match = pcre2_match_data_create(1, NULL);
        search->limits = pcre2_match_context_create(NULL);
        search->stack = pcre2_jit_stack_create(STACK_FIRST_BYTES, STACK_MAX_BYTES, NULL);
        pcre2_jit_stack_assign(search->limits, NULL, search->stack);
    }
    search->code = pattern->code;
    search->subject = text;
    search->start = search->end = 0;
    search->found = false;
    if (!search->match || !search->limits || (!pattern->literal && !use_stand_ins(search)))
        return out_of_memory(error, "splitting text");
    uint64_t steps = STEPS_FIXED + STEPS_PER_BYTE * (uint64_t)text.length;
    pcre2_set_match_limit(search->limits, steps < UINT32_MAX ? (uint32_t)steps : UINT32_MAX);
    return true;
}

static bool search_from(pattern_search *search, size_t offset, felsic_error *error) {
    int result =
        pcre2_match(search->code, (PCRE2_SPTR)search->subject.bytes, search->subject.length, offset,
                    PCRE2_NO_UTF_CHECK, search->match, search->limits);
    search->found = result >= 0;
    if (result == PCRE2_ERROR_NOMATCH) return true;
    if (result < 0)
        return engine_failure(error, FELSIC_TOO_LARGE, "the tokenizer cannot split the text",
                              result);
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(search->match);
    search->start = bounds[0];
    search->end = bounds[1];
    return true;
}

bool pattern_search_next(pattern_search *search, felsic_error *error) {
    bool first = !search->found;
    size_t offset = search->end, rest = search->subject.length - offset;
    search->found = false;
    if (!rest) return true;
    if (!search_from(search, offset, error)) return false;
    if (first || !search->found || search->end > offset) return true;
    /* An empty match does not count where the last one ended. */
    offset += character_first(search->subject.bytes + offset, rest).length;
    return search_from(search, offset, error);
}

void pattern_search_free(pattern_search *search) {
    buffer_free(&search->stand_ins);
    pcre2_match_data_free(search->match);
    pcre2_match_context_free(search->limits);
    pcre2_jit_stack_free(search->stack);
}
