/* Each pattern gives valid strings of its format, though not every exotic one. */
#include <string.h>

#include "text/grammar/regex.h"

#define FOURTH "(0[48]|[2468][048]|[13579][26])"
#define YEAR "([1-9]\\d{3}|0[1-9]\\d\\d|00[1-9]\\d|000[1-9])"
#define DAY "(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
#define DATE "(" YEAR "-(" DAY ")|(\\d\\d" FOURTH "|" FOURTH "00)-02-29)"
#define CLOCK "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME CLOCK ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" CLOCK ")"

#define N "\\d{1,5}"
#define HOURS "T(" N "H(" N "M(" N "S)?)?|" N "M(" N "S)?|" N "S)"
#define DAYS "(" N "Y(" N "M(" N "D)?)?|" N "M(" N "D)?|" N "D)"

#define LABEL "[A-Za-z0-9]([A-Za-z0-9-]{0,38}[A-Za-z0-9])?"
#define DOMAIN LABEL "(\\." LABEL "){0,3}"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define HEX "[0-9a-fA-F]"
#define GROUP HEX "{1,4}"
#define GROUPS(more) GROUP "(:" GROUP "){" more "}"
#define ELIDED(before, after) "|" GROUPS(before) "::(" GROUPS("0," after) ")?"
#define IPV6                                                                                      \
    GROUPS("7")                                                                                   \
    "|::(" GROUPS("0,6") ")?" ELIDED("0", "5") ELIDED("1", "4") ELIDED("2", "3") ELIDED("3", "2") \
        ELIDED("4", "1") ELIDED("5", "0") "|" GROUPS("6") "::"
#define UUID(version, variant) \
    HEX "{8}-" HEX "{4}-" version HEX "{3}-" variant HEX "{3}-" HEX "{12}"
#define URI_PART "([\\w.~!$&'()*+,;=:@-]|%" HEX HEX ")"
#define URI_TAIL "([/?](" URI_PART "|[/?]){0,500})?(#" URI_PART "{0,80})?"

static const struct {
    const char *name, *pattern;
} FORMATS[] = {
    {"date", "^" DATE "$"},
    {"time", "^" TIME "$"},
    {"date-time", "^" DATE "T" TIME "$"},
    {"duration", "^P(" DAYS "(" HOURS ")?|" HOURS "|" N "W)$"},
    {"email", "^[\\w%+-]{1,32}(\\.[\\w%+-]{1,15}){0,2}@" DOMAIN "\\.[A-Za-z]{2,20}$"},
    {"hostname", "^" DOMAIN "(\\." LABEL ")?$"},
    {"ipv4", "^" IPV4 "$"},
    {"ipv6", "^(" IPV6 ")$"},
    {"uuid", "^" UUID(HEX, HEX) "$"},
    {"uuid4", "^" UUID("4", "[89abAB]") "$"},
    {"uri", "^[a-z][a-z0-9+.-]{0,15}:(//" DOMAIN "(\\." LABEL ")?(:\\d{1,4})?|" URI_PART
            "{1,64})" URI_TAIL "$"},
};

const char *regex_of_format(const char *format) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (strcmp(FORMATS[i].name, format) == 0) return FORMATS[i].pattern;
    return NULL;
}
