/* What each rank sent to each other one. In a wide run, neighbours share a row and a column. */
#include "analysis.h"

#define MAX_SIDE 128

bool timed_matrix_open(analysis_t *analysis)
{
    timed_matrix_t *matrix = &analysis->pub.matrix;
    const int32_t last = MAX(analysis->pub.job.ranks, 1) - 1;

    for (matrix->ranks_per_row = 1; last / matrix->ranks_per_row >= MAX_SIDE;) {
        matrix->ranks_per_row *= 2;
    }
    matrix->side = last / matrix->ranks_per_row + 1;
    matrix->cells = calloc(matrix->side * matrix->side, sizeof(*matrix->cells));
    return NULL != matrix->cells;
}

void timed_matrix_add(analysis_t *analysis, int32_t sender, int32_t receiver, uint64_t messages,
                      uint64_t bytes, int64_t waited_ns)
{
    const timed_matrix_t *matrix = &analysis->pub.matrix;
    const uint32_t row = (uint32_t) sender / (uint32_t) matrix->ranks_per_row;
    const uint32_t column = (uint32_t) receiver / (uint32_t) matrix->ranks_per_row;

    /* A rank that is unknown, or outside the job, is negative and so beyond the side. */
    if (row < (uint32_t) matrix->side && column < (uint32_t) matrix->side) {
        int64_t *cell = matrix->cells[row * matrix->side + column];
        cell[TIMED_MATRIX_BYTES]
            = add_capped(cell[TIMED_MATRIX_BYTES], (int64_t) MIN(bytes, INT64_MAX));
        cell[TIMED_MATRIX_MESSAGES] = add_capped(cell[TIMED_MATRIX_MESSAGES], (int64_t) messages);
        cell[TIMED_MATRIX_WAITED_NS] = add_capped(cell[TIMED_MATRIX_WAITED_NS], waited_ns);
    }
}
