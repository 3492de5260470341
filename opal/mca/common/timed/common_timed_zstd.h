/* zstd, for a rank that records. */
#ifndef OPAL_COMMON_TIMED_ZSTD_H
#define OPAL_COMMON_TIMED_ZSTD_H

#include "opal/timed/recording.h"

#pragma GCC visibility push(hidden)

/* Returns NULL, or what is wrong. Close it in either case. */
const char *opal_common_timed_zstd_open(timed_compressor_t *compressor);
void opal_common_timed_zstd_close(timed_compressor_t *compressor);

#pragma GCC visibility pop

#endif
