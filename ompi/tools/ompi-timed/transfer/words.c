#include "words.h"

#include "../tool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void words_add_all(words_t *words, const char *const *more)
{
    for (; NULL != *more; more++) {
        words->at = must(reallocarray(words->at, words->count + 2, sizeof(char *)));
        words->at[words->count++] = must(strdup(*more));
        words->at[words->count] = NULL;
    }
}

void words_append(words_t *words, const words_t *more, size_t first)
{
    if (first < more->count) {
        words_add_all(words, (const char *const *) more->at + first);
    }
}

void words_clear(words_t *words)
{
    for (size_t i = 0; i < words->count; i++) {
        free(words->at[i]);
    }
    free(words->at);
    *words = (words_t){0};
}

void words_split(words_t *words, const char *text)
{
    char *word = must(malloc(strlen(text) + 1));

    for (const char *at = text; '\0' != *(at += strspn(at, " "));) {
        size_t length = 0;
        char quote = '\0';
        for (; '\0' != *at && ('\0' != quote || ' ' != *at); at++) {
            if ('\0' == quote && ('\'' == *at || '"' == *at)) {
                quote = *at;
            } else if (quote == *at && quote != at[1]) {
                quote = '\0';
            } else {
                word[length++] = *at;
                at += quote == *at;
            }
        }
        if ('\0' != quote) {
            refuse("the remote shell '%s' has a quote that is not closed.", text);
        }
        word[length] = '\0';
        WORDS_ADD(words, word);
    }
    free(word);
}

char *words_join(const words_t *words)
{
    char *text = NULL;
    size_t length;
    FILE *out = must(open_memstream(&text, &length));

    for (size_t i = 0; i < words->count; i++) {
        (void) fputs(0 == i ? "'" : " '", out);
        for (const char *at = words->at[i]; '\0' != *at; at++) {
            (void) fprintf(out, '\'' == *at ? "'%c" : "%c", *at);
        }
        (void) fputc('\'', out);
    }
    return must(0 == fclose(out) ? text : NULL);
}
