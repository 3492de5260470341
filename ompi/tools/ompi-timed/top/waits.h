/* Who waits for whom. */
#ifndef TOP_WAITS_H
#define TOP_WAITS_H

#include "../values.h"
#include "sheet.h"

/* The column of the waits page that has how long each has lasted. */
#define WAITS_LENGTH_COLUMN 8

/* A rank's call, or "computing", "finished" or "dead". NULL if that cannot be told. */
const char *waits_doing(const timed_rank_figures_t *rank);

/* Fills an empty sheet with a row for each call that has not returned. */
void waits_fill(const timed_analysis_t *run, const rank_set_t *ranks, sheet_t *sheet);

/* A sentence on the stuck ranks and what holds them up, or NULL. The caller frees it. */
char *waits_explain(const timed_analysis_t *run);

#endif
