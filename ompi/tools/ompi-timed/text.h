/* Paragraphs and small tables for people. All that is given to them is written as text. */
#ifndef TEXT_H
#define TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef struct {
    FILE *out;
    int width;
    bool has_bold;
    bool has_lines;
    bool owes_empty_line;
} text_t;

/* Only a terminal gets its own width and bold type. The caller checks the stream for errors. */
text_t text_begin(FILE *out);

/* Puts an empty line between what has been written and what follows, if there are both. */
void text_skip(text_t *text);

/* A paragraph that begins with `label`, and whose further lines are indented by as much. */
void text_item(text_t *text, const char *label, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A paragraph in bold. */
void text_lead(text_t *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

enum {
    TEXT_MAX_COLUMNS = 8,
};

/* Its first row is the heading. Set the first two members, and zero the rest. */
typedef struct {
    int columns;
    int names; /* The first columns are names, which are cut to fit. The rest are figures. */
    char **cells;
    size_t count;
} text_table_t;

/* Adds the next cell, row by row. */
void text_cell(text_table_t *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes the table, and frees its cells. */
void text_table(text_t *text, text_table_t *table);

#endif
