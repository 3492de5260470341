/* The columns and the MPI functions that the user names. */
#ifndef SELECTION_H
#define SELECTION_H

#include <timed.h>

/* Indices, each once, in the order in which they were named. The caller frees `items`. */
typedef struct {
    size_t *items;
    size_t count;
} selection_t;

/* Adds a list such as "sender, Wire" or "all" of a table's columns, or refuses it. */
void select_columns(selection_t *columns, timed_table_t table, char *text);

/* Adds every column that is not there yet. */
void select_all_columns(selection_t *columns, timed_table_t table);

/* Adds a list such as "allreduce, MPI_File_*" of timed_known_call()'s functions, or refuses it. */
void select_calls(selection_t *calls, char *text);

bool selection_has_call(const selection_t *calls, const char *name);

/* The length of a column's name without the "_ns" of a time or the "_ppm" of a share. */
int column_stem_length(const timed_column_t *column);

/* Prints a line of --list-columns. */
void column_describe(const char *name, const char *type);

/* Prints such a line for each of the columns. */
void columns_describe(const selection_t *columns, timed_table_t table);

#endif
