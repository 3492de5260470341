#include "host_list.h"

#include "tool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_HOSTS 100000
#define MAX_NAME_BYTES 255
#define SEPARATORS ", \t\r\n"
#define DIGITS "0123456789"

typedef struct {
    const char *option;
    const char *item;
    words_t *names;
} reading_t;

static void add_name(const reading_t *reading, const char *name)
{
    bool is_plain = '\0' != *name && '-' != *name;

    for (const char *at = name; '\0' != *at; at++) {
        is_plain &= isascii(*at) && (isalnum(*at) || NULL != strchr("-._@:%", *at));
    }
    if (!is_plain) {
        refuse("%s takes names of hosts, and '%s' is none.", reading->option, reading->item);
    }
    if (reading->names->count >= MAX_HOSTS) {
        refuse("%s takes at most %d hosts.", reading->option, MAX_HOSTS);
    }
    WORDS_ADD(reading->names, name);
}

/* Returns how many digits it has. */
static int read_number(const reading_t *reading, const char **at, long *number)
{
    *at += strspn(*at, " ");
    const size_t digits = strspn(*at, DIGITS);

    if (0 == digits || digits > 9) {
        refuse("%s takes ranges such as n[01-16,20], not '%s'.", reading->option, reading->item);
    }
    *number = strtol(*at, NULL, 10);
    *at += digits + strspn(*at + digits, " ");
    return (int) digits;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each bracket, and names are short. */
static void expand(const reading_t *reading, const char *pattern)
{
    const char *open = strchr(pattern, '[');
    const char *close = NULL == open ? NULL : strchr(open, ']');

    if (NULL == close) {
        add_name(reading, pattern);
        return;
    }
    for (const char *at = open; at < close;) {
        long first;
        at++;
        const int width = read_number(reading, &at, &first);
        long last = first;
        if ('-' == *at) {
            at++;
            read_number(reading, &at, &last);
        }
        if (last < first || (',' != *at && at != close)) {
            refuse("%s takes ranges such as n[01-16,20], not '%s'.", reading->option,
                   reading->item);
        }
        for (; first <= last; first++) {
            char *name
                = text_of("%.*s%0*ld%s", (int) (open - pattern), pattern, width, first, close + 1);
            expand(reading, name);
            free(name);
        }
    }
}

static size_t item_length(const char *text)
{
    size_t length = 0;

    for (bool inside = false;
         '\0' != text[length] && (inside || NULL == strchr(SEPARATORS, text[length])); length++) {
        inside = '[' == text[length] || (inside && ']' != text[length]);
    }
    return length;
}

static size_t count_of(char wanted, const char *text)
{
    size_t count = 0;

    for (; '\0' != *text; text++) {
        count += wanted == *text;
    }
    return count;
}

void host_list_read(const char *option, const char *text, words_t *names)
{
    const size_t before = names->count;

    for (size_t length; '\0' != *(text += strspn(text, SEPARATORS)); text += length) {
        char *item = must(strndup(text, length = item_length(text)));
        char *colon = strchr(item, ':');

        /* mpirun's slots. An IPv6 address has more colons. */
        if (1 == count_of(':', item)
            && ('\0' == colon[1 + strspn(colon + 1, DIGITS)] || 0 == strcmp(":*", colon))) {
            *colon = '\0';
        }
        if (strcspn(item, "[") > MAX_NAME_BYTES || count_of('[', item) > 8) {
            refuse("%s takes names of hosts, and '%.40s...' is too long for one.", option, item);
        }
        /* A hostfile's words, as from "$(cat FILE)". */
        if (0 != strncmp(item, "slots=", 6) && 0 != strncmp(item, "max_slots=", 10)
            && 0 != strncmp(item, "max-slots=", 10)) {
            expand(&(reading_t){option, item, names}, item);
        }
        free(item);
    }
    if (before == names->count) {
        refuse("%s names no host.", option);
    }
}
