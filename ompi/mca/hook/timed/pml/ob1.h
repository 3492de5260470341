/*
 * What the files of ob1's table share.
 *
 * First comes what ob1 keeps for a communicator and for each of its members. Open MPI does not
 * install these declarations, so we mirror them, and check each against the size of its class. We
 * only read.
 */
#ifndef OMPI_HOOK_TIMED_OB1_H
#define OMPI_HOOK_TIMED_OB1_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/pml.h"
#include "opal/class/opal_free_list.h"

#pragma GCC visibility push(hidden)

typedef struct {
    opal_object_t super;
    void *proc;
    _Atomic uint16_t next_arrival; /* The sequence number that it will match next. */
    _Atomic uint16_t index_there;  /* The member's index for the communicator, on 5.0. */
    _Atomic uint32_t issued;       /* The sends to the member that have been given a number. */
    void *out_of_order;
#if OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS
    opal_list_t posted;
    opal_list_t unexpected;
#endif
} ompi_hook_timed_ob1_peer_t;

typedef struct {
    opal_object_t super;
    uint32_t receives;
    opal_mutex_t matching_lock;
#if OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS
    opal_list_t wildcards;
#endif
    opal_mutex_t peers_lock;
    _Atomic(const ompi_hook_timed_ob1_peer_t *) *peers; /* Each is made at its first use. */
    size_t size;
    size_t last_probed;
#if !OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS
    void *queues[2];
#endif
} ompi_hook_timed_ob1_comm_t;

/* The start of a fragment that a matched probe has taken. */
typedef struct {
    opal_free_list_item_t super;
    uint8_t kind;
    uint8_t flags;
    uint16_t index;
    int32_t source;
    int32_t tag;
    uint16_t seq;
} ompi_hook_timed_ob1_match_t;

static inline bool ompi_hook_timed_ob1_fits(const opal_object_t *object, size_t bytes)
{
    return bytes == object->obj_class->cls_sizeof;
}

/* Whether ob1 matches such a message in the order of its sequence number. */
static inline bool ompi_hook_timed_ob1_is_ordered(const ompi_communicator_t *comm, int tag)
{
    return !OMPI_COMM_CHECK_ASSERT_ALLOW_OVERTAKE(comm)
           || (OMPI_HOOK_TIMED_OB1_ORDERS_OWN_TAGS && tag < 0);
}

/* Other threads change these, and nothing that we read depends on them: relaxed is enough. */
static inline uint32_t ompi_hook_timed_ob1_issued(const ompi_hook_timed_ob1_peer_t *peer)
{
    return atomic_load_explicit(&peer->issued, memory_order_relaxed);
}

static inline uint32_t ompi_hook_timed_ob1_unexpected(const ompi_hook_timed_ob1_peer_t *peer)
{
#if OMPI_HOOK_TIMED_OB1_MATCHES_IN_LISTS
    return (uint32_t) peer->unexpected.opal_list_length;
#else
    (void) peer;
    return 0;
#endif
}

/* Whether a member is in the list of those whose unexpected messages must be counted again. */
enum {
    OMPI_HOOK_TIMED_UNLISTED,
    OMPI_HOOK_TIMED_READ_ONCE,
    OMPI_HOOK_TIMED_CHANGED,
};

/* The traffic with one member. */
typedef struct ompi_hook_timed_traffic {
    _Atomic(const ompi_hook_timed_ob1_peer_t *) peer; /* NULL until we have found it. */
    _Atomic uint32_t sent;         /* Messages whose first fragment a BTL has taken. */
    _Atomic uint32_t next_arrival; /* ob1's, as last seen, widened to 32 bits. */
    _Atomic uint32_t unordered[2]; /* Sent and arrived where overtaking is allowed. */
    _Atomic uint32_t own_sent; /* Those that ob1 has numbered, and that have a tag of MPI's own. */
    _Atomic uint32_t taken;    /* The program's messages that its receives have taken. */
    /* These are ob1_queue's. */
    _Atomic uint32_t backlog; /* Messages that have arrived, and that no receive has taken. */
    uint32_t unexpected;
    _Atomic int32_t rank; /* Set when it is listed. */
    _Atomic uint8_t change;
    struct ompi_hook_timed_traffic *next_changed;
} ompi_hook_timed_traffic_t;

/* What we keep for a communicator, after its entry. */
typedef struct {
    _Atomic(const ompi_hook_timed_ob1_comm_t *) ob1; /* NULL until ob1 has made it. */
    ompi_hook_timed_traffic_t traffic[];
} ompi_hook_timed_ob1_state_t;

static inline ompi_hook_timed_ob1_state_t *ompi_hook_timed_ob1_state(ompi_hook_timed_comm_t *comm)
{
    return (ompi_hook_timed_ob1_state_t *) comm->pml_state;
}

static inline ompi_hook_timed_traffic_t *ompi_hook_timed_ob1_traffic(ompi_hook_timed_comm_t *comm,
                                                                     int32_t rank)
{
    return &ompi_hook_timed_ob1_state(comm)->traffic[rank];
}

/* Set once there has been a communicator from a session. */
extern _Atomic bool ompi_hook_timed_has_extended_comms;

/* Set if this ob1's structures are not those that we mirror. */
extern _Atomic bool ompi_hook_timed_ob1_differs;

/* The highest number up to `most` whose low bits are these. */
static inline uint32_t ompi_hook_timed_widen_down(uint32_t most, uint16_t seq)
{
    return most - (uint16_t) (most - seq);
}

/* The lowest from `least` on. */
static inline uint32_t ompi_hook_timed_widen_up(uint32_t least, uint16_t seq)
{
    return least + (uint16_t) (seq - least);
}

const ompi_hook_timed_ob1_peer_t *ompi_hook_timed_ob1_find_peer(ompi_hook_timed_comm_t *comm,
                                                                int32_t rank);

/* ob1's state for a member. Returns NULL if ob1 has yet to make it, or differs. */
static inline const ompi_hook_timed_ob1_peer_t *
ompi_hook_timed_ob1_peer(ompi_hook_timed_comm_t *comm, int32_t rank)
{
    const ompi_hook_timed_ob1_peer_t *peer = atomic_load_explicit(
        &ompi_hook_timed_ob1_traffic(comm, rank)->peer, memory_order_acquire);
    return OPAL_LIKELY(NULL != peer) ? peer : ompi_hook_timed_ob1_find_peer(comm, rank);
}

/* Whether the given world rank is a member, and knows the communicator by this index. */
bool ompi_hook_timed_ob1_is_known_as(ompi_hook_timed_comm_t *comm, int32_t world, uint16_t index);

/* Finds the communicator for which that holds. Only those from sessions need it. */
ompi_hook_timed_comm_t *ompi_hook_timed_ob1_known_as(int32_t world, uint16_t index);

/*
 * ob1_early.c: arrivals on a communicator that is yet to be added. Holding one makes the caller's
 * record VOID; it returns the communicator instead if another thread has just added that. Releasing
 * publishes those of a communicator, or with NULL all that are left.
 */
ompi_hook_timed_comm_t *ompi_hook_timed_ob1_early_hold(uint16_t index, const char *header,
                                                       opal_common_timed_fragment_t *fragment);
void ompi_hook_timed_ob1_early_release(ompi_hook_timed_comm_t *comm);
/* ob1_header.c: names the message of such an arrival. */
void ompi_hook_timed_ob1_name_early(ompi_hook_timed_comm_t *comm, const char *header,
                                    opal_common_timed_fragment_t *fragment);

/* ob1_rails.c: learns from a rendezvous header, and sets the peer's weights. */
void ompi_hook_timed_ob1_rails_update(const opal_common_timed_fragment_t *fragment);
void ompi_hook_timed_ob1_rails_close(void);

#pragma GCC visibility pop

#endif
