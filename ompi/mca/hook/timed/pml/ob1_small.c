#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1_small.h"

#include "ompi/mca/hook/timed/pml/ob1_header.h"
#include "ompi/mca/hook/timed/pml/ob1_queue.h"

#define HEADER_FLAGS (TIMED_MATCH_HEADER_BYTES == OMPI_HOOK_TIMED_MATCH_BYTES ? 0 : TIMED_FLAG_PADDED)

/* The arrival that ob1 is handling, as the DONE that it may become. */
static struct {
    ompi_hook_timed_comm_t *comm; /* NULL if there is none. */
    int32_t rank;
    timed_record_t done;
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
    ompi_hook_timed_call_t *call = ompi_hook_timed_call_current();
    timed_record_t *record = &call->record;
    const ompi_hook_timed_ob1_peer_t *peer = known_peer(call->comm, call->rank);
    const uint32_t seq = NULL == peer ? 0 : ompi_hook_timed_ob1_issued(peer);

    if (OPAL_UNLIKELY(NULL == peer || (uint16_t) seq != field(header, MATCH_SEQ_AT, 2)
                      || record->call.tag != (int32_t) field(header, MATCH_TAG_AT, 4)
                      || record->call.bytes != bytes - OMPI_HOOK_TIMED_MATCH_BYTES)) {
        return false;
    }
    ompi_hook_timed_count(&ompi_hook_timed_ob1_traffic(call->comm, call->rank)->sent, 1);
    record->head |= timed_record_head(0, route, TIMED_CALL_HAS_FRAGMENT, 0);
    record->words[3] = timed_halves(0, seq);
    record->words[4] |= (uint64_t) (flags | HEADER_FLAGS) << 48;
    return true;
}

bool opal_common_timed_begin_arrival(uint8_t tag, const void *header, uint64_t bytes,
                                     const opal_common_timed_route_t *route)
{
    if (OPAL_UNLIKELY(!is_small(tag, bytes) || NULL != held.comm)) {
        ompi_hook_timed_ob1_release_arrival();
        return false;
    }
    if (!opal_common_timed.recording) {
        opal_common_timed_stir();
        return true;
    }
    ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_at(field(header, MATCH_INDEX_AT, 2));
    const int32_t rank = (int32_t) field(header, MATCH_SOURCE_AT, 4);
    const ompi_hook_timed_ob1_peer_t *peer = known_peer(comm, rank);

    if (OPAL_UNLIKELY(NULL == peer)) {
        return false;
    }
    held.done.time_ns = opal_common_timed_route_now_ns(route);
    held.done.head = timed_record_head(TIMED_RECORD_DONE, route->index,
                                       TIMED_CALL_IS_COMPLETE | TIMED_CALL_HAS_FRAGMENT,
                                       ompi_hook_timed_world_rank(comm, rank));
    held.done.words[1] = bytes - OMPI_HOOK_TIMED_MATCH_BYTES;
    held.done.words[2] = timed_halves(comm->id, field(header, MATCH_TAG_AT, 4));
    held.done.words[3] = timed_halves(0, number_arrival(ompi_hook_timed_ob1_traffic(comm, rank),
                                                        peer, field(header, MATCH_SEQ_AT, 2)));
    held.comm = comm;
    held.rank = rank;
    return true;
}

bool ompi_hook_timed_ob1_holds_arrival(void)
{
    return NULL != held.comm;
}

static timed_record_t take_held(void)
{
    const timed_record_t *done = &held.done;

    held.comm = NULL;
    return (timed_record_t){.head = done->head,
                            .time_ns = done->time_ns,
                            .words = {0, done->words[1], done->words[2], done->words[3],
                                      (uint64_t) HEADER_FLAGS << 48}};
}

void ompi_hook_timed_ob1_release_arrival(void)
{
    if (NULL != held.comm) {
        ompi_hook_timed_queue_arrive(held.comm, held.rank);
        const timed_record_t done = take_held();
        const timed_record_t fragment = timed_folded_fragment(&done);
        opal_common_timed_publish(&fragment, 1);
    }
}

void opal_common_timed_end_arrival(void)
{
    ompi_hook_timed_ob1_release_arrival();
}

bool ompi_hook_timed_ob1_fold_arrival(const ompi_request_t *request)
{
    const ompi_status_public_t *status = &request->req_status;
    ompi_hook_timed_comm_t *comm = held.comm;

    if (OPAL_UNLIKELY(OMPI_SUCCESS != status->MPI_ERROR || held.rank != status->MPI_SOURCE
                      || held.done.call.tag != status->MPI_TAG
                      || held.done.words[1] != status->_ucount
                      || comm->comm != ompi_hook_timed_ob1_envelope_of(request).comm)) {
        return false;
    }
    timed_record_t done = take_held();

    done.words[3] |= timed_token((uintptr_t) request);
    done.words[4] |= ompi_hook_timed_queue_pass(comm, held.rank, status->MPI_TAG);
    opal_common_timed_publish(&done, 1);
    return true;
}
