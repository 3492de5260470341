/*
 * The names that a recording keeps: a hidden file beside its ranks' files, for each host. Writers
 * only append, and a reader skips the lines that are not whole. docs/format.md has the layout.
 */
#ifndef TIMED_KEPT_H
#define TIMED_KEPT_H

#include "names/binary.h"

#include <stdbool.h>
#include <stdio.h>

/* The file for a rank's recording and its host. The caller frees it. NULL without memory. */
char *timed_kept_path(const char *rank_path, const char *host);

/* Returns the file, or NULL. */
FILE *timed_kept_open(const char *path);

/*
 * Opens it to read and then append, under a lock. If another holds that, it `waits` or fails with
 * EAGAIN. It is made with the group and mode of the rank's file. Returns NULL with errno set.
 */
FILE *timed_kept_open_to_add(const char *path, const char *rank_path, bool waits);

/* Passes each entry to `take`, which takes over the place's text. */
typedef void timed_kept_taker_t(void *context, const char *key, timed_place_t *place);
void timed_kept_read(FILE *file, timed_kept_taker_t *take, void *context);

/* A failure shows when the file is closed. */
void timed_kept_write(FILE *file, const char *key, const timed_place_t *place);

#endif
