#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/offload.h"

bool ompi_hook_timed_offload_comms_are_gone;
int64_t ompi_hook_timed_offload_arrived_ns;

/* The nonblocking receives that have not ended, by their envelopes. */
static _Atomic uint32_t open_in_slot[TIMED_POSTED_SLOTS];
static uint32_t open_receives; /* In all. Threads do without, as each would write it. */

void ompi_hook_timed_offload_attach(void)
{
    ompi_hook_timed_offload_comms_are_gone = false;
    memset(open_in_slot, 0, sizeof(open_in_slot));
    open_receives = 0;
}

/* MPI_COMM_WORLD goes just before those that the program has left. */
void ompi_hook_timed_offload_del_comm(ompi_hook_timed_comm_t *comm)
{
    if (&ompi_mpi_comm_world.comm == comm->comm) {
        ompi_hook_timed_offload_comms_are_gone = true;
    }
}

ompi_hook_timed_envelope_t ompi_hook_timed_offload_envelope_of(const ompi_request_t *request)
{
    const ompi_hook_timed_offload_note_t *note = ompi_hook_timed_offload_note(request);

    if (!note->is_noted || OPAL_UNLIKELY(ompi_hook_timed_offload_comms_are_gone)) {
        return (ompi_hook_timed_envelope_t){NULL, MPI_ANY_SOURCE, TIMED_NO_TAG};
    }
    return (ompi_hook_timed_envelope_t){request->req_mpi_object.comm, note->peer, note->tag};
}

uint64_t ompi_hook_timed_offload_bytes_of(const ompi_request_t *request)
{
    return ompi_hook_timed_offload_note(request)->bytes;
}

bool ompi_hook_timed_offload_is_send(const ompi_request_t *request)
{
    return ompi_hook_timed_offload_note(request)->is_send;
}

void ompi_hook_timed_offload_posted(const ompi_hook_timed_call_t *call, ompi_request_t *request)
{
    *ompi_hook_timed_offload_note(request)
        = (ompi_hook_timed_offload_note_t){.is_noted = true,
                                           .is_send = call->is_send,
                                           .bytes = call->record.call.bytes,
                                           .peer = call->rank,
                                           .tag = call->record.call.tag};
}

static __attribute__((noinline)) void note_sender(ompi_hook_timed_offload_tallies_t *tallies)
{
    static _Atomic uint32_t threads;
    static _Thread_local uint32_t self;
    uint32_t earlier = atomic_load_explicit(&tallies->sender, memory_order_relaxed);

    if (0 == self) {
        self = ompi_hook_timed_count(&threads, 1);
    }
    if (self != earlier && OMPI_HOOK_TIMED_OFFLOAD_DISORDER != earlier
        && (0 != earlier || !atomic_compare_exchange_strong(&tallies->sender, &earlier, self))) {
        atomic_store(&tallies->sender, OMPI_HOOK_TIMED_OFFLOAD_DISORDER);
    }
}

static timed_tally_t value_of(const _Atomic timed_tally_t *tally)
{
    return atomic_load_explicit(tally, memory_order_relaxed);
}

/* Returns the new value. Relaxed, as no other memory depends on it. */
static timed_tally_t add(_Atomic timed_tally_t *tally, timed_tally_t step)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        return atomic_fetch_add_explicit(tally, step, memory_order_relaxed) + step;
    }
    const timed_tally_t sum = atomic_load_explicit(tally, memory_order_relaxed) + step;
    atomic_store_explicit(tally, sum, memory_order_relaxed);
    return sum;
}

static void count_open(uint32_t comm, int32_t peer, int tag, int32_t change)
{
    ompi_hook_timed_count(&open_in_slot[timed_posted_slot(comm, peer, tag)], change);
    if (OPAL_LIKELY(!opal_common_timed.threaded)) {
        open_receives += change;
    }
}

void ompi_hook_timed_offload_tally(ompi_hook_timed_call_t *call)
{
    timed_record_t *record = &call->record;

    if (OPAL_UNLIKELY(NULL == call->comm)) {
        return;
    }
    if (!call->is_send) {
        timed_record_add_flags(record, TIMED_CALL_IS_TALLIED);
        count_open(record->call.comm, record->peer, record->call.tag, 1);
    } else if (OPAL_LIKELY((uint32_t) call->rank < (uint32_t) call->comm->size)) {
        ompi_hook_timed_offload_tallies_t *tallies
            = ompi_hook_timed_offload_tallies(call->comm, call->rank);
        const timed_tally_t step = timed_tally_step(record->call.tag);

        if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
            note_sender(tallies);
        }
        const timed_tally_t sent = add(&tallies->sent, step);
        timed_tally_note_sent(record, sent);
        if (OPAL_UNLIKELY(record->call.tag < 0)) {
            add(&tallies->own_sent, step);
        } else {
            atomic_store_explicit(
                &tallies->tags[(sent - value_of(&tallies->own_sent)) % TIMED_PAIR_TAGS],
                record->call.tag, memory_order_relaxed);
        }
    }
}

void ompi_hook_timed_offload_send_failed(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    add(&ompi_hook_timed_offload_tallies(comm, rank)->sent, TIMED_TALLY_SPOILED);
    atomic_store(&ompi_hook_timed_offload_tallies(comm, rank)->sender,
                 OMPI_HOOK_TIMED_OFFLOAD_DISORDER);
}

void ompi_hook_timed_offload_receive_ended(const ompi_hook_timed_comm_t *comm, int32_t rank,
                                           int tag)
{
    count_open(comm->id, ompi_hook_timed_world_rank(comm, rank), tag, -1);
}

void ompi_hook_timed_offload_take(timed_record_t *record, ompi_hook_timed_comm_t *comm,
                                  int32_t rank)
{
    const bool may_have_rivals = 0 != open_receives || opal_common_timed.threaded;
    const uint32_t rivals = may_have_rivals && opal_common_timed.recording
                                ? timed_rivals((const uint32_t *) open_in_slot, record)
                                : 0;
    ompi_hook_timed_offload_tallies_t *tallies = ompi_hook_timed_offload_tallies(comm, rank);
    const timed_tally_t step = timed_tally_step(record->call.tag);

    if (OPAL_UNLIKELY(record->call.tag < 0)) {
        add(&tallies->own_taken, step);
    }
    const timed_tally_t taken = add(&tallies->taken, step);
    const int64_t arrived_ns = ompi_hook_timed_offload_arrived_ns;

    /* No message of the member's is left, and nothing has been timed since the arrival. */
    if (TIMED_CALL_RECV == record->call.call && arrived_ns > record->call.begin_ns
        && arrived_ns == opal_common_timed.clock.last_ns && (uint32_t) taken == tallies->arrived) {
        opal_common_timed.ended_ns = arrived_ns;
    }
    timed_tally_note_taken(record, taken, rivals);
}

bool ompi_hook_timed_offload_count_pair(ompi_hook_timed_comm_t *comm, int32_t rank,
                                        timed_fact_t *fact, int32_t *steps)
{
    const ompi_hook_timed_offload_tallies_t *tallies = ompi_hook_timed_offload_tallies(comm, rank);
    const timed_tally_t sent = value_of(&tallies->sent) - value_of(&tallies->own_sent);
    const timed_tally_t taken = value_of(&tallies->taken) - value_of(&tallies->own_taken);

    (void) steps;
    fact->pairs.sent = (uint32_t) sent;
    fact->pairs.sent_sum = (uint32_t) (sent >> 32);
    fact->pairs.taken = (uint32_t) taken;
    fact->pairs.taken_sum = (uint32_t) (taken >> 32);
    for (uint32_t back = 0; back < TIMED_PAIR_TAGS && back < fact->pairs.sent; back++) {
        ompi_hook_timed_list_tag(
            fact, atomic_load_explicit(&tallies->tags[(sent - back) % TIMED_PAIR_TAGS],
                                       memory_order_relaxed));
    }
    return true;
}

void ompi_hook_timed_offload_copy_posted(uint32_t posted[TIMED_POSTED_SLOTS])
{
    for (size_t slot = 0; slot < TIMED_POSTED_SLOTS; slot++) {
        posted[slot] = atomic_load_explicit(&open_in_slot[slot], memory_order_relaxed);
    }
}

/* It lies in the word that a free list keeps for an item's buffer. A message has none. */
uint32_t ompi_hook_timed_offload_message_id(const ompi_message_t *message)
{
    return (uint32_t) (uintptr_t) message->super.ptr;
}

/*
 * Another thread's probe may be given the same MPI_Message before this one's receive has returned,
 * so each gets a number. Neither PML keeps the communicator for the message, as ob1 does.
 */
void ompi_hook_timed_offload_probed(timed_record_t *record, ompi_message_t *message,
                                    const ompi_status_public_t *status)
{
    static _Atomic uint32_t probes;

    (void) record;
    (void) status;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed. */
    message->super.ptr = (void *) (uintptr_t) ompi_hook_timed_count(&probes, 1);
    OBJ_RETAIN(message->comm);
}

void ompi_hook_timed_offload_claimed(const ompi_message_t *message)
{
    ompi_communicator_t *comm = message->comm;

    OBJ_RELEASE(comm);
}
