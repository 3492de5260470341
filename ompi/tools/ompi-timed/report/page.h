/* Writes the page: the files of page/, which are built in, around the run's data. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include <jansson.h>
#include <stdio.h>

/* A failure is left in the stream's error indicator. */
void page_write(FILE *out, const json_t *data);

#endif
