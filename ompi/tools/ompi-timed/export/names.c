#include "names.h"

#include "../tool.h"

#define uthash_fatal(message) must(NULL)
#include <uthash.h>

struct name {
    UT_hash_handle hh;
    uint32_t number;
    char text[];
};

uint32_t names_number(names_t *names, const char *text)
{
    return names_number_bytes(names, text, strlen(text));
}

uint32_t names_number_bytes(names_t *names, const void *key, size_t length)
{
    struct name *name;

    HASH_FIND(hh, names->by_text, key, length, name);
    if (NULL != name) {
        return name->number;
    }
    /* The array doubles whenever the count is a power of two. */
    if (0 == (names->count & (names->count - 1))) {
        names->by_number = must(
            reallocarray(names->by_number, 2 * (size_t) names->count + 1, sizeof(struct name *)));
    }
    name = must(calloc(1, sizeof(*name) + length + 1));
    memcpy(name->text, key, length);
    name->number = names->count++;
    names->by_number[name->number] = name;
    HASH_ADD_KEYPTR(hh, names->by_text, name->text, length, name);
    return name->number;
}

const char *names_text(const names_t *names, uint32_t number)
{
    return names->by_number[number]->text;
}

void names_clear(names_t *names)
{
    HASH_CLEAR(hh, names->by_text);
    for (uint32_t i = 0; i < names->count; i++) {
        free(names->by_number[i]);
    }
    free(names->by_number);
    *names = (names_t){0};
}
