#include "text/normalizer.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "text/characters.h"

/* utf8proc takes quadratic time to sort a run of combining marks. */
enum { MAX_MARKS = 1024 };
enum { HANGUL_VOWEL_O_YAE = 0x11A7 };

static const struct {
    const char *type;
    bool compatibility, compose;
} FORMS[] = {
    {"NFC", false, true}, {"NFD", false, false}, {"NFKC", true, true}, {"NFKD", true, false}};

static bool read_form(void *target, const char *type, const json_object *component,
                      felsic_error *error) {
    (void)component;
    text_normalizer *self = target;
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        if (strcmp(type, FORMS[i].type) != 0) continue;
        /* One form after another amounts to a single form. */
        self->active = true;
        self->compatibility |= FORMS[i].compatibility;
        self->compose = FORMS[i].compose;
        return true;
    }
    return unsupported_type(error, type);
}

bool normalizer_load(text_normalizer *self, const json_object *root, felsic_error *error) {
    return component_read(root, "normalizer", "normalizers", read_form, self, error);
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
static void append_run(normalizer_scratch *out, flagged_text run, const char *normal,
                       size_t length) {
    buffer_append(&out->bytes, normal, length);
    if (!run.untrusted) return;
    size_t same = 0;
    while (same < length && same < run.length && normal[same] == run.bytes[same]) same++;
    buffer_append(&out->untrusted, run.untrusted, same);
    char flag = (char)(same < length && flagged_any_untrusted(run));
    for (size_t i = same; i < length; i++) buffer_append(&out->untrusted, &flag, 1);
}

static bool normalize_run(const text_normalizer *self, flagged_text run, normalizer_scratch *out,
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

static size_t skip_ascii(flagged_text text, size_t at) {
    while (at < text.length && (unsigned char)text.bytes[at] < 0x80) at++;
    return at;
}

/* utf8proc 2.8 loses U+11A7 after a Hangul syllable. It joins nothing, so a run may end there. */
static size_t end_of_run(flagged_text text, size_t start) {
    size_t end = start;
    while (end < text.length && (unsigned char)text.bytes[end] >= 0x80) {
        character next = character_first(text.bytes + end, text.length - end);
        if (end > start && next.code == HANGUL_VOWEL_O_YAE) break;
        end += next.length;
    }
    return end;
}

/* ASCII never changes or joins what precedes it, so only the other runs are normalized, each with
 * the one character before it. */
bool normalizer_apply(const text_normalizer *self, flagged_text *text, normalizer_scratch *scratch,
                      felsic_error *error) {
    if (!self->active) return true;
    scratch->bytes.length = scratch->untrusted.length = 0;
    for (size_t at = 0, end; at < text->length; at = end) {
        size_t start = skip_ascii(*text, at);
        end = end_of_run(*text, start);
        if (start > at && end > start) start--;
        append_run(scratch, flagged_slice(*text, at, start), text->bytes + at, start - at);
        if (end > start && !normalize_run(self, flagged_slice(*text, start, end), scratch, error))
            return false;
    }
    if (scratch->bytes.failed || scratch->untrusted.failed)
        return out_of_memory(error, "normalized text");
    *text = (flagged_text){scratch->bytes.data, scratch->bytes.length,
                           text->untrusted ? scratch->untrusted.data : NULL};
    return true;
}

void normalizer_scratch_free(normalizer_scratch *scratch) {
    buffer_free(&scratch->bytes);
    buffer_free(&scratch->untrusted);
}
