/* Says what the report cannot show, because the source does not hold it. */
#ifndef REPORT_COVERAGE_H
#define REPORT_COVERAGE_H

#include "run.h"

/* `error` is why reading stopped early, or NULL. */
json_t *coverage_describe(const run_t *run, const char *error);

#endif
