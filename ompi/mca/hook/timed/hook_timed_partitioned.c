#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_partitioned.h"

#include <stdlib.h>

typedef struct {
    uint64_t partition_bytes;
    uint32_t comm;
    int32_t peer;
    int32_t tag;
    bool is_remote;
} envelope_t;

/* By the request's address. They come from a free list, so a freed one's entry is used again. */
static timed_map_t envelopes;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void ompi_hook_timed_partitioned_made(MPI_Request request, const ompi_hook_timed_call_t *call,
                                      uint64_t partition_bytes)
{
    if (NULL == request) {
        return;
    }
    envelope_t *envelope = malloc(sizeof(*envelope));

    pthread_mutex_lock(&lock);
    free(timed_map_take(&envelopes, (uintptr_t) request));
    if (NULL != envelope && 0 == timed_map_put(&envelopes, (uintptr_t) request, envelope)) {
        *envelope
            = (envelope_t){partition_bytes, call->record.call.comm, call->record.peer,
                           call->record.call.tag, 0 != (call->record.flags & TIMED_CALL_IS_REMOTE)};
    } else {
        free(envelope); /* Its calls then have no peer and no bytes. */
    }
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_partitioned_describe(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                          MPI_Request request, int64_t partitions)
{
    pthread_mutex_lock(&lock);
    const envelope_t *found = timed_map_get(&envelopes, (uintptr_t) request);
    const envelope_t envelope
        = NULL != found ? *found : (envelope_t){.peer = TIMED_NO_RANK, .tag = TIMED_NO_TAG};
    pthread_mutex_unlock(&lock);

    ompi_hook_timed_call_init(call, id, NULL, MPI_ANY_SOURCE, envelope.tag,
                              partitions > 0 ? partitions * envelope.partition_bytes : 0);
    call->record.call.comm = envelope.comm;
    call->record.peer = envelope.peer;
    call->record.flags = envelope.is_remote ? TIMED_CALL_IS_REMOTE : 0;
}

void ompi_hook_timed_partitioned_close(void)
{
    timed_map_clear(&envelopes, free);
}
