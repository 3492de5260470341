#include "report/words.h"

#include "escape.h"
#include "tool.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A list of numbers stops growing at this length. */
#define LIST_BYTES 24

static __attribute__((format(printf, 1, 2))) words_t words_of(const char *format, ...)
{
    words_t words;
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(words.text, sizeof(words.text), format, arguments);
    va_end(arguments);
    return words;
}

/* Three digits, in the largest of some units that are each 1000 times the one before. */
static words_t scaled(double value, const char *const units[])
{
    const char *const *unit = units;

    for (; value >= 999.5 && NULL != unit[1]; unit++) {
        value /= 1000;
    }
    const int decimals = unit == units || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return words_of("%.*f %s", decimals, value, *unit);
}

words_t words_duration(double ns)
{
    return scaled(ns, (const char *const[]){"ns", "µs", "ms", "s", NULL});
}

words_t words_bytes(double bytes)
{
    return scaled(bytes, (const char *const[]){"B", "kB", "MB", "GB", "TB", "PB", NULL});
}

words_t words_rate(double bytes_per_ns)
{
    return scaled(8e6 * bytes_per_ns, (const char *const[]){"kbit/s", "Mbit/s", "Gbit/s", NULL});
}

words_t words_percent(double part, double whole)
{
    const double percent = whole > 0 ? 100 * part / whole : 0;
    return words_of("%.*f %%", 0 < percent && percent < 9.95, percent);
}

words_t words_count(uint64_t count, const char *noun)
{
    words_t words = words_of(" %s%s", noun, 1 == count ? "" : "s");

    for (; count >= 1000; count /= 1000) {
        words = words_of(",%03" PRIu64 "%s", count % 1000, words.text);
    }
    return words_of("%" PRIu64 "%s", count, words.text);
}

static words_t list_of(const numbers_t *numbers)
{
    const char *done = numbers->done.text;
    const char *comma = '\0' == *done ? "" : ", ";

    if (strlen(done) > LIST_BYTES) {
        return numbers->done;
    }
    return numbers->first == numbers->last
               ? words_of("%s%s%d", done, comma, numbers->first)
               : words_of("%s%s%d–%d", done, comma, numbers->first, numbers->last);
}

void numbers_add(numbers_t *numbers, int32_t number)
{
    if (0 == numbers->count++) {
        numbers->first = number;
    } else if (number != numbers->last + 1) {
        numbers->done = list_of(numbers);
        numbers->first = number;
    }
    numbers->last = number;
}

words_t words_ranks(const numbers_t *numbers)
{
    if (strlen(numbers->done.text) > LIST_BYTES) {
        return words_of("ranks %s, … (%" PRIu64 " in all)", numbers->done.text, numbers->count);
    }
    return words_of("rank%s %s", 1 == numbers->count ? "" : "s", list_of(numbers).text);
}

json_t *words_json(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    text = must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
    va_end(arguments);

    char *safe = escape_for_terminal(text);
    json_t *string = must(json_string(safe));
    free(safe);
    free(text);
    return string;
}
