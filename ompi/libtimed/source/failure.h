/* What a reader could not read: the error that it reports, and the files that it went without. */
#ifndef TIMED_FAILURE_H
#define TIMED_FAILURE_H

#include "opal/timed/map.h"
#include "timed.h"

#include <limits.h>

/* Zeroed, it has neither. */
typedef struct {
    int code;
    char text[PATH_MAX + 128];
    timed_skipped_t **skipped;
    timed_map_t skipped_paths; /* The same, by the hash of the path. It has their count. */
} timed_failure_t;

/* Notes an error that concerns `path`, unless one is noted already. Returns `code`. */
int timed_fail(timed_failure_t *failure, int code, const char *path);

/* Notes a file as skipped, once. A lack of memory or descriptors is noted as an error instead. */
void timed_skip(timed_failure_t *failure, int code, const char *path);

bool timed_is_skipped(const timed_failure_t *failure, const char *path);

/* Returns NULL past the last. */
const timed_skipped_t *timed_get_skipped(const timed_failure_t *failure, size_t index);

void timed_failure_clear(timed_failure_t *failure);

#endif
