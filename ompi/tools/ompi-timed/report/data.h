/* The page's data, as page/types.d.ts describes it. */
#ifndef REPORT_DATA_H
#define REPORT_DATA_H

#include <jansson.h>
#include <timed.h>

/* The analysis has ended, and was made with TIMED_ANALYSIS_CAUSES. */
json_t *data_describe(timed_analysis_t *run);

#endif
