/* The report as text: the whole answer, which for a usual run fits one screen. */
#ifndef REPORT_ANSWER_H
#define REPORT_ANSWER_H

#include <stdio.h>
#include <timed.h>

/* The caller checks the stream for errors. */
void answer_write(FILE *out, timed_analysis_t *run);

#endif
