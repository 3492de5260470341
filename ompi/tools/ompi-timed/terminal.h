/* A table for people: the columns that fit the terminal, in units, from the job's start. */
#ifndef TERMINAL_H
#define TERMINAL_H

#include "table.h"

typedef struct terminal terminal_t;

#define USUAL_WIDTH 80

/* That of $COLUMNS, or else of standard output's terminal, or else the usual one. */
int terminal_width(void);

/* The columns that escaped text takes. */
int width_on_screen(const char *text);

/* Steps over a character of escaped text, which is valid and printable, and returns its width. */
int step_on_screen(const char **text);

/* These are as for a table_t, except that they leave it to the caller to flush standard output. */
terminal_t *terminal_open(const table_request_t *request);
void terminal_flush(terminal_t *terminal);

/* Returns whether it is time to flush. */
bool terminal_row(terminal_t *terminal, const timed_cell_t *cells);

/* Also says what was left out, and how to get it. */
void terminal_close(terminal_t *terminal);

#endif
