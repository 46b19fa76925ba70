/* The host program may have set a locale in which 0.5 is "0,5". Public calls that read or write
 * numbers as text put their thread in the C locale meanwhile. */
#ifndef FELSIC_BASE_PLAIN_LOCALE_H
#define FELSIC_BASE_PLAIN_LOCALE_H

#include <locale.h>

/* Returns the host's, for leave_plain_locale(). */
static inline locale_t enter_plain_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : plain;
}

static inline void leave_plain_locale(locale_t hosts) {
    if (hosts) freelocale(uselocale(hosts));
}

#endif
