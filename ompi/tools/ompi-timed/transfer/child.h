/* Runs the programs of a copy, which end when it does. */
#ifndef CHILD_H
#define CHILD_H

#include "words.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Zeroed, the child has our standard streams and our share of the processor. */
typedef struct {
    int input;  /* A descriptor, or CHILD_NOTHING. */
    int output; /* Likewise. */
    bool hides_errors;
    bool is_idle;       /* It runs only on cores that are idle. */
    bool has_own_group; /* It cannot read the terminal then, but may be stopped. See family.c. */
    bool outlives;      /* It is not ended when we die. */
} child_setup_t;

#define CHILD_NOTHING (-1)

/* The status of one that could not be run, and has said why. */
#define CHILD_NOT_RUN 126

pid_t child_start(const words_t *command, child_setup_t setup);

/*
 * Waits for at most `timeout_ns`, or for ever if that is negative. Returns the status as a shell
 * gives it, or -1. A signal that asks us to end is passed on.
 */
int child_wait(pid_t child, int64_t timeout_ns);

/* Runs it to its end, and returns what it printed, from the start. */
FILE *child_output(const words_t *command, child_setup_t setup, int *status);

/* A file in memory, for a child's input or output. */
FILE *child_file(void);

/* A new path in a private folder, for what a child must have by name. The second removes all. */
const char *child_scratch_path(void);
void child_clear_scratch(void);

#endif
