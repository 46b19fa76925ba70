#include "text/grammar/names.h"

#include <string.h>

/* Where the name is, or else the free slot for it. */
static const char **name_slot(builder *b, const name_list *names, const char *name) {
    size_t length = strlen(name);
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++) hash = mix_bits(hash + (uint8_t)name[i]);
    for (;; hash++) {
        const char **slot = &names->slots[hash % (2 * (size_t)names->capacity)];
        builder_spend(b, 1 + length / 4);
        if (!*slot || strcmp(*slot, name) == 0) return slot;
    }
}

bool name_list_has(builder *b, const name_list *names, const char *name) {
    return names->count && *name_slot(b, names, name);
}

void name_list_add(builder *b, name_list *names, const char *name) {
    if (name_list_has(b, names, name)) return;
    if (names->count == names->capacity) {
        names->items = builder_grow(b, names->items, names->count, &names->capacity, sizeof name);
        names->slots = builder_allocate(b, 2 * (size_t)names->capacity, sizeof name);
        for (int i = 0; i < names->count; i++)
            *name_slot(b, names, names->items[i]) = names->items[i];
    }
    *name_slot(b, names, name) = names->items[names->count++] = name;
}
