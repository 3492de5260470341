/* Writes any table to standard output, in any format. A write that fails ends the process. */
#ifndef TABLE_H
#define TABLE_H

#include "selection.h"

#include <timed.h>

typedef enum {
    FORMAT_TABLE, /* On a terminal it is terminal.h's. */
    FORMAT_CSV,
    FORMAT_JSONL,
} format_t;

/* With only `table` set, it has the defaults. The caller frees `columns.items`. */
typedef struct {
    timed_table_t table;
    format_t format;
    selection_t columns;
    bool has_chosen_columns;
    bool relative;
    bool lists_columns;
    bool streamed;    /* It cannot wait to see how wide its cells are. */
    int64_t start_ns; /* The job's. */
} table_request_t;

/* Their values are 'F', 'C', 'R', 'L' and 'q'. */
/* clang-format off */
#define TABLE_OPTIONS \
    {"format", required_argument, NULL, 'F'}, {"columns", required_argument, NULL, 'C'}, \
    {"relative", no_argument, NULL, 'R'}, {"list-columns", no_argument, NULL, 'L'}, \
    {"quiet", no_argument, NULL, 'q'}
/* clang-format on */

#define TABLE_HELP                                                                                 \
    "  --format FORMAT  table (the default), csv or jsonl\n"                                       \
    "  --columns LIST   only these columns, in this order, or 'all'; without it, a\n"              \
    "                   terminal shows those that fit\n"                                           \
    "  --relative       count instants from the job's start, as a terminal does\n"                 \
    "  --list-columns   print each column's name and type, and read no job\n"                      \
    "  --quiet          say only what is missing or wrong\n"

/* Takes one of those options, with optarg. Returns false for any other. */
bool table_take_option(table_request_t *request, int option);

/* Call it after the last option. Returns false if it has answered --list-columns. */
bool table_settle(table_request_t *request);

typedef struct table table_t;

table_t *table_open(const table_request_t *request);

/* Takes the cells from timed_reader_cells(). */
void table_row(table_t *table, const timed_cell_t *cells);

void table_flush(table_t *table);

/* Flushes and frees the table. */
void table_close(table_t *table);

#endif
