/*
 * A table's columns are declared once, as a macro that lists them in their order:
 *
 *     COLUMN(name, type, width, value, known)
 *
 * `type` and `width` are as in timed_column_t. `value` is an expression of `row`. The cell is empty
 * unless `known` is true, and also where the type says that this value was not observed.
 * TIMED_DEFINE_COLUMNS() makes the list into the columns' descriptions, and one function that fills
 * in all of a row's cells. New columns go at the end.
 */
#ifndef TIMED_COLUMNS_H
#define TIMED_COLUMNS_H

#include "opal/timed/timed_rows.h"

#include <stddef.h>

#define TIMED_MAX_COLUMNS 32

/* The width of an instant. */
#define TIMED_INSTANT_WIDTH 19

/* A row's cells, and room for the text that the row does not hold. */
typedef struct {
    timed_cell_t cells[TIMED_MAX_COLUMNS];
    char message[TIMED_MESSAGE_NAME_MAX];
} timed_cells_t;

typedef struct {
    const timed_column_t *columns;
    size_t count;
    void (*fill)(const void *row, timed_cells_t *out);
} timed_columns_t;

/* For rows of timed_fragment_t and of timed_call_t, which a rank prints too. */
extern const timed_columns_t timed_fragment_columns;
extern const timed_columns_t timed_call_columns;

/* Those of the messages table that the sender can tell alone, for rows of timed_message_t. */
extern const timed_columns_t timed_send_columns;

/* Writes " NAME=VALUE" for each of a row's columns, cut to `size` bytes with the final NUL. */
void timed_columns_line(const timed_columns_t *columns, const void *row, char *line, size_t size);

static inline void timed_cell_set(timed_cell_t *cell, timed_column_type_t type, const char *text,
                                  int64_t number, bool known)
{
    if (TIMED_COLUMN_TEXT == type) {
        cell->text = text;
        cell->empty = !known || '\0' == *text;
    } else {
        cell->number = number;
        cell->empty = !known || (TIMED_COLUMN_RANK == type && number < 0)
                      || (TIMED_COLUMN_INSTANT == type && number <= 0);
    }
}

/* A value of the wrong sort for its column's type does not compile. */
#define TIMED_CELL_TEXT(value) (value), 0
#define TIMED_CELL_NUMBER(value) NULL, (value)
#define TIMED_CELL_RANK TIMED_CELL_NUMBER
#define TIMED_CELL_COUNT TIMED_CELL_NUMBER
#define TIMED_CELL_BYTES TIMED_CELL_NUMBER
#define TIMED_CELL_INSTANT TIMED_CELL_NUMBER
#define TIMED_CELL_DURATION TIMED_CELL_NUMBER

#define TIMED_DESCRIBE_COLUMN(name, type, width, value, known) {#name, TIMED_COLUMN_##type, width},
#define TIMED_FILL_CELL(name, type, width, value, known)                                           \
    timed_cell_set(cell++, TIMED_COLUMN_##type, TIMED_CELL_##type(value), known);

#define TIMED_DEFINE_COLUMNS(table, row_type, LIST)                                                \
    static const timed_column_t table##_list[] = {LIST(TIMED_DESCRIBE_COLUMN)};                    \
    _Static_assert(sizeof(table##_list) <= TIMED_MAX_COLUMNS * sizeof(timed_column_t),             \
                   "too many columns");                                                            \
    static void table##_fill(const void *any_row, timed_cells_t *out)                              \
    {                                                                                              \
        const row_type *row = any_row;                                                             \
        timed_cell_t *cell = out->cells;                                                           \
        LIST(TIMED_FILL_CELL)                                                                      \
    }                                                                                              \
    const timed_columns_t table                                                                    \
        = {table##_list, sizeof(table##_list) / sizeof(timed_column_t), table##_fill}

#endif
