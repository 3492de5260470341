#include "opal/timed/parse.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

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

int timed_parse_size(const char *text, uint64_t *bytes)
{
    static const char *const units[] = {"",    "b", "bytes", "k",   "kb", "kib", "m",   "mb",
                                        "mib", "g", "gb",    "gib", "t",  "tb",  "tib", NULL};
    double number = 0;
    double divisor = 0; /* 0 before the point. */
    int digits = 0;

    /* strtod() would follow the application's locale, and take "inf" and hexadecimal. */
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
    int unit = timed_parse_word(text, units);
    /* "1.000" with no unit may be a thousand. */
    if (0 == digits || unit < 0 || (divisor > 0 && unit < 3)) {
        return -EINVAL;
    }
    number = number / (divisor > 0 ? divisor : 1) * (double) (UINT64_C(1) << 10 * (unit / 3));
    if (!(number < 0x1p63)) {
        return -ERANGE;
    }
    *bytes = (uint64_t) number;
    return 0;
}
