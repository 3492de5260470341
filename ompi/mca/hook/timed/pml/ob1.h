/*
 * What ob1 keeps for a communicator and for each of its members. Open MPI does not install these
 * declarations, so we mirror them, and check each against the size of its class. We only read.
 */
#ifndef OMPI_HOOK_TIMED_OB1_H
#define OMPI_HOOK_TIMED_OB1_H

#include "ompi_config.h"

#include "ompi/communicator/communicator.h"
#include "opal/class/opal_free_list.h"
#include "opal/mca/btl/timed/btl_timed.h"

typedef struct {
    opal_object_t super;
    void *proc;
    _Atomic uint16_t next_arrival; /* The sequence number that it will match next. */
    _Atomic uint16_t index_there;  /* The member's index for the communicator, on 5.0. */
    _Atomic uint32_t issued;       /* The sends to the member that have been given a number. */
    void *out_of_order;
#if MCA_BTL_TIMED_OB1_MATCHES_IN_LISTS
    opal_list_t posted;
    opal_list_t unexpected;
#endif
} ompi_hook_timed_ob1_peer_t;

typedef struct {
    opal_object_t super;
    uint32_t receives;
    opal_mutex_t matching_lock;
#if MCA_BTL_TIMED_OB1_MATCHES_IN_LISTS
    opal_list_t wildcards;
#endif
    opal_mutex_t peers_lock;
    _Atomic(const ompi_hook_timed_ob1_peer_t *) *peers; /* Each is made at its first use. */
    size_t size;
    size_t last_probed;
#if !MCA_BTL_TIMED_OB1_MATCHES_IN_LISTS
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
           || (MCA_BTL_TIMED_OB1_ORDERS_OWN_TAGS && tag < 0);
}

/* Other threads change these, and nothing that we read depends on them: relaxed is enough. */
static inline uint32_t ompi_hook_timed_ob1_issued(const ompi_hook_timed_ob1_peer_t *peer)
{
    return atomic_load_explicit(&peer->issued, memory_order_relaxed);
}

static inline uint32_t ompi_hook_timed_ob1_unexpected(const ompi_hook_timed_ob1_peer_t *peer)
{
#if MCA_BTL_TIMED_OB1_MATCHES_IN_LISTS
    return (uint32_t) peer->unexpected.opal_list_length;
#else
    (void) peer;
    return 0;
#endif
}

#endif
