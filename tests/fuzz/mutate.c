/* Changing bytes at random nearly always breaks JSON, so half of the changes are to whole values.
 */
#include <string.h>

#include "base/numbers.h"
#include "parts.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t room, unsigned seed);

static const char AWKWARD[] =
    "[0,1,2,3,7,-1,-2,64,255,4096,65536,1000000,16777216,2147483647,2147483648,-2147483648,"
    "9223372036854775807,-9223372036854775808,18446744073709551615,0.5,1e-30,1e38,1e308,-1e308,"
    "1e999,NaN,null,true,false,[],{},[[]],[null],[0,0],\"\",\"a\",\"\\u0000\",\"\\ud800\"]";

typedef struct {
    const uint8_t *start, *end;
} span;

static size_t draw(uint64_t *seed, size_t count) {
    return count ? mix_bits(++*seed) % count : 0;
}

/* From after one of `openers` to the comma or bracket that ends the value. Empty if it finds none.
 */
static span random_span(const uint8_t *data, size_t size, const char *openers, uint64_t *seed) {
    /* Short texts are otherwise lost beside a long vocabulary, so the start is favoured. */
    const uint8_t *at = data + draw(seed, size >> draw(seed, 2) * draw(seed, 5)),
                  *end = data + size;
    while (at < end && !strchr(openers, *at++)) continue;
    span found = {at, at};
    bool quoted = false;
    for (int depth = 0; at < end; at++) {
        if (*at == '\\' && at + 1 < end) {
            at++;
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (!quoted) {
            if (depth == 0 && strchr(",]}", *at)) return (span){found.start, at};
            depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        }
    }
    return found;
}

/* Puts a value of `donor` in place of one of `data`, or a member of it before one. */
static size_t graft(uint8_t *data, size_t size, size_t room, span donor, const char *openers,
                    uint64_t *seed) {
    bool adds = *openers == '{';
    span old = random_span(data, size, adds ? "{," : draw(seed, 2) ? ":" : ":[,", seed);
    span given = random_span(donor.start, donor.end - donor.start, openers, seed);
    if (adds) old.end = old.start;
    size_t before = old.start - data, length = given.end - given.start;
    size_t after = data + size - old.end, total = before + length + adds + after;
    if (length == 0 || total > room) return LLVMFuzzerMutate(data, size, room);
    uint8_t *copy = malloc(length);
    require(copy);
    memcpy(copy, given.start, length);
    memmove(data + total - after, old.end, after);
    memcpy(data + before, copy, length);
    if (adds) data[before + length] = ',';
    free(copy);
    return total;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t state = mix_bits(seed);
    span awkward = {(const uint8_t *)AWKWARD, (const uint8_t *)strchr(AWKWARD, '\0')};
    size_t choice = draw(&state, 8);
    if (choice < 3) return graft(data, size, room, awkward, ",[", &state);
    if (choice == 3) return graft(data, size, room, (span){data, data + size}, ":", &state);
    return LLVMFuzzerMutate(data, size, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t room, unsigned seed) {
    uint64_t state = mix_bits(seed);
    if (first_size > room) return 0;
    memcpy(out, first, first_size);
    return graft(out, first_size, room, (span){second, second + second_size},
                 draw(&state, 2) ? "{," : ":", &state);
}
