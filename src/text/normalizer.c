#include "text/normalizer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "text/characters.h"

/* utf8proc takes quadratic time to sort a run of combining marks. */
enum { MAX_MARKS = 1024 };
enum { MAX_GROWTH = 1024, CANONICAL_GROWTH = 3, COMPATIBLE_GROWTH = 11 }; /* in bytes for a byte */

static const struct {
    const char *type;
    bool compatibility, compose;
} FORMS[] = {
    {"NFC", false, true}, {"NFD", false, false}, {"NFKC", true, true}, {"NFKD", true, false}};

static bool keep_text(json_object *value, const char *what, buffer *copy, felsic_error *error) {
    text_span text = component_text(value);
    if (!text.bytes || characters_valid_length(text.bytes, text.length) < text.length)
        return failure(error, FELSIC_BAD_INPUT, "%s is missing or not UTF-8", what);
    return buffer_append(copy, text.bytes, text.length) || out_of_memory(error, "the normalizer");
}

static bool read_replace(normalizer_step *step, const json_object *component, felsic_error *error) {
    json_object *pattern = json_member(json_member(component, "pattern"), "String");
    if (!component_text(pattern).length)
        return failure(error, FELSIC_UNSUPPORTED, "only a Replace of a string is supported");
    step->kind = NORMALIZE_REPLACE;
    return keep_text(pattern, "pattern", &step->pattern, error) &&
           keep_text(json_member(component, "content"), "content", &step->content, error);
}

static bool read_step(void *target, const char *type, const json_object *component,
                      felsic_error *error) {
    text_normalizer *self = target;
    if (self->step_count == NORMALIZER_MAX_STEPS)
        return failure(error, FELSIC_TOO_LARGE, "over %d steps", NORMALIZER_MAX_STEPS);
    normalizer_step *step = &self->steps[self->step_count++];
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        step->compatibility = FORMS[i].compatibility;
        step->compose = FORMS[i].compose;
        if (strcmp(type, FORMS[i].type) == 0) return true;
    }
    if (strcmp(type, "Replace") == 0) return read_replace(step, component, error);
    if (strcmp(type, "Prepend") != 0) return unsupported_type(error, type);
    step->kind = NORMALIZE_PREPEND;
    return keep_text(json_member(component, "prepend"), "prepend", &step->content, error);
}

static double most_growth(const normalizer_step *step) {
    if (step->kind == NORMALIZE_FORM)
        return step->compatibility ? COMPATIBLE_GROWTH : CANONICAL_GROWTH;
    double added = (double)step->content.length;
    return step->kind == NORMALIZE_PREPEND ? 1 + added
                                           : fmax(1, added / (double)step->pattern.length);
}

bool normalizer_load(text_normalizer *self, const json_object *root, felsic_error *error) {
    if (!component_read(root, "normalizer", "normalizers", read_step, self, error)) return false;
    double growth = 1;
    for (int i = 0; i < self->step_count; i++) growth *= most_growth(&self->steps[i]);
    return growth <= MAX_GROWTH ||
           failure(error, FELSIC_TOO_LARGE,
                   "normalizer: it could make a text over %d times as long", MAX_GROWTH);
}

void normalizer_free(text_normalizer *self) {
    for (int i = 0; i < self->step_count; i++) {
        buffer_free(&self->steps[i].pattern);
        buffer_free(&self->steps[i].content);
    }
}

flagged_text flagged_slice(flagged_text text, size_t start, size_t end) {
    return (flagged_text){text.bytes + start, end - start,
                          text.untrusted ? text.untrusted + start : NULL};
}

bool flagged_any_untrusted(flagged_text text) {
    for (size_t i = 0; text.untrusted && i < text.length; i++)
        if (text.untrusted[i]) return true;
    return false;
}

static bool check_marks(flagged_text run, felsic_error *error) {
    size_t marks = 0;
    for (size_t at = 0; at < run.length && marks <= MAX_MARKS;) {
        character next = character_first(run.bytes + at, run.length - at);
        /* Graphemes' extenders include the letters that decompose into marks. */
        const utf8proc_property_t *property = utf8proc_get_property(next.code);
        bool mark = property->combining_class || property->boundclass == UTF8PROC_BOUNDCLASS_EXTEND;
        marks = mark ? marks + 1 : 0;
        at += next.length;
    }
    return marks <= MAX_MARKS ||
           failure(error, FELSIC_TOO_LARGE, "the text has over %d combining marks in a row",
                   MAX_MARKS);
}

/* Bytes before the first change keep their flags; the rest share one. */
static void append_run(flagged_buffer *out, flagged_text run, const char *normal, size_t length) {
    buffer_append(&out->bytes, normal, length);
    if (!run.untrusted) return;
    size_t same = 0;
    while (same < length && same < run.length && normal[same] == run.bytes[same]) same++;
    buffer_append(&out->untrusted, run.untrusted, same);
    char flag = (char)(same < length && flagged_any_untrusted(run));
    for (size_t i = same; i < length; i++) buffer_append(&out->untrusted, &flag, 1);
}

static bool normalize_run(const normalizer_step *self, flagged_text run, flagged_buffer *out,
                          felsic_error *error) {
    if (!check_marks(run, error)) return false;
    utf8proc_option_t options = UTF8PROC_STABLE | (self->compatibility ? UTF8PROC_COMPAT : 0) |
                                (self->compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE);
    uint8_t *normal;
    utf8proc_ssize_t length =
        utf8proc_map((const uint8_t *)run.bytes, (utf8proc_ssize_t)run.length, &normal, options);
    if (length < 0) return out_of_memory(error, "normalized text");
    append_run(out, run, (const char *)normal, (size_t)length);
    free(normal);
    return true;
}

/* The end of a run of characters that a form may change, or of those that it may not. */
static size_t end_of_run(flagged_text text, size_t at, bool changeable) {
    while (at < text.length) {
        character next = character_first(text.bytes + at, text.length - at);
        if ((next.length > 1 && !character_is_inert(next.code)) != changeable) break;
        at += next.length;
    }
    return at;
}

static void append_unchanged(flagged_buffer *out, flagged_text text, size_t start, size_t end) {
    append_run(out, flagged_slice(text, start, end), text.bytes + start, end - start);
}

/* ASCII never changes or joins what precedes it, so only the other runs are normalized, each with
 * the ASCII character before it. */
static bool apply_form(const normalizer_step *step, flagged_text text, flagged_buffer *out,
                       felsic_error *error) {
    for (size_t at = 0, end; at < text.length; at = end) {
        size_t start = end_of_run(text, at, false);
        end = end_of_run(text, start, true);
        if (start > at && end > start && (unsigned char)text.bytes[start - 1] < 0x80) start--;
        append_unchanged(out, text, at, start);
        if (end > start && !normalize_run(step, flagged_slice(text, start, end), out, error))
            return false;
    }
    return true;
}

/* A Prepend replaces the nothing at the start of the text. */
static void apply_replace(const normalizer_step *step, flagged_text text, flagged_buffer *out) {
    const buffer *pattern = &step->pattern, *content = &step->content;
    size_t at = 0;
    if (step->kind == NORMALIZE_PREPEND)
        append_run(out, flagged_slice(text, 0, 0), content->data, content->length);
    while (step->kind == NORMALIZE_REPLACE) {
        const char *found =
            memmem(text.bytes + at, text.length - at, pattern->data, pattern->length);
        if (!found) break;
        size_t start = (size_t)(found - text.bytes);
        append_unchanged(out, text, at, start);
        at = start + pattern->length;
        append_run(out, flagged_slice(text, start, at), content->data, content->length);
    }
    append_unchanged(out, text, at, text.length);
}

bool normalizer_apply(const text_normalizer *self, flagged_text *text, normalizer_scratch *scratch,
                      felsic_error *error) {
    for (int i = 0; i < self->step_count && text->length; i++) {
        const normalizer_step *step = &self->steps[i];
        flagged_buffer *out = &scratch->sides[i % 2];
        out->bytes.length = out->untrusted.length = 0;
        if (step->kind != NORMALIZE_FORM)
            apply_replace(step, *text, out);
        else if (!apply_form(step, *text, out, error))
            return false;
        if (out->bytes.failed || out->untrusted.failed)
            return out_of_memory(error, "normalized text");
        *text = (flagged_text){out->bytes.data, out->bytes.length,
                               text->untrusted ? out->untrusted.data : NULL};
    }
    return true;
}

void normalizer_scratch_free(normalizer_scratch *scratch) {
    for (size_t i = 0; i < COUNT_OF(scratch->sides); i++) {
        buffer_free(&scratch->sides[i].bytes);
        buffer_free(&scratch->sides[i].untrusted);
    }
}
