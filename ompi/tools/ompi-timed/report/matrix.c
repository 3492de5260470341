#include "matrix.h"

#include "../tool.h"

#include <stdlib.h>

#define MAX_SIDE 128

/* The page has these in the same order. */
enum {
    BYTES,
    MESSAGES,
    WAITED,
    MEASURES,
};

typedef struct matrix {
    int shift; /* A row has 2^shift ranks. */
    int64_t cells[MAX_SIDE][MAX_SIDE][MEASURES];
} matrix_t;

void matrix_open(run_t *run)
{
    run->matrix = must(calloc(1, sizeof(*run->matrix)));
    while ((run->world - 1) >> run->matrix->shift >= MAX_SIDE) {
        run->matrix->shift++;
    }
}

void matrix_add(run_t *run, const timed_message_t *message, int64_t waited_ns)
{
    const int32_t sender = message->message.sender;
    const int32_t receiver = message->message.receiver;
    matrix_t *matrix = run->matrix;

    if (0 <= sender && sender < run->world && 0 <= receiver && receiver < run->world) {
        int64_t *cell = matrix->cells[sender >> matrix->shift][receiver >> matrix->shift];
        cell[BYTES] += (int64_t) message->bytes;
        cell[MESSAGES]++;
        cell[WAITED] += waited_ns;
    }
}

json_t *matrix_describe(const run_t *run)
{
    const matrix_t *matrix = run->matrix;
    const int side = ((run->world - 1) >> matrix->shift) + 1;
    json_t *measures = json_array();

    for (int measure = 0; measure < MEASURES; measure++) {
        json_t *cells = json_array();
        for (int i = 0; i < side * side; i++) {
            json_array_append_new(cells, json_integer(matrix->cells[i / side][i % side][measure]));
        }
        json_array_append_new(measures, cells);
    }
    return must(
        json_pack("{si si so}", "side", side, "group", 1 << matrix->shift, "measures", measures));
}

void matrix_close(run_t *run)
{
    free(run->matrix);
}
