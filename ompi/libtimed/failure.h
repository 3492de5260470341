/* An error, with the words that timed_reader_error() gives for it. */
#ifndef TIMED_FAILURE_H
#define TIMED_FAILURE_H

#include <limits.h>

typedef struct {
    int code;
    char text[PATH_MAX + 128];
} timed_failure_t;

/* Notes an error that concerns `path`, unless one is noted already. Returns `code`. */
int timed_fail(timed_failure_t *failure, int code, const char *path);

#endif
