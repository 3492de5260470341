/*
 * Sorts items by track and time in bounded memory. Rows come in the order in which they were
 * finished, and a trace needs a track's items in the order in which they began.
 */
#ifndef TIMED_TRACE_SORTER_H
#define TIMED_TRACE_SORTER_H

#include "timed.h"

typedef struct timed_sorter timed_sorter_t;

/* What does not fit in memory goes to a nameless file in `dir`. Returns NULL without memory. */
timed_sorter_t *timed_sorter_new(const char *dir);
void timed_sorter_free(timed_sorter_t *sorter);

/* These three return 0, -ENOMEM or an error of that file. Nothing may be added after sorting. */
int timed_sorter_add(timed_sorter_t *sorter, const timed_item_t *item);
int timed_sorter_sort(timed_sorter_t *sorter);
int timed_sorter_drop_first(timed_sorter_t *sorter);

/* The first of the sorted items that are left, or NULL. */
const timed_item_t *timed_sorter_first(const timed_sorter_t *sorter);

#endif
