#include "prose.h"

#include "../escape.h"
#include "../tool.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* A list of numbers stops growing at this length. */
#define LIST_BYTES 24

static figure_t list_of(const numbers_t *numbers)
{
    const char *done = numbers->done.text;
    const char *comma = '\0' == *done ? "" : ", ";

    if (strlen(done) > LIST_BYTES) {
        return numbers->done;
    }
    return numbers->first == numbers->last
               ? figure_of("%s%s%d", done, comma, numbers->first)
               : figure_of("%s%s%d–%d", done, comma, numbers->first, numbers->last);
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

figure_t prose_ranks(const numbers_t *numbers)
{
    if (strlen(numbers->done.text) > LIST_BYTES) {
        return figure_of("ranks %s, … (%" PRIu64 " in all)", numbers->done.text, numbers->count);
    }
    return figure_of("rank%s %s", 1 == numbers->count ? "" : "s", list_of(numbers).text);
}

json_t *prose_json(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = vtext_of(format, arguments);
    va_end(arguments);

    char *safe = escape_for_terminal(text);
    json_t *string = must(json_string(safe));
    free(safe);
    free(text);
    return string;
}
