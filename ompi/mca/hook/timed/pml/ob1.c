/* ob1's table, with its communicators and requests. Its headers, queue and rails have a file each.
 */
#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1.h"

#include "ompi/mca/hook/timed/pml/ob1_queue.h"
#include "ompi/mca/hook/timed/pml/ob1_small.h"
#include "ompi/mca/pml/base/pml_base_request.h"

_Atomic bool ompi_hook_timed_has_extended_comms;
_Atomic bool ompi_hook_timed_ob1_differs;

/* Our index for a communicator, by a hash of a member and its index. Each use checks it, under
 * the lock of the communicators. */
static uint16_t guesses[UINT16_MAX + 1];

static void note_difference(void)
{
    if (!atomic_exchange_explicit(&ompi_hook_timed_ob1_differs, true, memory_order_relaxed)) {
        opal_common_timed_warn(
            "This Open MPI's ob1 differs from the release's, so fragments name no "
            "message and unexpected messages are not counted.");
    }
}

static void add_comm(ompi_hook_timed_comm_t *comm)
{
    const ompi_hook_timed_ob1_comm_t *ob1 = (const void *) comm->comm->c_pml_comm;

    if (!OMPI_HOOK_TIMED_COMM_INDEX_IS_GLOBAL(comm->comm)) {
        atomic_store_explicit(&ompi_hook_timed_has_extended_comms, true, memory_order_relaxed);
    }
    if (NULL != ob1 && ompi_hook_timed_ob1_fits(&ob1->super, sizeof(*ob1))
        && (size_t) comm->size == ob1->size) {
        atomic_store_explicit(&ompi_hook_timed_ob1_state(comm)->ob1, ob1, memory_order_release);
    } else {
        note_difference();
    }
    ompi_hook_timed_ob1_early_release(comm);
}

/* Each load acquires the structure from the thread that made it, or that found it. */
__attribute__((noinline)) const ompi_hook_timed_ob1_peer_t *
ompi_hook_timed_ob1_find_peer(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    const ompi_hook_timed_ob1_comm_t *ob1
        = atomic_load_explicit(&ompi_hook_timed_ob1_state(comm)->ob1, memory_order_acquire);
    const ompi_hook_timed_ob1_peer_t *peer
        = NULL == ob1 ? NULL : atomic_load_explicit(&ob1->peers[rank], memory_order_acquire);

    if (NULL == peer) {
        return NULL;
    }
    if (!ompi_hook_timed_ob1_fits(&peer->super, sizeof(*peer))) {
        note_difference();
        return NULL;
    }
    atomic_store_explicit(&ompi_hook_timed_ob1_traffic(comm, rank)->peer, peer,
                          memory_order_release);
    return peer;
}

bool ompi_hook_timed_ob1_is_known_as(ompi_hook_timed_comm_t *comm, int32_t world, uint16_t index)
{
    const int32_t rank = NULL == comm ? TIMED_NO_RANK : ompi_hook_timed_comm_rank(comm, world);
    const ompi_hook_timed_ob1_peer_t *peer = rank < 0 ? NULL : ompi_hook_timed_ob1_peer(comm, rank);

    return NULL != peer && index == atomic_load_explicit(&peer->index_there, memory_order_relaxed);
}

__attribute__((noinline)) ompi_hook_timed_comm_t *ompi_hook_timed_ob1_known_as(int32_t world,
                                                                               uint16_t index)
{
    /* One member's indices never collide with each other. */
    uint16_t *guess = &guesses[(uint16_t) ((timed_hash((uint32_t) world) >> 48) + index)];

    ompi_hook_timed_comm_t *newest = ompi_hook_timed_comm_lock();
    ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_at(index);
    if (!ompi_hook_timed_ob1_is_known_as(comm, world, index)) {
        comm = ompi_hook_timed_comm_at(*guess);
    }
    if (!ompi_hook_timed_ob1_is_known_as(comm, world, index)) {
        for (comm = newest; NULL != comm; comm = LIST_NEXT(comm, in_all)) {
            if (ompi_hook_timed_ob1_is_known_as(comm, world, index)) {
                *guess = OMPI_HOOK_TIMED_COMM_INDEX(comm->comm);
                break;
            }
        }
    }
    ompi_hook_timed_comm_unlock();
    return comm;
}

static const mca_pml_base_request_t *base_of(const ompi_request_t *request)
{
    return (const mca_pml_base_request_t *) request;
}

ompi_hook_timed_envelope_t ompi_hook_timed_ob1_envelope_of(const ompi_request_t *request)
{
    const mca_pml_base_request_t *base = base_of(request);
    return (ompi_hook_timed_envelope_t){base->req_comm, base->req_peer, base->req_tag};
}

static uint64_t bytes_of(const ompi_request_t *request)
{
    return ompi_hook_timed_bytes(base_of(request)->req_count, base_of(request)->req_datatype);
}

static bool is_send(const ompi_request_t *request)
{
    return MCA_PML_REQUEST_SEND == base_of(request)->req_type;
}

int ompi_hook_timed_ob1_free_kind(const ompi_request_t *request)
{
    return is_send(request);
}

void ompi_hook_timed_ob1_posted(const ompi_hook_timed_call_t *call, ompi_request_t *request)
{
    if (!is_send(request)) {
        ompi_hook_timed_queue_posted(call->comm, request);
    }
}

static bool is_completing(const ompi_request_t *request)
{
    return base_of(request)->req_pml_complete;
}

/* ob1 may have deferred the first fragment, but the request has the number's low 16 bits. */
uint32_t ompi_hook_timed_ob1_seq_of(const ompi_request_t *request)
{
    const mca_pml_base_request_t *base = base_of(request);
    ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_of(base->req_comm);
    const ompi_hook_timed_ob1_peer_t *peer
        = NULL == comm ? NULL : ompi_hook_timed_ob1_peer(comm, base->req_peer);

    return NULL == peer || !ompi_hook_timed_ob1_is_ordered(base->req_comm, base->req_tag)
               ? 0
               : ompi_hook_timed_widen_down(ompi_hook_timed_ob1_issued(peer),
                                            (uint16_t) base->req_sequence);
}

/*
 * ob1 gives the MPI_Message to another thread before its receive has returned, so the address
 * cannot tie the two records. The probe's place among its communicator's receives can.
 */
static uint32_t message_id(const ompi_message_t *message)
{
    return (uint32_t) base_of(message->req_ptr)->req_sequence;
}

/* Threads that probe at once write their records in any order, so each names what it found. */
static void probed(timed_record_t *record, ompi_message_t *message,
                   const ompi_status_public_t *status)
{
    const ompi_hook_timed_ob1_match_t *match = base_of(message->req_ptr)->req_addr;

    if (ompi_hook_timed_ob1_is_ordered(message->comm, status->MPI_TAG)
        && status->MPI_SOURCE == match->source && status->MPI_TAG == match->tag) {
        record->call.found_seq = match->seq;
        record->flags |= TIMED_CALL_IS_NUMBERED;
    }
}

void ompi_hook_timed_ob1_note_own_send(const ompi_hook_timed_call_t *call)
{
    if (NULL != call->comm && (uint32_t) call->rank < (uint32_t) call->comm->size) {
        ompi_hook_timed_count(&ompi_hook_timed_ob1_traffic(call->comm, call->rank)->own_sent, 1);
    }
}

/* Each message of a queue is a miss of the cache. */
#define STEPS_A_MESSAGE 16

/* ob1's lock for matching is held. */
static bool count_held(const ompi_hook_timed_ob1_peer_t *peer, timed_fact_t *fact, int32_t *steps)
{
#if OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS
    const opal_list_item_t *item;
    const uint32_t count = ompi_hook_timed_ob1_unexpected(peer);

    if (count > UINT16_MAX || (int32_t) count * STEPS_A_MESSAGE > *steps) {
        return false;
    }
    *steps -= (int32_t) count * STEPS_A_MESSAGE;
    OPAL_LIST_FOREACH (item, &peer->unexpected, opal_list_item_t) {
        const int32_t tag = ((const ompi_hook_timed_ob1_match_t *) item)->tag;
        if (tag >= 0) {
            fact->pairs.held++;
            ompi_hook_timed_list_tag(fact, tag);
        }
    }
    return true;
#else
    (void) peer;
    (void) fact;
    (void) steps;
    return false;
#endif
}

static bool count_pair(ompi_hook_timed_comm_t *comm, int32_t rank, timed_fact_t *fact,
                       int32_t *steps)
{
    const ompi_hook_timed_ob1_comm_t *ob1
        = atomic_load_explicit(&ompi_hook_timed_ob1_state(comm)->ob1, memory_order_acquire);
    const ompi_hook_timed_ob1_peer_t *peer = ompi_hook_timed_ob1_peer(comm, rank);
    const ompi_hook_timed_traffic_t *traffic = ompi_hook_timed_ob1_traffic(comm, rank);

    if (NULL == ob1 || !ompi_hook_timed_ob1_is_ordered(comm->comm, 0)
        || atomic_load_explicit(&ompi_hook_timed_ob1_differs, memory_order_relaxed)) {
        return false;
    }
    if (NULL == peer) {
        return true;
    }
    fact->pairs.sent = ompi_hook_timed_ob1_issued(peer)
                       - atomic_load_explicit(&traffic->own_sent, memory_order_relaxed);
    fact->pairs.taken = atomic_load_explicit(&traffic->taken, memory_order_relaxed);

    /* A BTL's progress thread takes it too, in a job that has no other threads. */
    opal_mutex_t *lock = (opal_mutex_t *) &ob1->matching_lock;
    if (0 != opal_mutex_trylock(lock)) {
        return false;
    }
    const bool is_known = count_held(peer, fact, steps);
    opal_mutex_unlock(lock);
    return is_known;
}

static void detach(void)
{
    ompi_hook_timed_ob1_early_release(NULL);
    ompi_hook_timed_queue_close();
    ompi_hook_timed_ob1_rails_close();
    atomic_store_explicit(&ompi_hook_timed_has_extended_comms, false, memory_order_relaxed);
}

const ompi_hook_timed_pml_t ompi_hook_timed_ob1 = {
    .name = "ob1",
    .is_observed = true,
    .detach = detach,
    .comm_bytes = sizeof(ompi_hook_timed_ob1_state_t),
    .member_bytes = sizeof(ompi_hook_timed_traffic_t),
    .add_comm = add_comm,
    .del_comm = ompi_hook_timed_queue_remove,
    .envelope_of = ompi_hook_timed_ob1_envelope_of,
    .bytes_of = bytes_of,
    .is_send = is_send,
    .free_kind = ompi_hook_timed_ob1_free_kind,
    .posted = ompi_hook_timed_ob1_posted,
    .is_completing = is_completing,
    .seq_of = ompi_hook_timed_ob1_seq_of,
    .inline_bytes = OMPI_HOOK_TIMED_OB1_SMALL_BYTES,
    .message_id = message_id,
    .probed = probed,
    .take = ompi_hook_timed_ob1_take,
    .count_pair = count_pair,
    .sample_queue = ompi_hook_timed_queue_sample,
    .read_header = ompi_hook_timed_ob1_read_header,
};
