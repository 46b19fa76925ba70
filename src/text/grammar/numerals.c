#include "text/grammar/numerals.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_DIGITS = 20, /* on each side of the point, so that digits cannot run forever */
    MOST_DIGITS = 400, /* enough for any double */
};

/* With two digits of exponent, every numeral but zero lies between this and its inverse. */
#define BEYOND_NUMERALS 1e125L

bool number_range_holds(number_range range, long double value) {
    return (range.low.exclusive ? value > range.low.value : value >= range.low.value) &&
           (range.high.exclusive ? value < range.high.value : value <= range.high.value);
}

static number_bound negated(number_bound bound) {
    return (number_bound){-bound.value, bound.exclusive};
}

static long double least_integer(number_bound low) {
    return ceill(low.exclusive ? nextafterl(low.value, INFINITY) : low.value);
}

static long double least_double(number_bound low) {
    double near = (double)low.value;
    return near < low.value || (near == low.value && low.exclusive) ? nextafter(near, INFINITY)
                                                                    : near;
}

number_range number_range_of_integers(number_range range) {
    return (number_range){{least_integer(range.low), false},
                          {-least_integer(negated(range.high)), false}};
}

/* A magnitude's digits without the point, and with no zeros at the end of its fraction. */
typedef struct {
    char digits[MOST_DIGITS];
    int whole, count;
} decimal;

/* Whole numbers exactly, and others in the fewest digits that round to them. */
static decimal decimal_of(long double value) {
    decimal self = {.whole = 1};
    if (value == floorl(value)) {
        self.whole = self.count = snprintf(self.digits, sizeof self.digits, "%.0Lf", fabsl(value));
        return self;
    }
    char text[48];
    for (int precision = 0; precision < DBL_DECIMAL_DIG; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, (double)value);
        if (strtod(text, NULL) == (double)value) break;
    }
    const char *e = strchr(text, 'e');
    int exponent = (int)strtol(e + 1, NULL, 10);
    self.whole = max_int(1, exponent + 1);
    while (self.count < -exponent) self.digits[self.count++] = '0';
    for (const char *at = text; at < e; at++)
        if (isdigit((unsigned char)*at)) self.digits[self.count++] = *at;
    return self;
}

static int digit_at(const decimal *self, int place) {
    return place < self->count ? self->digits[place] : '0';
}

typedef struct {
    builder *b;
    const rule *digit, *point;
    int whole, fraction; /* digits before the point, and the most after it */
} numeral_shape;

static const rule *any_digits_from(const numeral_shape *shape, int place) {
    builder *b = shape->b;
    if (place > shape->whole)
        return rule_repeat(b, shape->digit, 0, shape->whole + shape->fraction - place);
    const rule *fraction =
        SEQUENCE(b, shape->point, rule_repeat(b, shape->digit, 1, shape->fraction));
    return SEQUENCE(b, rule_repeat(b, shape->digit, shape->whole - place, shape->whole - place),
                    rule_optional(b, fraction));
}

/* `low` and `high` are the bounds that the digits before `place` equal; otherwise NULL. */
static const rule *digits_from(const numeral_shape *shape, int place, const decimal *low,
                               const decimal *high) {
    builder *b = shape->b;
    if (!low && !high && place > 0) return any_digits_from(shape, place);
    const rule *end = place >= shape->whole && (!low || place >= low->count) ? rule_empty(b) : NULL;
    if (place == shape->whole + shape->fraction) return end;

    int first = low ? digit_at(low, place) : place == 0 && shape->whole > 1 ? '1' : '0';
    int last = high ? digit_at(high, place) : '9';
    const rule *ways[3] = {0};
    if (low && high && first == last) {
        ways[0] =
            SEQUENCE(b, rule_byte_range(b, first, first), digits_from(shape, place + 1, low, high));
    } else {
        if (low)
            ways[0] = SEQUENCE(b, rule_byte_range(b, first, first),
                               digits_from(shape, place + 1, low, NULL));
        if (high)
            ways[1] = SEQUENCE(b, rule_byte_range(b, last, last),
                               digits_from(shape, place + 1, NULL, high));
        ways[2] = SEQUENCE(b, rule_byte_range(b, first + !!low, last - !!high),
                           any_digits_from(shape, place + 1));
    }
    const rule *more = rule_choice(b, ways, COUNT_OF(ways));
    return CHOICE(b, end, place == shape->whole ? SEQUENCE(b, shape->point, more) : more);
}

static const rule *magnitudes(builder *b, long double least, long double most, bool integers) {
    if (least > most || least > DBL_MAX) return NULL;
    bool open = most > BEYOND_NUMERALS && least < BEYOND_NUMERALS / 100;
    decimal low = decimal_of(least), high = decimal_of(open ? 0 : fminl(most, DBL_MAX));
    numeral_shape shape = {b, rule_byte_range(b, '0', '9'), rule_text(b, "."), 0, 0};
    if (!integers) shape.fraction = USUAL_DIGITS + (most > 0 && most < 1 ? (int)-log10l(most) : 0);

    rule_list lengths = {0};
    int longest = max_int(USUAL_DIGITS, low.whole + 1);
    if (!open) longest = min_int(longest, high.whole);
    for (shape.whole = low.whole; shape.whole <= longest; shape.whole++)
        rule_list_add(b, &lengths,
                      digits_from(&shape, 0, shape.whole == low.whole ? &low : NULL,
                                  !open && shape.whole == high.whole ? &high : NULL));
    const rule *plain = rule_choice(b, lengths.items, lengths.count);
    if (integers || !open || least > 1 / BEYOND_NUMERALS) return plain;
    const rule *exponent = SEQUENCE(b, rule_one_of(b, "eE"), rule_optional(b, rule_one_of(b, "+-")),
                                    rule_repeat(b, shape.digit, 1, 2));
    return SEQUENCE(b, plain, rule_optional(b, exponent));
}

const rule *numerals_in(builder *b, number_range range, bool integers) {
    long double (*least)(number_bound) = integers ? least_integer : least_double;
    long double low = least(range.low), high = -least(negated(range.high));
    long double tiniest = least((number_bound){0, true});
    const rule *negative = magnitudes(b, fmaxl(-high, tiniest), -low, integers);
    return CHOICE(b, magnitudes(b, fmaxl(low, 0), high, integers),
                  SEQUENCE(b, rule_text(b, "-"), negative));
}
