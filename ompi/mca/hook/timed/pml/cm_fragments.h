/*
 * Fragments under cm. An MTL gives its library whole messages, so each is one fragment.
 *
 *   cm_mtl.c        stands in the MTL's module: peers, arrivals, and sends that nothing below sees
 *   cm_ofi.c        stands in the tables of libfabric's endpoint and completion queue
 *   cm_tcp.c        finds each fragment's last byte in the sockets of libfabric's tcp provider
 *   cm_fragments.c  counts and records what they see
 *
 * Unless it says otherwise, a function here is called between _enter() and _leave().
 */
#ifndef OMPI_HOOK_TIMED_CM_FRAGMENTS_H
#define OMPI_HOOK_TIMED_CM_FRAGMENTS_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/offload_fragment.h"

#include <sys/queue.h>

#pragma GCC visibility push(hidden)

TAILQ_HEAD(ompi_hook_timed_cm_list, ompi_hook_timed_cm_fragment);

/* It lasts until the observer closes. */
typedef struct {
    const opal_common_timed_route_t *route; /* Both are NULL until it is located. */
    const opal_common_timed_route_t *arrival_route;
    int32_t rank;
    bool is_local;
    bool has_address;
    uint64_t address; /* libfabric's. */

    /* For cm_tcp.c: the socket that leads to it, and the fragments that have yet to be written. */
    opal_common_timed_tapped_t *socket;
    struct ompi_hook_timed_cm_list queued;  /* In the order in which they will be. */
    struct ompi_hook_timed_cm_list offered; /* These wait for their receiver. */
} ompi_hook_timed_cm_peer_t;

typedef struct ompi_hook_timed_cm_fragment {
    timed_record_t record;
    ompi_hook_timed_cm_peer_t *peer;
    const void *context;                      /* What its completion will name. */
    struct ompi_hook_timed_cm_fragment *next; /* In its context's bucket, or among the free. */
    int64_t complete_ns;
    uint32_t key;     /* 0 if it is not the pool's. Then it ends with its call. */
    uint16_t outcome; /* The flags of its end, once that has come. */
    bool is_published;
    bool shares_reading; /* It was posted at its call's own reading of the clock. */

    /* For cm_tcp.c. */
    bool is_tagged;
    uint64_t tag;
    uint64_t unwritten_bytes;
    uintptr_t buffer_end;
    struct ompi_hook_timed_cm_list *list; /* The one of its peer's that it is in, or NULL. */
    TAILQ_ENTRY(ompi_hook_timed_cm_fragment) in_list;
} ompi_hook_timed_cm_fragment_t;

typedef struct {
    pthread_mutex_t lock; /* Recursive, and taken only in a threaded job. */
    int depth;            /* Of _enter(). */
    _Atomic bool is_attached;
    timed_map_t peers; /* By world rank. */
    /* Describes the route over the MTL's device. */
    timed_route_t device;
    const opal_common_timed_route_t *device_route;
    bool has_shm;    /* Its library reaches the host's other ranks through shared memory. */
    bool has_stamps; /* So cm_tcp.c looks for each fragment in the sockets. */
    /* When the completion queue last gave an entry, or 0 if it is not observed. */
    _Atomic int64_t polled_ns;
} ompi_hook_timed_cm_state_t;

extern ompi_hook_timed_cm_state_t ompi_hook_timed_cm_state;
extern const ompi_hook_timed_transports_t ompi_hook_timed_cm_transports;

static inline void ompi_hook_timed_cm_enter(void)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        pthread_mutex_lock(&ompi_hook_timed_cm_state.lock);
    }
    ompi_hook_timed_cm_state.depth++;
}

static inline void ompi_hook_timed_cm_leave(void)
{
    ompi_hook_timed_cm_state.depth--;
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        pthread_mutex_unlock(&ompi_hook_timed_cm_state.lock);
    }
}

/* Whether this thread is between those two. Any thread may ask, and it does not wait. */
bool ompi_hook_timed_cm_is_inside(void);

/* The instant of an arrival or a completion whose route is not known yet. */
static inline int64_t ompi_hook_timed_cm_now_ns(void)
{
    opal_common_timed_stir();
    return opal_common_timed_now_ns();
}

/* These two are called while there is one thread. */
void ompi_hook_timed_cm_fragments_open(void);
void ompi_hook_timed_cm_fragments_close(void);

/* Finds a peer, or adds it. Returns NULL if there is no memory. */
ompi_hook_timed_cm_peer_t *ompi_hook_timed_cm_peer(int32_t rank, bool is_local);

/* Takes a fragment from the pool. Returns `spare` if that is empty. */
ompi_hook_timed_cm_fragment_t *ompi_hook_timed_cm_take(ompi_hook_timed_cm_fragment_t *spare);

/* Comes just before the real call. Data is tied to the send call that the thread is in. */
void ompi_hook_timed_cm_begin(ompi_hook_timed_cm_fragment_t *fragment,
                              ompi_hook_timed_cm_peer_t *peer, timed_kind_t kind,
                              timed_class_t class_, uint64_t bytes);

/* Writes its record now, unless that has been done. */
void ompi_hook_timed_cm_publish(ompi_hook_timed_cm_fragment_t *fragment);

/*
 * One of these follows each _begin(). With no `context` to await, the fragment is complete.
 * Afterwards it may be back in the pool.
 */
void ompi_hook_timed_cm_accept(ompi_hook_timed_cm_fragment_t *fragment, const void *context);
void ompi_hook_timed_cm_refuse(ompi_hook_timed_cm_fragment_t *fragment);

/*
 * Data that is complete when its call returns, and that no socket will show, needs no fragment.
 * These two enclose that call instead, and the second is left out if it fails.
 */
ompi_hook_timed_offload_posting_t ompi_hook_timed_cm_begin_brief(ompi_hook_timed_cm_peer_t *peer);
void ompi_hook_timed_cm_end_brief(const ompi_hook_timed_cm_peer_t *peer, timed_kind_t kind,
                                  uint64_t bytes, ompi_hook_timed_offload_posting_t posted);

/* The receive with this context will take the peer's acknowledgement of a synchronous send. */
void ompi_hook_timed_cm_expect_ack(const ompi_hook_timed_cm_fragment_t *send, const void *context);

/* An operation is over. One that we do not await is ignored. */
void ompi_hook_timed_cm_complete(const void *context, bool failed, int64_t now_ns);

/* Ends a fragment that is complete, unless it has yet to be written. */
void ompi_hook_timed_cm_settle(ompi_hook_timed_cm_fragment_t *fragment);

void ompi_hook_timed_cm_arrive(ompi_hook_timed_cm_peer_t *peer, uint64_t bytes, int64_t now_ns);

/*
 * cm_ofi.c's. The first four are called while there is one thread. Describing fills in the device,
 * if it can, and returns whether its sockets will be stamped. Attaching returns false if the
 * endpoint cannot be observed. libfabric's objects exist until _detach(), unless cm is not chosen.
 */
void ompi_hook_timed_cm_ofi_open(void);
bool ompi_hook_timed_cm_ofi_describe(void);
bool ompi_hook_timed_cm_ofi_attach(void);
void ompi_hook_timed_cm_ofi_detach(void);
void ompi_hook_timed_cm_ofi_close(void);

/* This thread is about to have the MTL add these processes, or has done so: NULL. Not entered. */
void ompi_hook_timed_cm_ofi_adding(struct ompi_proc_t **procs, size_t count);

/* The interface by which the provider's sockets reach a peer, or 0 if it has no sockets. */
int ompi_hook_timed_cm_ofi_interface(const ompi_hook_timed_cm_peer_t *peer);

/* cm_tcp.c's. Opening returns NULL, or why there will be no stamps. */
const char *ompi_hook_timed_cm_tcp_open(void (*provider)(void), bool has_rxm);
void ompi_hook_timed_cm_tcp_close(void);

/* These enclose the real call of a fragment whose tag and buffer are set. */
void ompi_hook_timed_cm_tcp_before(ompi_hook_timed_cm_fragment_t *fragment);
void ompi_hook_timed_cm_tcp_after(ompi_hook_timed_cm_fragment_t *fragment, bool is_accepted);

/* A fragment that is in a list has completed, and we did not see it written. */
void ompi_hook_timed_cm_tcp_miss(ompi_hook_timed_cm_fragment_t *fragment);

#pragma GCC visibility pop

#endif
