#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1_small.h"

#include "ompi/mca/hook/timed/hook_timed_caller.h"
#include "ompi/mca/hook/timed/pml/ob1_header.h"
#include "ompi/mca/hook/timed/pml/ob1_queue.h"

#define PADDING (TIMED_MATCH_HEADER_BYTES == OMPI_HOOK_TIMED_MATCH_BYTES ? 0 : TIMED_FOLDED_PADDED)

_Static_assert(TIMED_MAX_ROUTES - 1 <= TIMED_FOLDED_ROUTE, "a record has room for any route");

/* The latest arrival, until its record is written. */
static struct {
    ompi_hook_timed_comm_t *comm; /* NULL if there is none. */
    ompi_hook_timed_traffic_t *traffic;
    int32_t rank;
    int32_t tag;
    uint64_t bytes;
    int64_t time_ns;
    /* Words of a record that stands for it. */
    uint64_t head;
    uint64_t comm_and_tag;
    uint64_t seq;
    bool is_next; /* ob1 matches it at once. */
} held;

static bool is_small(uint8_t tag, uint64_t bytes)
{
    return ompi_hook_timed_pml_is_direct && TAG_MATCH == tag
           && bytes - OMPI_HOOK_TIMED_MATCH_BYTES <= OMPI_HOOK_TIMED_OB1_SMALL_BYTES;
}

/* Returns NULL unless we have met the member before, and its messages are numbered in order. */
static const ompi_hook_timed_ob1_peer_t *known_peer(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    return NULL == comm || (uint32_t) rank >= (uint32_t) comm->size
                   || !ompi_hook_timed_ob1_is_ordered(comm->comm, 0)
               ? NULL
               : atomic_load_explicit(&ompi_hook_timed_ob1_traffic(comm, rank)->peer,
                                      memory_order_relaxed);
}

bool opal_common_timed_fold_send(uint8_t tag, const void *header, uint64_t bytes, uint8_t route,
                                 uint16_t flags)
{
    if (OPAL_UNLIKELY(!is_small(tag, bytes))) {
        return false;
    }
    if (!opal_common_timed.recording) {
        return true;
    }
    ompi_hook_timed_call_t *call = ompi_hook_timed_only_caller.call;
    timed_record_t *record = &call->record;
    const ompi_hook_timed_ob1_peer_t *peer = known_peer(call->comm, call->rank);
    const uint32_t seq = NULL == peer ? 0 : ompi_hook_timed_ob1_issued(peer);

    if (OPAL_UNLIKELY(NULL == peer || (uint16_t) seq != field(header, MATCH_SEQ_AT, 2)
                      || record->call.tag != (int32_t) field(header, MATCH_TAG_AT, 4)
                      || record->call.bytes != bytes - OMPI_HOOK_TIMED_MATCH_BYTES)) {
        return false;
    }
    ompi_hook_timed_count(&ompi_hook_timed_ob1_traffic(call->comm, call->rank)->sent, 1);
    route |= PADDING | (0 != (flags & TIMED_FLAG_WIRE_POSTED) ? TIMED_FOLDED_WIRE_POSTED : 0);
    record->head |= timed_record_head(0, route, TIMED_CALL_HAS_FRAGMENT, 0);
    record->words[3] = timed_halves(0, seq);
    return true;
}

bool opal_common_timed_begin_arrival(uint8_t tag, const void *header, uint64_t bytes,
                                     const opal_common_timed_route_t *route)
{
    if (OPAL_UNLIKELY(!is_small(tag, bytes) || NULL != held.comm)) {
        return false;
    }
    if (!opal_common_timed.recording) {
        opal_common_timed_stir();
        return true;
    }
    const int64_t now_ns = opal_common_timed_route_now_ns(route);
    ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_at(field(header, MATCH_INDEX_AT, 2));
    const int32_t rank = (int32_t) field(header, MATCH_SOURCE_AT, 4);
    const ompi_hook_timed_ob1_peer_t *peer = known_peer(comm, rank);

    if (OPAL_UNLIKELY(NULL == peer)) {
        return false;
    }
    const uint16_t seq = field(header, MATCH_SEQ_AT, 2);
    const int32_t message_tag = (int32_t) field(header, MATCH_TAG_AT, 4);
    ompi_hook_timed_traffic_t *traffic = ompi_hook_timed_ob1_traffic(comm, rank);

    held.comm = comm;
    held.traffic = traffic;
    held.rank = rank;
    held.tag = message_tag;
    held.bytes = bytes - OMPI_HOOK_TIMED_MATCH_BYTES;
    held.time_ns = now_ns;
    held.head = timed_record_head(0, route->index | PADDING,
                                  TIMED_CALL_IS_COMPLETE | TIMED_CALL_HAS_FRAGMENT,
                                  ompi_hook_timed_world_rank(comm, rank));
    held.comm_and_tag = timed_halves(comm->id, (uint32_t) message_tag);
    held.is_next = seq == atomic_load_explicit(&peer->next_arrival, memory_order_relaxed);
    held.seq = timed_halves(0, number_arrival(traffic, peer, seq));
    return true;
}

bool ompi_hook_timed_ob1_holds_arrival(void)
{
    return NULL != held.comm;
}

/* As a DONE, it has the backlog of a message that never entered ob1's queue. */
static timed_record_t done_of(uint32_t request)
{
    return (timed_record_t){.head = held.head | TIMED_RECORD_DONE,
                            .time_ns = held.time_ns,
                            .words = {0, held.bytes, held.comm_and_tag, held.seq | request, 1}};
}

static __attribute__((noinline, flatten)) void release(void)
{
    timed_record_t done = done_of(0);
    const timed_record_t fragment = timed_record_unfold(&done);

    ompi_hook_timed_queue_arrive(held.comm, held.rank);
    held.comm = NULL;
    opal_common_timed_publish(&fragment, 1);
}

void opal_common_timed_release_arrival(void)
{
    if (OPAL_UNLIKELY(NULL != held.comm)) {
        release();
    }
}

/*
 * Whether the blocking receive that the rank is in must have taken the arrival, and is about to
 * return: no other receive has, and none has matched an earlier message that it is still fetching.
 */
static bool ends_call(const ompi_hook_timed_call_t *call)
{
    return NULL != call && TIMED_CALL_RECV == call->record.call.call && held.comm == call->comm
           && held.is_next && (held.rank == call->rank || MPI_ANY_SOURCE == call->rank)
           && (held.tag == call->record.call.tag
               || (MPI_ANY_TAG == call->record.call.tag && held.tag >= 0))
           && ompi_hook_timed_queue_is_empty();
}

void opal_common_timed_end_arrival(void)
{
    if (NULL != held.comm && OPAL_UNLIKELY(!ends_call(ompi_hook_timed_only_caller.call))) {
        release();
    }
}

/* Counts it as taken, if it fits what a receive has found and is all that its sender had there. */
static bool take(const ompi_communicator_t *comm, const ompi_status_public_t *status, int error)
{
    _Atomic uint32_t *taken = &held.traffic->taken;

    if (OPAL_UNLIKELY(OMPI_SUCCESS != error || comm != held.comm->comm
                      || held.rank != status->MPI_SOURCE || held.tag != status->MPI_TAG
                      || held.bytes != status->_ucount
                      || 0 != atomic_load_explicit(&held.traffic->backlog, memory_order_relaxed))) {
        return false;
    }
    atomic_store_explicit(taken,
                          atomic_load_explicit(taken, memory_order_relaxed) + (held.tag >= 0),
                          memory_order_relaxed);
    held.comm = NULL;
    return true;
}

bool ompi_hook_timed_ob1_fold_into_done(const ompi_request_t *request)
{
    if (!take(ompi_hook_timed_ob1_envelope_of(request).comm, &request->req_status,
              request->req_status.MPI_ERROR)) {
        return false;
    }
    const timed_record_t done = done_of(timed_token((uintptr_t) request));

    opal_common_timed_publish_inline(&done);
    return true;
}

bool ompi_hook_timed_ob1_fold_into_call(ompi_hook_timed_call_t *call,
                                        const ompi_status_public_t *status, int error)
{
    timed_record_t *record = &call->record;

    /* If the clock has been read since, the call has done more than return. */
    if (OPAL_UNLIKELY(held.time_ns != opal_common_timed.clock.last_ns
                      || !take(call->handle, status, error))) {
        release();
        return false;
    }
    opal_common_timed.ended_ns = held.time_ns;
    record->head = (uint32_t) record->head | held.head;
    record->words[1] = (record->words[1] & ~TIMED_MAX_CALL_BYTES) | held.bytes;
    record->words[2] = held.comm_and_tag;
    record->words[3] = held.seq;
    record->words[4] |= 1;
    return true;
}
