/*
 * Sorts items by track and time in bounded memory. Rows come in the order in which they were
 * finished, and both formats need a track's events in the order in which they began.
 */
#ifndef EXPORT_SORTER_H
#define EXPORT_SORTER_H

#include "item.h"

typedef struct sorter sorter_t;

/* What does not fit in memory goes to a nameless file in `dir`. A failure of that file exits. */
sorter_t *sorter_new(const char *dir);

void sorter_add(sorter_t *sorter, const item_t *item);

/* Takes the next item if it is on this track. Nothing may be added after the first call. */
bool sorter_take(sorter_t *sorter, uint32_t track, item_t *item);

/* The part of the items that has been taken, from 0 to 1. */
double sorter_progress(const sorter_t *sorter);

void sorter_free(sorter_t *sorter);

#endif
