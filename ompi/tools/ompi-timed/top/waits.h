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

/* The same with a row for each site at which ranks stand, the odd one out first. */
void waits_fill_stands(const timed_analysis_t *run, sheet_t *sheet);

/* The verdict on the stuck ranks, or NULL. The caller frees it. */
char *waits_explain(timed_analysis_t *run);

#endif
