#include "escape.h"

#include "tool.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

static bool changes_direction(wchar_t character)
{
    return (0x202a <= character && character <= 0x202e)
           || (0x2066 <= character && character <= 0x2069);
}

char *escape_for_terminal(const char *text)
{
    size_t left = strlen(text);
    char *safe = must(malloc(4 * left + 1));
    char *end = safe;

    while (left > 0) {
        mbstate_t state = {0};
        wchar_t character;
        size_t length = mbrtowc(&character, text, left, &state);
        if (length <= left && iswprint(character) && !changes_direction(character)) {
            end = mempcpy(end, text, length);
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char) *text);
            length = 1;
        }
        text += length;
        left -= length;
    }
    *end = '\0';
    return safe;
}

/* Puts `prefix` and `text` between quotes, with `inner` in the place of each quote inside. */
static char *enclose(const char *prefix, const char *text, char quote, const char *inner)
{
    char *result = must(malloc(strlen(prefix) + strlen(text) * strlen(inner) + 3));
    char *end = result;

    *end++ = quote;
    for (end = stpcpy(end, prefix); '\0' != *text; text++) {
        if (quote == *text) {
            end = stpcpy(end, inner);
        } else {
            *end++ = *text;
        }
    }
    *end++ = quote;
    *end = '\0';
    return result;
}

char *escape_for_csv(const char *text)
{
    char *safe = escape_for_terminal(text);
    const bool formula = strspn(safe + strspn(safe, " "), "=+-@") > 0;

    /* In some countries a spreadsheet splits at semicolons. */
    if (!formula && NULL == strpbrk(safe, "\",; ")) {
        return safe;
    }
    char *field = enclose(formula ? "'" : "", safe, '"', "\"\"");
    free(safe);
    return field;
}

char *escape_for_json(const char *text)
{
    json_t *string = json_string(text);
    if (NULL == string) {
        char *safe = escape_for_terminal(text);
        string = must(json_string(safe));
        free(safe);
    }
    char *encoded = must(json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII));
    json_decref(string);
    return encoded;
}

char *escape_for_shell(const char *text)
{
    return enclose("", text, '\'', "'\\''");
}
