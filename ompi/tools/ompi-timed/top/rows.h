/* The half of the model that takes in rows. */
#ifndef TOP_ROWS_H
#define TOP_ROWS_H

#include "model.h"

void rows_add(model_t *model, const timed_row_t *row);

/* An instant as a time from the job's start. Whatever a damaged file holds, sums of these fit. */
int64_t rows_time(const model_t *model, int64_t instant_ns);

/* Makes the lane if need be. */
lane_t *rows_lane(const model_t *model, rank_t *rank, const char *rail);

void rows_add_open_call(rank_t *rank, const timed_call_t *call, int64_t since_ns);

/* Notes that a gap is open at `now_ns`. */
void rows_add_open_gap(model_t *model, const timed_gap_t *gap, int64_t now_ns);

/* If the rank has lost more records, marks its strips from its latest fragment to `until_ns`. */
void rows_place_loss(const model_t *model, rank_t *rank, int64_t until_ns);

#endif
