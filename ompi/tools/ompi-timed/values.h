/*
 * Reads options' values as people type them: in any letter case, with spaces around the parts.
 * Each function refuses a bad value by the name of its option, and exits.
 */
#ifndef VALUES_H
#define VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns `text` without the spaces around it, cutting it in place. It must not be empty. */
char *value_name(const char *option, char *text);

/* Returns the index of the word, in a list that ends with NULL. */
int value_word(const char *option, char *text, const char *const words[]);

/* Reads "1.5s" or "200 us". */
int64_t value_duration_ns(const char *option, char *text);

/* Reads "25gbit", "25 Gbit/s" or "3 GB/s", as bytes a nanosecond. It refuses "25G". */
double value_line_rate(const char *option, char *text);

/* Reads "3x" or "0.5x". Returns 0 for text that does not end like a factor. */
double value_factor(const char *option, char *text);

typedef struct {
    int64_t ns;
    bool from_start; /* It counts from the job's start, not from the epoch. */
} moment_t;

/* Reads an instant as the tables show it, or a duration. */
moment_t value_moment(const char *option, char *text);

/* Refuses a --since that is later than --until, as far as that is known without the job. */
void moments_check(moment_t since, moment_t until);

/* The moment as an instant, in a job that started at `start_ns`. */
int64_t moment_instant(moment_t moment, int64_t start_ns);

/* Zeroed, it stands for every rank. */
typedef struct {
    struct rank_range {
        int32_t first;
        int32_t last;
    } * ranges;
    size_t count;
} rank_set_t;

/* Adds a list such as "0-3,8" to the set, whose `ranges` the caller frees. */
void value_ranks(const char *option, const char *text, rank_set_t *set);

static inline bool rank_set_has(const rank_set_t *set, int32_t rank)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->ranges[i].first <= rank && rank <= set->ranges[i].last) {
            return true;
        }
    }
    return 0 == set->count;
}

#endif
