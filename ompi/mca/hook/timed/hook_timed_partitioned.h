/* What a partitioned request is about, which only its component's private structure says. */
#ifndef OMPI_HOOK_TIMED_PARTITIONED_H
#define OMPI_HOOK_TIMED_PARTITIONED_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"

#pragma GCC visibility push(hidden)

/* `call` has made the request, unless that is NULL. */
void ompi_hook_timed_partitioned_made(MPI_Request request, const ompi_hook_timed_call_t *call,
                                      uint64_t partition_bytes);

/* For a call that hands over so many of its partitions. The request need not be valid. */
void ompi_hook_timed_partitioned_describe(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                          MPI_Request request, int64_t partitions);

void ompi_hook_timed_partitioned_close(void);

#pragma GCC visibility pop

#endif
