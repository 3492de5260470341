/* The arguments of a program to be run. They last as long as the command does. */
#ifndef WORDS_H
#define WORDS_H

#include <stddef.h>

/* Zeroed, it is empty. */
typedef struct {
    char **at; /* With NULL after the last. */
    size_t count;
} words_t;

/* Adds copies of the words. */
#define WORDS_ADD(words, ...) words_add_all(words, (const char *const[]){__VA_ARGS__, NULL})
void words_add_all(words_t *words, const char *const *more);

/* Adds those of `more` from the one at `first`. */
void words_append(words_t *words, const words_t *more, size_t first);

void words_clear(words_t *words);

/* Reads and writes a command as rsync's -e has it: with quotes, which stand for themselves if
 * doubled, and no other syntax. The caller frees the text. */
void words_split(words_t *words, const char *text);
char *words_join(const words_t *words);

#endif
