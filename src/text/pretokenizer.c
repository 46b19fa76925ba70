#include "text/pretokenizer.h"

#include <string.h>

#include "base/numbers.h"

static const char GPT2_WORDS[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
/* The reference's Digits step, unlike its regexes, knows the numbers of Unicode 17. */
static const char DIGIT[] = "[\\p{N}\\x{11DE0}-\\x{11DE9}\\x{16FF4}-\\x{16FF6}]";

static const char *const BEHAVIORS[] = {
    [SPLIT_REMOVED] = "Removed",
    [SPLIT_ISOLATED] = "Isolated",
    [SPLIT_MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
    [SPLIT_MERGED_WITH_NEXT] = "MergedWithNext",
    [SPLIT_CONTIGUOUS] = "Contiguous",
};

static bool read_behavior(split_step *step, const json_object *component, felsic_error *error) {
    const char *name = json_string_member(component, "behavior");
    if (!name) return failure(error, FELSIC_BAD_INPUT, "a Split has no behavior");
    for (size_t i = 0; i < COUNT_OF(BEHAVIORS); i++) {
        step->behavior = (split_behavior)i;
        if (strcmp(name, BEHAVIORS[i]) == 0) return true;
    }
    return failure(error, FELSIC_UNSUPPORTED, "the behavior %s is not supported", name);
}

static bool read_split(split_step *step, const json_object *component, felsic_error *error) {
    const json_object *pattern = json_member(component, "pattern");
    json_object *literal = json_member(pattern, "String");
    text_span source = component_text(literal ? literal : json_member(pattern, "Regex"));
    if (!source.bytes) return failure(error, FELSIC_BAD_INPUT, "a Split has no pattern");
    return read_behavior(step, component, error) &&
           component_flag(component, "invert", &step->invert, error) &&
           pattern_compile(&step->pattern, source, literal != NULL, error);
}

static bool read_digits(split_step *step, const json_object *component, felsic_error *error) {
    bool individual = false;
    if (!component_flag(component, "individual_digits", &individual, error)) return false;
    step->behavior = individual ? SPLIT_ISOLATED : SPLIT_CONTIGUOUS;
    return pattern_compile(&step->pattern, (text_span){DIGIT, sizeof DIGIT - 1}, false, error);
}

static bool read_byte_level(split_step *step, const json_object *component, felsic_error *error) {
    bool use_regex = true, prepends = false;
    if (!component_flag(component, "add_prefix_space", &prepends, error) ||
        !component_flag(component, "use_regex", &use_regex, error))
        return false;
    if (prepends) *step = (split_step){.space = {" ", 1}, .prepend = PREPEND_ALWAYS};
    step->behavior = SPLIT_ISOLATED;
    text_span words = {GPT2_WORDS, sizeof GPT2_WORDS - 1};
    return !use_regex || pattern_compile(&step->pattern, words, false, error);
}

static bool read_metaspace(split_step *step, const json_object *component, felsic_error *error) {
    bool splits = true;
    if (!component_metaspace(component, &step->space, &step->prepend, error) ||
        !component_flag(component, "split", &splits, error))
        return false;
    step->behavior = SPLIT_MERGED_WITH_NEXT;
    text_span marker = {step->space.bytes, step->space.length};
    return !splits || pattern_compile(&step->pattern, marker, true, error);
}

static bool read_step(void *target, const char *type, const json_object *component,
                      felsic_error *error) {
    pretokenizer *self = target;
    if (self->byte_level || (self->step_count && self->steps[self->step_count - 1].space.length))
        return failure(error, FELSIC_UNSUPPORTED, "%s after %s is not supported", type,
                       self->byte_level ? "ByteLevel" : "Metaspace");
    if (self->step_count == PRETOKENIZER_MAX_STEPS)
        return failure(error, FELSIC_TOO_LARGE, "over %d steps", PRETOKENIZER_MAX_STEPS);
    split_step *step = &self->steps[self->step_count++];
    if (strcmp(type, "Split") == 0) return read_split(step, component, error);
    if (strcmp(type, "Digits") == 0) return read_digits(step, component, error);
    if (strcmp(type, "Metaspace") == 0) return read_metaspace(step, component, error);
    self->byte_level = strcmp(type, "ByteLevel") == 0;
    return self->byte_level ? read_byte_level(step, component, error)
                            : unsupported_type(error, type);
}

bool pretokenizer_load(pretokenizer *self, const json_object *root, felsic_error *error) {
    return component_read(root, "pre_tokenizer", "pretokenizers", read_step, self, error);
}

void pretokenizer_free(pretokenizer *self) {
    for (int i = 0; i < self->step_count; i++) pattern_free(&self->steps[i].pattern);
}

/* One step's pass over one text, which it sees as stretches that are delimiters or are not. */
typedef struct {
    const pretokenizer *owner;
    word_splitter *splitter;
    int level;
    const char *text;
    size_t start, end; /* the piece being gathered */
    bool delimiter;    /* of its last stretch */
} split_pass;

static bool split_at_level(const pretokenizer *self, int level, text_span text,
                           word_splitter *splitter, felsic_error *error);

static bool joins(split_behavior behavior, bool left_delimiter, bool right_delimiter) {
    switch (behavior) {
    case SPLIT_MERGED_WITH_PREVIOUS:
        return !left_delimiter && right_delimiter;
    case SPLIT_MERGED_WITH_NEXT:
        return left_delimiter && !right_delimiter;
    case SPLIT_CONTIGUOUS:
        return left_delimiter == right_delimiter;
    default:
        return false;
    }
}

static bool end_piece(split_pass *pass, felsic_error *error) {
    text_span piece = {pass->text + pass->start, pass->end - pass->start};
    pass->start = pass->end;
    if (pass->delimiter && pass->owner->steps[pass->level].behavior == SPLIT_REMOVED) return true;
    return split_at_level(pass->owner, pass->level + 1, piece, pass->splitter, error);
}

static bool add_stretch(split_pass *pass, size_t end, bool matched, felsic_error *error) {
    const split_step *step = &pass->owner->steps[pass->level];
    bool delimiter = matched != step->invert;
    if (!matched && end == pass->end) return true;
    if (!joins(step->behavior, pass->delimiter, delimiter) && !end_piece(pass, error)) return false;
    pass->end = end;
    pass->delimiter = delimiter;
    return true;
}

static bool rewrite_spaces(const split_step *step, text_span *text, word_splitter *splitter,
                           felsic_error *error) {
    const space_marker *space = &step->space;
    buffer *copy = &splitter->rewritten;
    copy->length = 0;
    bool has_space = *text->bytes == ' ' || starts_with_marker(*text, space);
    bool prepends = step->prepend == PREPEND_ALWAYS ||
                    (step->prepend == PREPEND_FIRST && text->bytes == splitter->beginning);
    if (prepends && !has_space) buffer_append(copy, space->bytes, space->length);
    const char *at = text->bytes, *end = at + text->length;
    for (const char *found; (found = memchr(at, ' ', end - at)); at = found + 1) {
        buffer_append(copy, at, found - at);
        buffer_append(copy, space->bytes, space->length);
    }
    if (!buffer_append(copy, at, end - at)) return out_of_memory(error, "splitting text");
    *text = (text_span){copy->data, copy->length};
    return true;
}

static bool split_at_level(const pretokenizer *self, int level, text_span text,
                           word_splitter *splitter, felsic_error *error) {
    if (!text.length) return true;
    if (level == self->step_count) return splitter->take_word(splitter->user, text, error);
    const split_step *step = &self->steps[level];
    if (step->space.length && !rewrite_spaces(step, &text, splitter, error)) return false;
    if (!step->pattern.code) return split_at_level(self, level + 1, text, splitter, error);

    split_pass pass = {.owner = self, .splitter = splitter, .level = level, .text = text.bytes};
    pattern_search *search = &splitter->searches[level];
    if (!pattern_search_begin(search, &step->pattern, text, error)) return false;
    while (pattern_search_next(search, error)) {
        if (!search->found)
            return add_stretch(&pass, text.length, false, error) && end_piece(&pass, error);
        if (!add_stretch(&pass, search->start, false, error) ||
            !add_stretch(&pass, search->end, true, error))
            break;
    }
    return false;
}

bool pretokenizer_split(const pretokenizer *self, text_span text, bool first,
                        word_splitter *splitter, felsic_error *error) {
    splitter->beginning = first ? text.bytes : NULL;
    return split_at_level(self, 0, text, splitter, error);
}

void word_splitter_free(word_splitter *splitter) {
    for (int i = 0; i < PRETOKENIZER_MAX_STEPS; i++) pattern_search_free(&splitter->searches[i]);
    buffer_free(&splitter->rewritten);
}
