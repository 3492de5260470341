/* What the `print` and `output` parameters ask for, through opal_output. */
#ifndef MCA_BTL_TIMED_PRINT_H
#define MCA_BTL_TIMED_PRINT_H

#include "opal/mca/btl/timed/btl_timed.h"

#pragma GCC visibility push(hidden)

void mca_btl_timed_print_open(void);

bool mca_btl_timed_print_wants_records(void);

/*
 * Prints the rows that these records finish. The helper thread calls it, so that no formatting
 * falls inside a timed span. `lost` records were missed just before them.
 */
void mca_btl_timed_print_records(const timed_record_t *records, size_t count, uint64_t lost);

/* Prints the unfinished rows, or the totals. */
void mca_btl_timed_print_close(void);

/* btl_timed_output.c: where `output` says. Opening returns false after saying why not. */
bool mca_btl_timed_output_open(void);
void mca_btl_timed_output_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void mca_btl_timed_output_close(void);

#pragma GCC visibility pop

#endif
