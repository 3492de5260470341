/*
 * What ucx and cm share. Both leave matching to a library, so they number no message, and their
 * requests keep no envelope that we could read. We tally the messages, and note the envelopes.
 */
#ifndef OMPI_HOOK_TIMED_OFFLOAD_H
#define OMPI_HOOK_TIMED_OFFLOAD_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/pml.h"

#pragma GCC visibility push(hidden)

/* The messages to and from one member of a communicator. */
typedef struct {
    _Atomic timed_tally_t sent;
    _Atomic timed_tally_t taken;
    /* The parts of those that have a tag of MPI's own, and the program's latest tags. */
    _Atomic timed_tally_t own_sent;
    _Atomic timed_tally_t own_taken;
    _Atomic int32_t tags[TIMED_PAIR_TAGS];
    /* First fragments, to it and from it. These are the transports' observer's. */
    union {
        timed_tally_t begun;
        void *peer; /* cm's keeps this instead. */
    };
    uint32_t arrived;
    _Atomic uint32_t sender; /* 0, a token for the only thread that has sent, or this: */
} ompi_hook_timed_offload_tallies_t;

#define OMPI_HOOK_TIMED_OFFLOAD_DISORDER UINT32_MAX

static inline ompi_hook_timed_offload_tallies_t *
ompi_hook_timed_offload_tallies(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    return (ompi_hook_timed_offload_tallies_t *) comm->pml_state + rank;
}

/* Whether the library has been given each send that was counted, and in that order. */
static inline bool ompi_hook_timed_offload_is_in_order(ompi_hook_timed_offload_tallies_t *tallies)
{
    /* It changes before a send, and the library's lock orders that before the send's fragments. */
    return OMPI_HOOK_TIMED_OFFLOAD_DISORDER
           != atomic_load_explicit(&tallies->sender, memory_order_relaxed);
}

/*
 * It lies in a request's list links, which are null while no list has it. A free list that takes
 * the request back writes a pointer over the first word, and so clears `is_noted`.
 */
typedef struct __attribute__((may_alias)) {
    uint64_t is_noted : 1;
    uint64_t is_send : 1;
    uint64_t bytes : 62;
    int32_t peer;
    int32_t tag;
} ompi_hook_timed_offload_note_t;

_Static_assert(offsetof(opal_list_item_t, opal_list_next) + sizeof(ompi_hook_timed_offload_note_t)
                   == offsetof(opal_list_item_t, item_free),
               "a note takes the item's two links");

static inline ompi_hook_timed_offload_note_t *
ompi_hook_timed_offload_note(const ompi_request_t *request)
{
    return (ompi_hook_timed_offload_note_t *) &request->super.super.opal_list_next;
}

/* Whether MPI_Finalize has freed the communicators, whoever held them. Requests may outlive that.
 */
extern bool ompi_hook_timed_offload_comms_are_gone;

/*
 * When a small message last arrived from within the host, in a rank that has one thread. A blocking
 * receive that takes it ends then too.
 */
extern int64_t ompi_hook_timed_offload_arrived_ns;

/* Entries of ompi_hook_timed_pml_t. */
void ompi_hook_timed_offload_attach(void);
void ompi_hook_timed_offload_del_comm(ompi_hook_timed_comm_t *comm);
ompi_hook_timed_envelope_t ompi_hook_timed_offload_envelope_of(const ompi_request_t *request);
uint64_t ompi_hook_timed_offload_bytes_of(const ompi_request_t *request);
bool ompi_hook_timed_offload_is_send(const ompi_request_t *request);
void ompi_hook_timed_offload_posted(const ompi_hook_timed_call_t *call, ompi_request_t *request);
void ompi_hook_timed_offload_take(timed_record_t *record, ompi_hook_timed_comm_t *comm,
                                  int32_t rank);
bool ompi_hook_timed_offload_count_pair(ompi_hook_timed_comm_t *comm, int32_t rank,
                                        timed_fact_t *fact, int32_t *steps);
uint32_t ompi_hook_timed_offload_message_id(const ompi_message_t *message);
void ompi_hook_timed_offload_probed(timed_record_t *record, ompi_message_t *message,
                                    const ompi_status_public_t *status);

/* Comes just before a send, or a nonblocking receive that has yet to find its message. */
void ompi_hook_timed_offload_tally(ompi_hook_timed_call_t *call);
void ompi_hook_timed_offload_send_failed(ompi_hook_timed_comm_t *comm, int32_t rank);
void ompi_hook_timed_offload_receive_ended(const ompi_hook_timed_comm_t *comm, int32_t rank,
                                           int tag);

/* A probed message's receive has begun, and holds the communicator. */
void ompi_hook_timed_offload_claimed(const ompi_message_t *message);

/* Copies the counts of open receives, by their slots. */
void ompi_hook_timed_offload_copy_posted(uint32_t posted[TIMED_POSTED_SLOTS]);

/* Calls one of those five, except under ob1. */
#define OMPI_HOOK_TIMED_OFFLOAD_CALL(function, ...)                                                \
    (OPAL_LIKELY(ompi_hook_timed_pml_is_direct) ? (void) 0                                         \
                                                : ompi_hook_timed_offload_##function(__VA_ARGS__))

/* Calls a hot entry that is either ob1's or one of these, so that both are inlined. */
#define OMPI_HOOK_TIMED_PML_EITHER(entry, ...)                                                     \
    (OPAL_LIKELY(ompi_hook_timed_pml_is_direct) ? OMPI_HOOK_TIMED_DIRECT(entry)(__VA_ARGS__)       \
                                                : ompi_hook_timed_offload_##entry(__VA_ARGS__))

/* The entries that both tables take as they are. */
#define OMPI_HOOK_TIMED_OFFLOAD_ENTRIES                                                            \
    .is_observed = true, .attach = ompi_hook_timed_offload_attach,                                 \
    .member_bytes = sizeof(ompi_hook_timed_offload_tallies_t),                                     \
    .del_comm = ompi_hook_timed_offload_del_comm,                                                  \
    .envelope_of = ompi_hook_timed_offload_envelope_of,                                            \
    .bytes_of = ompi_hook_timed_offload_bytes_of, .is_send = ompi_hook_timed_offload_is_send,      \
    .take = ompi_hook_timed_offload_take, .message_id = ompi_hook_timed_offload_message_id,        \
    .probed = ompi_hook_timed_offload_probed, .count_pair = ompi_hook_timed_offload_count_pair

#pragma GCC visibility pop

#endif
