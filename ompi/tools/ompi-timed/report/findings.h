/* The findings as JSON for scripts. Unlike the page's data, its shape is a promise to users. */
#ifndef REPORT_FINDINGS_H
#define REPORT_FINDINGS_H

#include <stdio.h>
#include <timed.h>

/* The caller checks the stream for errors. */
void findings_write(FILE *out, timed_analysis_t *run);

/* Answers --list-columns with the members of a finding. */
void findings_describe(void);

#endif
