#include "server/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/bytes.h"
#include "support.h"

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* In the hub's cache, OWNER/NAME is at models--OWNER--NAME/snapshots/REVISION. */
static const char *name_of_folder(char *path) {
    static const char PREFIX[] = "/models--";
    char *repository = strstr(path, PREFIX);
    char *end = repository ? strstr(repository, "/snapshots/") : NULL;
    if (!end) return last_part(path);
    *end = '\0';
    char *owner = repository + strlen(PREFIX), *dashes = strstr(owner, "--");
    if (dashes) {
        *dashes = '/';
        memmove(dashes + 1, dashes + 2, strlen(dashes + 2) + 1);
    }
    return owner;
}

char *model_id_from(const char *name) {
    if (!*name) name = "model";
    bytes id = {0};
    bytes_add_legible(&id, name, strlen(name));
    for (char *c = id.data; *c; c++)
        if ((unsigned char)*c <= ' ' || *c == '"' || *c == '\\') *c = '_';
    return id.data;
}

char *model_id_for(const char *source) {
    char *folder = realpath(source, NULL);
    char *id = model_id_from(folder ? name_of_folder(folder) : source);
    free(folder);
    return id;
}

enum { MAX_WORDS = 16, WORD_SIZE = 32 };

typedef struct {
    char items[MAX_WORDS][WORD_SIZE];
    int count;
} words;

static bool has_word(const words *self, const char *word) {
    for (int i = 0; i < self->count; i++)
        if (strcasecmp(self->items[i], word) == 0) return true;
    return false;
}

static void add_word(words *self, const char *word, size_t length) {
    static const words NOISE = {
        {"", "latest", "instruct", "dense", "moe", "gguf", "fp16", "bf16", "f16"}, 9};
    if (self->count == MAX_WORDS) return;
    if (length > 2 && strncmp(word + length - 2, ".0", 2) == 0) length -= 2;
    char *added = self->items[self->count];
    snprintf(added, WORD_SIZE, "%.*s", (int)length, word);
    bool is_quantization =
        tolower((unsigned char)added[0]) == 'q' && isdigit((unsigned char)added[1]);
    self->count += !is_quantization && !has_word(&NOISE, added);
}

/* "ibm/granite3.3-vision:2b" and "granite-vision-3.3-2b" both have granite, 3.3, vision and 2b. */
static words words_of(const char *name) {
    static const char FAMILY[] = "granite";
    words found = {0};
    for (const char *at = last_part(name); *at; at += strspn(at, "-:@ ")) {
        size_t length =
            strncasecmp(at, FAMILY, strlen(FAMILY)) ? strcspn(at, "-:@ ") : strlen(FAMILY);
        add_word(&found, at, length);
        at += length;
    }
    return found;
}

/* Ollama also calls these by their sizes. */
static bool is_size_of(const words *model, const char *word) {
    static const char *const SIZES[][2] = {
        {"micro", "3b"}, {"tiny", "7b"}, {"tiny", "a1b"}, {"small", "32b"}, {"small", "a9b"}};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        if (has_word(model, SIZES[i][0]) && strcasecmp(word, SIZES[i][1]) == 0) return true;
    return false;
}

int name_distance(const char *name, const char *id) {
    /* A name without one of these means another model, not a shorter name for this one. */
    static const char *const MARKS[] = {"vision", "h", "base"};
    if (strcmp(name, id) == 0) return 0;
    if (strcasecmp(last_part(name), last_part(id)) == 0) return 1;
    words asked = words_of(name), own = words_of(id);
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (has_word(&own, MARKS[i]) && !has_word(&asked, MARKS[i])) return -1;
    for (int i = 0; i < asked.count; i++)
        if (!has_word(&own, asked.items[i]) && !is_size_of(&own, asked.items[i])) return -1;
    int unsaid = 0;
    for (int i = 0; i < own.count; i++) unsaid += !has_word(&asked, own.items[i]);
    return asked.count ? ALL_WORDS_SAID + unsaid : -1;
}
