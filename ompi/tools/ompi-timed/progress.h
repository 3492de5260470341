/*
 * A progress bar on standard error. It shows only on a terminal, and only once the work has taken
 * half a second. There is one at a time.
 */
#ifndef PROGRESS_H
#define PROGRESS_H

/* The label is the program's own text, such as "Reading", and must outlive the bar. */
void progress_begin(const char *label);

/* Takes a fraction from 0 to 1. It is cheap enough to call for every row. */
void progress_update(double fraction);

/* Erases the bar. Call it before saying anything; it does nothing if there is no bar. */
void progress_end(void);

#endif
