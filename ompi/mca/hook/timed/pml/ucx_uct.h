/*
 * UCT, the layer of UCX that has the transports. All that UCP sends goes through an interface's
 * table of operations, and all that arrives through its handlers. We stand in for both.
 *
 * UCP enters a worker's interfaces from one thread at a time, so what belongs to one worker needs
 * no lock. The exception is UCX's own thread, which may handle and answer wireup messages.
 */
#ifndef OMPI_HOOK_TIMED_UCX_UCT_H
#define OMPI_HOOK_TIMED_UCX_UCT_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/offload_fragment.h"
#include "ompi/mca/pml/pml.h"

#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

#pragma GCC visibility push(hidden)

/* Two of UCP's active messages, and what a wireup message has before its sender's address. */
enum {
    OMPI_HOOK_TIMED_UCX_WIREUP = 1,
    OMPI_HOOK_TIMED_UCX_EAGER_ONLY = 2,
    OMPI_HOOK_TIMED_UCX_WIREUP_BYTES = 20,
    /* Its first byte is its type. Those added since 1.13 may have something else there. */
    OMPI_HOOK_TIMED_UCX_WIREUP_TYPES = 6,
    OMPI_HOOK_TIMED_UCX_MOST_HEADER_BYTES = 48,
};

/* Another process's worker. It lasts until we close. */
typedef struct {
    _Atomic int32_t rank; /* In the world, or TIMED_NO_RANK until that is known. */

    /* The rest is ucx_header.c's. */
    struct ompi_hook_timed_ucx_range *ranges; /* Oldest first. */
    uint32_t range_count;
    bool is_crowded;    /* It has had more ranges than we keep. */
    bool is_miscounted; /* A message went to it before we knew its rank. */
} ompi_hook_timed_ucx_peer_t;

typedef struct ompi_hook_timed_ucx_iface ompi_hook_timed_ucx_iface_t;

typedef struct {
    ompi_hook_timed_ucx_iface_t *iface;
    uct_am_callback_t real;
    void *argument;
    uint8_t id;
} ompi_hook_timed_ucx_handler_t;

/* One transport on one device, in one worker. It lasts until we close. */
struct ompi_hook_timed_ucx_iface {
    _Atomic(const opal_common_timed_route_t *) route; /* NULL until it is first needed. */
    bool is_pml;                                      /* Not UCC's, or osc ucx's. */
    bool is_tcp;
    struct ompi_hook_timed_ucx_completion *spare_completions;
    struct ompi_hook_timed_ucx_completion *completions;
    size_t used_completions;
    size_t unfollowed; /* Operations that were left open when no completion was spare. */
    uct_iface_ops_t real;
    ompi_hook_timed_ucx_handler_t handlers[UCT_AM_ID_MAX];
    uct_iface_h handle; /* NULL once it is closed. */
    ompi_hook_timed_ucx_iface_t *next;
    char transport[UCT_TL_NAME_MAX];
    char device[UCT_DEVICE_NAME_MAX];
};

/* What we know of an endpoint or an interface, by its address. */
typedef struct {
    _Atomic(const void *) address;
    ompi_hook_timed_ucx_iface_t *iface;
    ompi_hook_timed_ucx_peer_t *peer; /* May be NULL. */
    _Atomic int32_t target; /* For one of osc ucx, the rank that it leads to, or TIMED_NO_RANK. */
    uint32_t chances;       /* How often we could have tried to learn that. */
} ompi_hook_timed_ucx_entry_t;

typedef struct ompi_hook_timed_ucx_table {
    size_t mask;
    struct ompi_hook_timed_ucx_table *smaller; /* Other threads may still be reading it. */
    ompi_hook_timed_ucx_entry_t entries[];
} ompi_hook_timed_ucx_table_t;

/* ucx_ifaces.c */

extern _Atomic(ompi_hook_timed_ucx_table_t *) ompi_hook_timed_ucx_table;
extern _Atomic bool ompi_hook_timed_ucx_is_attached;

/* The entry that has the address, or the empty one where it belongs. */
static inline ompi_hook_timed_ucx_entry_t *
ompi_hook_timed_ucx_probe(ompi_hook_timed_ucx_table_t *table, const void *address)
{
    for (size_t i = timed_hash((uint32_t) (uintptr_t) address) >> 32;; i++) {
        ompi_hook_timed_ucx_entry_t *entry = &table->entries[i & table->mask];
        const void *found = atomic_load_explicit(&entry->address, memory_order_relaxed);
        if (OPAL_LIKELY(address == found) || NULL == found) {
            return entry;
        }
    }
}

/* For one of the interfaces that we observe. */
const ompi_hook_timed_ucx_entry_t *ompi_hook_timed_ucx_entry_of_iface(uct_iface_h handle);

static inline const ompi_hook_timed_ucx_entry_t *ompi_hook_timed_ucx_entry_of(uct_ep_h ep)
{
    /* Pairs with the release of a larger table. UCP itself orders an entry before its use. */
    ompi_hook_timed_ucx_entry_t *entry = ompi_hook_timed_ucx_probe(
        atomic_load_explicit(&ompi_hook_timed_ucx_table, memory_order_acquire), ep);

    return OPAL_LIKELY(ep == atomic_load_explicit(&entry->address, memory_order_relaxed))
               ? entry
               : ompi_hook_timed_ucx_entry_of_iface(ep->iface);
}

/* Whether one of this thread's callers lies in the code that starts here, a library or a function.
 */
bool ompi_hook_timed_ucx_is_called_from(const void *start);

const opal_common_timed_route_t *ompi_hook_timed_ucx_add_route(ompi_hook_timed_ucx_iface_t *iface);

static inline const opal_common_timed_route_t *
ompi_hook_timed_ucx_route_of(ompi_hook_timed_ucx_iface_t *iface)
{
    /* Pairs with the release in ompi_hook_timed_ucx_add_route(). */
    const opal_common_timed_route_t *route
        = atomic_load_explicit(&iface->route, memory_order_acquire);

    return OPAL_LIKELY(NULL != route) ? route : ompi_hook_timed_ucx_add_route(iface);
}

/* ucx_ops.c */

/* The thread that may write records in a rank that has only one. */
extern pthread_t ompi_hook_timed_ucx_main_thread;

/* All but its `caller`. */
extern const opal_common_timed_tap_t ompi_hook_timed_ucx_tap;

/* Returns false if there is no memory. */
bool ompi_hook_timed_ucx_ops_open(ompi_hook_timed_ucx_iface_t *iface);
void ompi_hook_timed_ucx_ops_wrap(const ompi_hook_timed_ucx_iface_t *iface, uct_iface_ops_t *ops);

/* The interface is closed, so its open operations have failed. */
void ompi_hook_timed_ucx_ops_close(ompi_hook_timed_ucx_iface_t *iface);

static inline bool ompi_hook_timed_ucx_is_observing(void)
{
    /* Pairs with the release in ompi_hook_timed_ucx_ifaces_attach(). */
    return atomic_load_explicit(&ompi_hook_timed_ucx_is_attached, memory_order_acquire);
}

/* UCX's own thread must not write to the ring of a rank that has one thread. */
static inline bool ompi_hook_timed_ucx_is_recorded(uint8_t id)
{
    return ompi_hook_timed_ucx_is_observing()
           && (OPAL_LIKELY(OMPI_HOOK_TIMED_UCX_WIREUP != id) || opal_common_timed.threaded
               || pthread_equal(pthread_self(), ompi_hook_timed_ucx_main_thread));
}

/* ucx_arrivals.c */

/* The socket that this thread's arrivals on tcp come from, or NULL. */
extern _Thread_local const opal_common_timed_tapped_t *ompi_hook_timed_ucx_socket_read;
void ompi_hook_timed_ucx_after_read(opal_common_timed_tapped_t *tapped, size_t bytes);

/* Our handler of an active message. Its argument is an ompi_hook_timed_ucx_handler_t. */
uct_am_callback_t ompi_hook_timed_ucx_handler_for(uint8_t id);

/* ucx_peers.c */

/* Returns NULL, or a clause. */
const char *ompi_hook_timed_ucx_peers_open(void *libucp, const mca_pml_base_component_t *pml);
void ompi_hook_timed_ucx_peers_close(void);

/* The peer to which UCP is making endpoints in this thread, or NULL. */
extern _Thread_local ompi_hook_timed_ucx_peer_t *ompi_hook_timed_ucx_meeting;

/* Both return NULL if they cannot tell yet. UCX's own thread may call only the first. */
ompi_hook_timed_ucx_peer_t *ompi_hook_timed_ucx_peer_at(const void *worker_address);
ompi_hook_timed_ucx_peer_t *ompi_hook_timed_ucx_peer_of(const ompi_hook_timed_comm_t *comm,
                                                        int32_t rank);

/* Sets the `target` of an endpoint that is about to be given a fragment, if that is certain. */
void ompi_hook_timed_ucx_learn_target(uct_ep_h ep);

/* ucx_header.c */

/* The size of each active message's header, as far as we know it. */
size_t ompi_hook_timed_ucx_header_bytes(uint8_t id);

/*
 * These say what an active message is, and whose. The record has its route, op and bytes, and a
 * send's its peer. A send must have been accepted. `peer` may be NULL.
 */
void ompi_hook_timed_ucx_describe_send(const ompi_hook_timed_ucx_iface_t *iface,
                                       ompi_hook_timed_ucx_peer_t *peer, uint8_t id,
                                       const char *header, timed_record_t *record);
void ompi_hook_timed_ucx_describe_arrival(const ompi_hook_timed_ucx_iface_t *iface, uint8_t id,
                                          const char *header, timed_record_t *record);

/* UCP has handled the latest arrival on an interface of the PML. */
void ompi_hook_timed_ucx_arrival_is_handled(void);

/* Ties the PML's put or get, of the peer's memory at this address, to its message. */
void ompi_hook_timed_ucx_tie_transfer(ompi_hook_timed_ucx_peer_t *peer, uint64_t address,
                                      timed_record_t *record);

/* Messages begin out of our sight from now on, so nothing more can be tied. `why` is a clause. */
void ompi_hook_timed_ucx_stop_tying(const char *why);

void ompi_hook_timed_ucx_header_close(void);

#pragma GCC visibility pop

#endif
