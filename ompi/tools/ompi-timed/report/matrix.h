/* What each rank sent to each other one. In a wide run, neighbours share a row and a column. */
#ifndef REPORT_MATRIX_H
#define REPORT_MATRIX_H

#include "run.h"

void matrix_open(run_t *run);

/* `waited_ns` is what its two ends lost waiting for it. */
void matrix_add(run_t *run, const timed_message_t *message, int64_t waited_ns);

json_t *matrix_describe(const run_t *run);

void matrix_close(run_t *run);

#endif
