/*
 * Writes any table to standard output, in any format. Give a row's cells in the order of the
 * columns; the last one ends the row. A write that fails ends the process.
 */
#ifndef TABLE_H
#define TABLE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSONL,
} format_t;

typedef struct {
    const char *name; /* NULL after the last column. */
    bool numeric;
    int width; /* What a cell is likely to need, which keeps streamed rows in line. */
} column_t;

/* The width of an instant. */
#define INSTANT_WIDTH 19

typedef struct table table_t;

/* Begins a table. A `streamed` one cannot wait to see how wide its cells are. */
table_t *table_open(const column_t *columns, format_t format, bool streamed);

void table_flush(table_t *table);

/* Flushes and frees the table. */
void table_close(table_t *table);

/* A cell that was not observed. */
void table_none(table_t *table);

void table_number(table_t *table, uint64_t value);
void table_signed(table_t *table, int64_t value);

/* These are not observed if they are empty, 0 and negative, in turn. */
void table_text(table_t *table, const char *text);
void table_instant(table_t *table, int64_t instant_ns);
void table_rank(table_t *table, int32_t rank);

#endif
