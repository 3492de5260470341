/* The rules of btl_timed_reach: which pairs of ranks a BTL or a rail may serve. */
#ifndef TIMED_REACH_H
#define TIMED_REACH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TIMED_REACH_MAX_DIMENSIONS 8
#define TIMED_REACH_ERROR_BYTES 160

typedef struct timed_reach_rule {
    struct timed_reach_rule *next;
    char name[32];
    int dimensions; /* 0 for a list of ranks. */
    int32_t extents[TIMED_REACH_MAX_DIMENSIONS];
    size_t range_count;
    int32_t ranges[][2]; /* First and last. */
} timed_reach_rule_t;

/*
 * Reads "NAME=RULE;..." for a job of `ranks` ranks. Returns 0; or -ENOMEM or -EINVAL, with what is
 * wrong in `error`. Free the rules in either case.
 */
int timed_reach_parse(const char *text, int32_t ranks, timed_reach_rule_t **rules,
                      char error[TIMED_REACH_ERROR_BYTES]);

/* Whether the rule takes in a pair of the job's ranks. The answer is the same both ways round. */
bool timed_reach_covers(const timed_reach_rule_t *rule, int32_t one, int32_t other);

void timed_reach_free(timed_reach_rule_t *rules);

#endif
