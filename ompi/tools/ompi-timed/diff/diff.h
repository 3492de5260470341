/* A comparison of two runs, as text for people and as JSON for scripts. */
#ifndef DIFF_DIFF_H
#define DIFF_DIFF_H

#include <stdio.h>
#include <timed.h>

#define A TIMED_SIDE_A
#define B TIMED_SIDE_B

typedef struct {
    const timed_diff_t *diff;
    const timed_analysis_t *runs[TIMED_SIDES];
    char **caveats; /* The diff's remarks, and what each run lacks. They are not escaped. */
    size_t caveat_count;
} comparison_t;

/* The caller checks the stream for errors. */
void diff_write_text(FILE *out, const comparison_t *comparison);
void diff_write_json(FILE *out, const comparison_t *comparison);

#endif
