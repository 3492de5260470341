#include "opal/mca/common/timed/common_timed_parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define MAX_COMPARED 32

static const char spaces[] = " \t\r\n";

int timed_parse_word(const char *text, const char *const words[])
{
    text += strspn(text, spaces);
    size_t length = strcspn(text, spaces);
    if ('\0' != text[length + strspn(text + length, spaces)]) {
        return -EINVAL;
    }
    for (int i = 0; NULL != words[i]; i++) {
        if (strlen(words[i]) == length && 0 == strncasecmp(words[i], text, length)) {
            return i;
        }
    }
    return -EINVAL;
}

int timed_parse_flag(const char *text)
{
    static const char *const pairs[] = {"0", "1", "false",    "true",    "f",   "t",  "no",   "yes",
                                        "n", "y", "disabled", "enabled", "off", "on", "none", NULL};
    const int index = timed_parse_word(text, pairs);

    return index < 0 ? index : index % 2;
}

/* Letters added, dropped, changed or swapped, in the first MAX_COMPARED of each. */
static size_t slips(const char *text, const char *word)
{
    const size_t rows = strnlen(text, MAX_COMPARED);
    const size_t columns = strnlen(word, MAX_COMPARED);
    size_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (0 == i || 0 == j) {
                cost[i][j] = i + j;
                continue;
            }
            /* A change counts as a drop and an addition, so that a part is nearest to its whole. */
            const bool same = tolower((unsigned char) text[i - 1]) == word[j - 1];
            cost[i][j] = same ? cost[i - 1][j - 1] : 1 + MIN(cost[i - 1][j], cost[i][j - 1]);
            if (i > 1 && j > 1 && text[i - 1] == word[j - 2] && text[i - 2] == word[j - 1]) {
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[rows][columns];
}

/* Slips count against the lengths, and for less between words that start alike. */
static double distance(const char *text, const char *word)
{
    size_t alike = 0;

    while ('\0' != word[alike] && tolower((unsigned char) text[alike]) == word[alike]) {
        alike++;
    }
    return (double) slips(text, word) / (double) (strlen(text) + strlen(word) + 4 * alike);
}

int timed_parse_nearest(const char *text, const char *const words[])
{
    int best = 0;

    for (int i = 1; NULL != words[i]; i++) {
        best = distance(text, words[i]) < distance(text, words[best]) ? i : best;
    }
    return best;
}

/*
 * Returns the index of the unit that follows the number, or -EINVAL. strtod() would follow the
 * application's locale, and take "inf" and hexadecimal.
 */
static int parse_amount(const char *text, const char *const units[], double *amount,
                        bool *has_point)
{
    double number = 0;
    double divisor = 0; /* 0 before the point. */
    int digits = 0;

    for (text += strspn(text, spaces);; text++) {
        if ('0' <= *text && *text <= '9') {
            number = 10 * number + (*text - '0');
            divisor *= 10;
            digits++;
        } else if ('.' == *text && 0 == divisor) {
            divisor = 1;
        } else {
            break;
        }
    }
    *has_point = divisor > 0;
    *amount = number / (divisor > 0 ? divisor : 1);
    return 0 == digits ? -EINVAL : timed_parse_word(text, units);
}

int timed_parse_size(const char *text, uint64_t *bytes)
{
    static const char *const units[] = {"",    "b", "bytes", "k",   "kb", "kib", "m",   "mb",
                                        "mib", "g", "gb",    "gib", "t",  "tb",  "tib", NULL};
    double number;
    bool has_point;
    const int unit = parse_amount(text, units, &number, &has_point);

    /* "1.000" with no unit may be a thousand. */
    if (unit < 0 || (has_point && unit < 3)) {
        return -EINVAL;
    }
    number *= (double) (UINT64_C(1) << 10 * (unit / 3));
    if (!(number < 0x1p63)) {
        return -ERANGE;
    }
    *bytes = (uint64_t) number;
    return 0;
}

int timed_parse_time(const char *text, int64_t *time_ns)
{
    static const char *const units[]
        = {"",        "s", "sec", "second", "seconds", "m",     "min", "mins", "minute",
           "minutes", "h", "hr",  "hrs",    "hour",    "hours", "ms",  NULL};
    static const double scales_ns[] = {1e9, 60e9, 3600e9, 1e6}; /* For each five. */
    double number;
    bool has_point;
    const int unit = parse_amount(text, units, &number, &has_point);

    if (unit < 0) {
        return -EINVAL;
    }
    number *= scales_ns[unit / 5];
    if (!(number < 0x1p63)) {
        return -ERANGE;
    }
    *time_ns = (int64_t) number;
    return 0;
}
