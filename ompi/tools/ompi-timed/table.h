/* Writes any table to standard output, in any format. A write that fails ends the process. */
#ifndef TABLE_H
#define TABLE_H

#include <timed.h>

typedef enum {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSONL,
} format_t;

typedef struct table table_t;

/* Begins a table. A `streamed` one cannot wait to see how wide its cells are. */
table_t *table_open(timed_table_t which, format_t format, bool streamed);

/* Takes the cells from timed_reader_cells(). */
void table_row(table_t *table, const timed_cell_t *cells);

void table_flush(table_t *table);

/* Flushes and frees the table. */
void table_close(table_t *table);

#endif
