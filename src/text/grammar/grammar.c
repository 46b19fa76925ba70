#include "text/grammar/grammar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text/grammar/schema.h"
#include "text/grammar/spelling.h"
#include "text/template/history.h"

enum { MAX_JSON_BYTES = 1 << 20, MAX_NAME_BYTES = 128 };

/* Granite 3.1 and later often write this in place of their own token. */
static const char PLAIN_CALL_OPEN[] = "<tool_call>";

typedef struct {
    const char *name;
    const rule *arguments; /* NULL if it may not be called */
} tool;

typedef struct {
    felsic_grammar *self;
    const felsic_rules *rules;
    json_object *schema, *tool_list;
    const rule *value;
    tool *tools;
    int tool_count;
} grammar_job;

static const rule *any_bytes(builder *b) {
    return rule_repeat(b, rule_byte_range(b, 0, UINT8_MAX), 0, UNBOUNDED);
}

static const rule *line_breaks(builder *b) {
    return rule_repeat(b, rule_text(b, "\n"), 0, 2);
}

/* The marker takes in the whitespace that sets it off, so that this stays out of the text. */
static const rule *spaced_marker(builder *b, const char *text, mark meaning) {
    static const char *const spaces[] = {"", " ", "\n", "\n\n"};
    const rule *ways[COUNT_OF(spaces)];
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        char spaced[64];
        snprintf(spaced, sizeof spaced, "%s%s", spaces[i], text);
        ways[i] = rule_marker(b, spaced, meaning);
    }
    return rule_choice(b, ways, COUNT_OF(ways));
}

static bool is_plain_name(const char *name) {
    size_t length = name ? strlen(name) : 0;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)name[i] < ' ' || strchr("\"\\<>", name[i])) return false;
    return length > 0 && length <= MAX_NAME_BYTES;
}

static json_object *function_at(const grammar_job *job, int index) {
    return function_of(json_object_array_get_idx(job->tool_list, index));
}

static const rule *arguments_rule(builder *b, json_object *parameters, bool elements) {
    if (parameters && !(json_object_is_type(parameters, json_type_object) &&
                        json_object_object_length(parameters) == 0))
        return schema_compile(b, parameters, elements ? AS_ELEMENTS : AS_JSON_OBJECT);
    return rule_text(b, elements ? "" : "{}");
}

static bool may_call(const felsic_rules *rules, const char *name) {
    return rules->tool_name ? strcmp(rules->tool_name, name) == 0
                            : rules->tool_choice != FELSIC_TOOLS_NONE;
}

static const rule *one_call(builder *b, const grammar_job *job) {
    bool elements = job->self->speech->calls == CALLS_ELEMENTS;
    const rule *name_end = elements ? rule_marker(b, ">\n", MARK_PARAMETERS)
                                    : rule_marker(b, "\", \"arguments\": ", MARK_ARGUMENTS);
    rule_list ways = {0};
    for (int i = 0; i < job->tool_count; i++) {
        tool *each = &job->tools[i];
        if (!may_call(job->rules, each->name)) continue;
        b->tool = each->name;
        each->arguments =
            arguments_rule(b, json_member(function_at(job, i), "parameters"), elements);
        rule_list_add(b, &ways, SEQUENCE(b, rule_text(b, each->name), name_end, each->arguments));
    }
    b->tool = NULL;
    return SEQUENCE(b, rule_marker(b, elements ? "<function=" : "{\"name\": \"", MARK_NAME),
                    rule_choice(b, ways.items, ways.count),
                    rule_marker(b, elements ? "</function>" : "}", MARK_CALL_END));
}

/* What follows the marker that opens the first call. */
static const rule *calls_rule(builder *b, const grammar_job *job) {
    const dialect *speech = job->self->speech;
    int more = job->rules->single_call || job->rules->tool_name ? 0 : UNBOUNDED;
    const rule *call = one_call(b, job), *newline = rule_text(b, "\n");
    if (speech->calls == CALLS_LISTED) {
        const rule *others = rule_repeat(b, SEQUENCE(b, spell_comma(b), call), 0, more);
        return SEQUENCE(b, spell_gap(b), spell_brackets(b, "[]", SEQUENCE(b, call, others), false));
    }
    const rule *inside = SEQUENCE(b, newline, call, newline, rule_text(b, speech->call_close));
    const rule *another = SEQUENCE(b, line_breaks(b), rule_text(b, speech->call_open), inside);
    return SEQUENCE(b, inside, rule_repeat(b, another, 0, more),
                    more ? line_breaks(b) : rule_empty(b));
}

static const rule *call_opening(builder *b, const dialect *speech, mark meaning) {
    return CHOICE(b, spaced_marker(b, speech->call_open, meaning),
                  speech->calls == CALLS_LISTED ? spaced_marker(b, PLAIN_CALL_OPEN, meaning)
                                                : NULL);
}

static bool must_call(const felsic_rules *rules) {
    return rules->tool_name || rules->tool_choice == FELSIC_TOOLS_REQUIRED;
}

/* All that follows any reasoning. */
static const rule *response_rule(builder *b, const grammar_job *job) {
    const dialect *speech = job->self->speech;
    if (job->tool_count == 0) return job->value ? job->value : any_bytes(b);
    const rule *calls = calls_rule(b, job);
    const rule *at_once = SEQUENCE(b, rule_marker(b, speech->call_open, MARK_FRAMING), calls);
    if (must_call(job->rules)) return at_once;
    if (job->value) return CHOICE(b, job->value, at_once);
    const rule *ending = job->rules->tool_choice == FELSIC_TOOLS_NONE
                             ? call_opening(b, speech, MARK_FORBIDDEN)
                             : SEQUENCE(b, call_opening(b, speech, MARK_FRAMING), calls);
    return SEQUENCE(b, any_bytes(b), rule_optional(b, ending));
}

static void build_starts(builder *b, const grammar_job *job, const rule *response) {
    const thinking_markers *markers = &job->self->speech->thinking;
    const rule **starts = job->self->starts;
    for (int i = 0; i < THINKING_START_COUNT; i++) starts[i] = response;
    if (!markers->open) return;

    bool is_free = !job->value && !must_call(job->rules);
    const rule *after = response;
    if (markers->response_open) {
        const rule *close = SEQUENCE(
            b, spaced_marker(b, markers->response_close, is_free ? MARK_TEXT : MARK_FRAMING),
            is_free ? response : rule_empty(b));
        after = CHOICE(b, response,
                       SEQUENCE(b, spaced_marker(b, markers->response_open, MARK_TEXT),
                                spell_gap(b), response, rule_optional(b, close)));
    }
    const rule *end = SEQUENCE(b, spaced_marker(b, markers->close, MARK_TEXT), line_breaks(b),
                               spell_gap(b), after);
    starts[THINKING_BEGUN] = SEQUENCE(b, any_bytes(b), rule_repeat(b, end, !is_free, 1));
    starts[THINKING_ASKED] =
        CHOICE(b, response,
               SEQUENCE(b, spaced_marker(b, markers->open, MARK_THINKING), starts[THINKING_BEGUN]));
    /* Where the answer has a set form, reasoning that nobody asked for could only delay it. */
    if (is_free) starts[THINKING_UNASKED] = starts[THINKING_ASKED];
}

static void build(builder *b, void *context) {
    grammar_job *job = context;
    if (job->schema) job->value = schema_compile(b, job->schema, AS_JSON);
    if (job->schema && !job->value) return;
    build_starts(b, job, response_rule(b, job));
}

static bool parse_limited(const char *name, const char *text, json_type type, json_object **parsed,
                          felsic_error *error) {
    if (!text) return true;
    size_t length = strlen(text);
    if (length > MAX_JSON_BYTES)
        error_set(error, FELSIC_TOO_LARGE, "over %d MiB of JSON", MAX_JSON_BYTES >> 20);
    else if (characters_valid_length(text, length) < length)
        error_set(error, FELSIC_BAD_INPUT, "the text is not valid UTF-8");
    else
        *parsed = json_parse(text, length, type, error);
    if (!*parsed) error_prefix(error, name);
    return *parsed;
}

static bool list_tools(grammar_job *job, felsic_error *error) {
    const felsic_rules *rules = job->rules;
    int count = (int)json_list_length(job->tool_list), callable = 0;
    if ((unsigned)rules->tool_choice > FELSIC_TOOLS_REQUIRED)
        return failure(error, FELSIC_BAD_INPUT, "unknown tool_choice %d", rules->tool_choice);
    if (count && !job->self->speech->calls)
        return failure(error, FELSIC_UNSUPPORTED,
                       "tools: this model's chat template shows no known format for tool calls");
    if (!(job->tools = allocate(count, sizeof *job->tools, "the tools", error))) return false;
    for (; job->tool_count < count; job->tool_count++) {
        const char *name = json_string_member(function_at(job, job->tool_count), "name");
        if (!is_plain_name(name))
            return failure(error, FELSIC_BAD_INPUT,
                           "tools[%d] needs a \"name\" of up to %d bytes, without \" \\ < > or "
                           "control characters",
                           job->tool_count, MAX_NAME_BYTES);
        job->tools[job->tool_count].name = name;
        callable += may_call(rules, name);
    }
    if (callable || !must_call(rules)) return true;
    return rules->tool_name ? failure(error, FELSIC_BAD_INPUT,
                                      "tool_choice names \"%.200s\", which is not among the tools",
                                      rules->tool_name)
                            : failure(error, FELSIC_BAD_INPUT,
                                      "tool_choice requires a call, but there are no tools");
}

static bool check_possible(const grammar_job *job, felsic_error *error) {
    if (job->schema && !rule_is_possible(job->value))
        return failure(error, FELSIC_BAD_INPUT, "schema: no value satisfies it");
    for (const tool *each = job->tools; each < job->tools + job->tool_count; each++)
        if (may_call(job->rules, each->name) && !rule_is_possible(each->arguments))
            return failure(error, FELSIC_BAD_INPUT,
                           "tool \"%s\": no object satisfies its parameters", each->name);
    return true;
}

felsic_grammar *grammar_create(const dialect *speech, const felsic_rules *rules,
                               felsic_error *error) {
    felsic_grammar *self = allocate(1, sizeof *self, "the grammar", error);
    if (!self) return NULL;
    self->speech = speech;
    grammar_job job = {.self = self, .rules = rules};
    const char *schema = rules->schema && strcmp(rules->schema, "true") == 0 ? "{}" : rules->schema;
    bool made = parse_limited("schema", schema, json_type_object, &job.schema, error) &&
                parse_limited("tools", rules->tools, json_type_array, &job.tool_list, error) &&
                list_tools(&job, error) && builder_run(build, &job, &self->memory, error) &&
                check_possible(&job, error);
    self->has_schema = job.schema;
    self->constrains = job.schema || job.tool_count > 0;
    free(job.tools);
    json_object_put(job.tool_list);
    json_object_put(job.schema);
    if (made) return self;
    grammar_free(self);
    return NULL;
}

void grammar_free(felsic_grammar *self) {
    if (!self) return;
    arena_free(&self->memory);
    free(self);
}
