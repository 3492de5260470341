/* Who waits for whom. */
#ifndef TOP_WAITS_H
#define TOP_WAITS_H

#include "model.h"
#include "sheet.h"

/* The column of the waits page that has how long each has lasted. */
#define WAITS_LENGTH_COLUMN 8

/* A rank's call, or "computing", "finished" or "dead". NULL if that cannot be told. */
const char *waits_doing(const model_t *model, const rank_t *rank);

/* Fills an empty sheet with a row for each call that has not returned. */
void waits_fill(const model_t *model, const rank_set_t *ranks, sheet_t *sheet);

/*
 * Returns a sentence on the ranks that have been in one call for a second, or that ended in one,
 * and on what holds them up. It is NULL if there are none. The caller frees it.
 */
char *waits_explain(const model_t *model);

#endif
