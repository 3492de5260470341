/* What the `print` and `output` parameters ask for, through opal_output. */
#ifndef OPAL_COMMON_TIMED_PRINT_H
#define OPAL_COMMON_TIMED_PRINT_H

#include "opal/mca/common/timed/common_timed.h"

#pragma GCC visibility push(hidden)

void opal_common_timed_print_open(void);

bool opal_common_timed_print_wants_records(void);

/*
 * Prints the rows that these records finish. The helper thread calls it, so that no formatting
 * falls inside a timed span. `lost` records were missed just before them.
 */
void opal_common_timed_print_records(const timed_record_t *records, size_t count, uint64_t lost);

/* Prints the unfinished rows, or the totals. */
void opal_common_timed_print_close(void);

/* common_timed_output.c: where `output` says. Opening returns false after saying why not. */
bool opal_common_timed_output_open(void);
void opal_common_timed_output_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void opal_common_timed_output_close(void);

#pragma GCC visibility pop

#endif
