#include "values.h"

#include "tool.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define SPACES " \t\r\n"

/* September 2001. A smaller number with no unit is likelier to be seconds or a duration. */
#define EARLIEST_INSTANT_NS INT64_C(1000000000000000000)

/* In bytes a nanosecond. */
#define SLOWEST_RATE 0.124e-6
#define FASTEST_RATE 0.126e6

#define MAX_FACTOR 1e6

char *value_name(const char *option, char *text)
{
    text += strspn(text, SPACES);
    if ('\0' == *text) {
        refuse("%s needs a value.", option);
    }
    for (char *last = text + strlen(text) - 1; NULL != strchr(SPACES, *last); last--) {
        *last = '\0';
    }
    return text;
}

int value_word(const char *option, char *text, const char *const words[])
{
    text = value_name(option, text);
    for (int i = 0; NULL != words[i]; i++) {
        if (0 == strcasecmp(text, words[i])) {
            return i;
        }
    }
    char *list = text_of("%s", words[0]);
    for (int i = 1; NULL != words[i]; i++) {
        char *longer = text_of("%s%s%s", list, NULL == words[i + 1] ? " or " : ", ", words[i]);
        free(list);
        list = longer;
    }
    refuse("%s takes %s, not '%s'.", option, list, text);
}

/* Returns -1 if it is not a duration, or too long a one. */
static int64_t parse_duration_ns(const char *text)
{
    static const struct {
        const char *name;
        long double ns;
    } units[] = {{"ns", 1},  {"us", 1e3},  {"µs", 1e3}, {"μs", 1e3},   {"ms", 1e6},
                 {"s", 1e9}, {"sec", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    char *end;
    const long double number = strtold(text, &end);

    if (end == text || end != text + strspn(text, DIGITS ".")) {
        return -1;
    }
    end += strspn(end, SPACES);
    for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++) {
        if (0 == strcasecmp(end, units[i].name) && number * units[i].ns < 0x1p62L) {
            return llroundl(number * units[i].ns);
        }
    }
    return 0 == number && '\0' == *end ? 0 : -1;
}

int64_t value_duration_ns(const char *option, char *text)
{
    text = value_name(option, text);
    const int64_t ns = parse_duration_ns(text);
    if (ns < 0) {
        refuse("%s takes a duration in ns, us, ms, s, min or h, such as 1.5s, not '%s'.", option,
               text);
    }
    return ns;
}

/* Reads a plain decimal number and the spaces after it. Returns 0 if there is none. */
static double take_number(const char **text)
{
    char *end;
    const double number = strtod(*text, &end);

    if (end != *text + strspn(*text, DIGITS ".")) {
        return 0;
    }
    *text = end + strspn(end, SPACES);
    return number;
}

static bool is_among(const char *text, const char *const words[])
{
    for (; NULL != *words && 0 != strcasecmp(text, *words); words++) {
    }
    return NULL != *words;
}

double value_line_rate(const char *option, char *text)
{
    static const char *const bits[] = {"bit", "bits", "bit/s", "bits/s", "be", NULL};
    static const char *const bytes[] = {"byte/s", "bytes/s", NULL};
    static const char *const either[] = {"b", "b/s", "bps", NULL};
    static const char prefixes[] = "kmgt";
    const char *unit = text = value_name(option, text);
    const double number = take_number(&unit);
    double rate = number / 1e9;
    const char *prefix = '\0' == *unit ? NULL : strchr(prefixes, tolower((unsigned char) *unit));

    if (NULL != prefix) {
        rate *= pow(1000, (double) (prefix - prefixes + 1));
        unit++;
    }
    /*
     * A data sheet's 25G is bits, and --min-rate's is bytes. Gb/s are bits and GB/s bytes, but in
     * gbps or GBPS the case tells nothing: to tc those are bytes.
     */
    if (NULL != prefix && number > 0) {
        const int letter = 'k' == *prefix ? 'k' : toupper((unsigned char) *prefix);

        if ('\0' == *unit
            || (is_among(unit, either) && (letter != unit[-1] || NULL != strpbrk(unit, "PS")))) {
            refuse("%s '%s' could be bits or bytes: write %g%cbit or %g%cB/s.", option, text,
                   number, letter, number, letter);
        }
    }
    if (is_among(unit, bits) || (is_among(unit, either) && 'b' == *unit)) {
        rate /= 8;
    } else if (!is_among(unit, bytes) && !is_among(unit, either)) {
        rate = 0;
    }
    if (!(rate >= SLOWEST_RATE && rate <= FASTEST_RATE)) {
        refuse("%s takes a rate from 1 kbit/s to 1000 Tbit/s with its unit, such as 25gbit or "
               "3GB/s, or a factor such as 2x, not '%s'.",
               option, text);
    }
    return rate;
}

double value_factor(const char *option, char *text)
{
    const char *unit = text = value_name(option, text);
    const double factor = take_number(&unit);

    if (!is_among(unit, (const char *const[]){"x", "×", NULL})) {
        return 0;
    }
    if (!(factor >= 1 / MAX_FACTOR && factor <= MAX_FACTOR)) {
        refuse("%s takes a factor from 0.000001x to 1000000x, not '%s'.", option, text);
    }
    return factor;
}

moment_t value_moment(const char *option, char *text)
{
    text = value_name(option, text);
    /* MPI_Init begins before the job's start. */
    const bool is_before = '-' == *text;
    const int64_t duration_ns = parse_duration_ns(text + is_before);
    if (duration_ns >= 0) {
        return (moment_t){.ns = is_before ? -duration_ns : duration_ns, .from_start = true};
    }
    char *end;
    errno = 0;
    const int64_t instant_ns = strtoll(text, &end, 10);
    if (0 != errno || '\0' != *end || instant_ns < EARLIEST_INSTANT_NS) {
        refuse("%s takes a time from the job's start with its unit, such as 1.5s or 200ms, or an "
               "instant of 19 digits as the tables show it, not '%s'.",
               option, text);
    }
    return (moment_t){.ns = instant_ns};
}

void moments_check(moment_t since, moment_t until)
{
    if (since.from_start == until.from_start && since.ns > until.ns) {
        refuse("--since is later than --until.");
    }
}

int64_t moment_instant(moment_t moment, int64_t start_ns)
{
    if (moment.from_start && __builtin_add_overflow(moment.ns, start_ns, &moment.ns)) {
        return INT64_MAX;
    }
    return moment.ns;
}

/* Reads a rank and the spaces around it. Returns -1 if there is none. */
static int32_t take_rank(const char **text)
{
    const char *start = *text + strspn(*text, SPACES);
    if (!isdigit((unsigned char) *start)) {
        return -1;
    }
    char *end;
    const long long rank = strtoll(start, &end, 10);
    *text = end + strspn(end, SPACES);
    return rank > INT32_MAX ? -1 : (int32_t) rank;
}

void value_ranks(const char *option, const char *text, rank_set_t *set)
{
    const char *at = text;
    do {
        struct rank_range range;
        range.first = range.last = take_rank(&at);
        if ('-' == *at) {
            at++;
            range.last = take_rank(&at);
        }
        if (range.first < 0 || range.last < range.first || (',' != *at && '\0' != *at)) {
            refuse("%s takes a list of ranks such as 0-3,8, not '%s'.", option, text);
        }
        set->ranges = must(reallocarray(set->ranges, set->count + 1, sizeof(range)));
        set->ranges[set->count++] = range;
    } while (',' == *at++);
}
