/* A table that can be sorted by any column, and that fits itself to a width. */
#ifndef TOP_SHEET_H
#define TOP_SHEET_H

#include "canvas.h"

#include <timed.h>

enum {
    MAX_COLUMNS = 16,
};

typedef enum {
    COLUMN_HIDDEN,
    COLUMN_NUMBER, /* It names something, and sorts upwards. */
    COLUMN_TEXT,
    COLUMN_FIGURE, /* The largest comes first. */
    COLUMN_STRIP,  /* It is last, and takes the room that is left. */
} column_kind_t;

typedef struct {
    const char *title;
    column_kind_t kind;
    int width;              /* The least, which keeps a live table from jumping. */
    int spare;              /* If not 0 it goes when room is short, the highest first. */
    bool stays_in_snapshot; /* There it is not spared, and the lines grow instead. */
} sheet_column_t;

typedef struct {
    char *text; /* NULL for what was not observed. */
    double value;
    style_t style;
} cell_t;

typedef struct {
    int32_t rank; /* The one that it leads to. With `part`, it tells the row from the others. */
    int part;
    cell_t cells[MAX_COLUMNS];
    char *remark; /* If it is set, it stands in the place of the figures. */
    const timed_strip_t *strip;
    bool is_idle; /* A narrow table drops it, unless it is all that is left of its rank. */
} sheet_row_t;

typedef struct {
    sheet_column_t columns[MAX_COLUMNS];
    int widths[MAX_COLUMNS]; /* 0 for a column that is not shown. */
    sheet_row_t *rows;
    size_t count;
    int sorted;
    int64_t strip_begin_ns;
    int64_t strip_end_ns;
    const char *if_empty;
} sheet_t;

/* Returns a row that is valid until the next is added. */
sheet_row_t *sheet_add_row(sheet_t *sheet, int32_t rank, int part);

/* Copies the text. */
void sheet_set(sheet_row_t *row, int column, style_t style, double value, const char *text);
void sheet_set_number(sheet_row_t *row, int column, style_t style, int32_t number);

typedef bool sheet_test_t(const sheet_t *sheet, const sheet_row_t *row, const void *context);

/* Drops the rows that fail the test. */
void sheet_keep(sheet_t *sheet, sheet_test_t *test, const void *context);

void sheet_sort(sheet_t *sheet, int column, bool reverse);

/* Sets the widths, and may drop rows. Call it before drawing. */
void sheet_fit(sheet_t *sheet, const canvas_t *canvas);

void sheet_draw_heading(const sheet_t *sheet, canvas_t *canvas);
void sheet_draw_row(const sheet_t *sheet, size_t index, bool chosen, canvas_t *canvas);

void sheet_clear(sheet_t *sheet);

#endif
