/* What we know of each endpoint, found from its address without a lock. */
#ifndef MCA_BTL_TIMED_PEER_H
#define MCA_BTL_TIMED_PEER_H

#include "opal/mca/btl/timed/btl_timed.h"
#include "opal/mca/common/timed/common_timed_meter.h"
#include "opal/mca/common/timed/common_timed_worklist.h"
#include "opal/timed/map.h"

#pragma GCC visibility push(hidden)

typedef enum {
    OPAL_COMMON_TIMED_SOCKET_NONE,       /* Not used yet, or closed. */
    OPAL_COMMON_TIMED_SOCKET_CONNECTING, /* Fragments wait for the connection. */
    OPAL_COMMON_TIMED_SOCKET_STAMPING,
    OPAL_COMMON_TIMED_SOCKET_BROKEN, /* It will give no stamps. */
} opal_common_timed_socket_state_t;

/* A tcp endpoint's stream of bytes. Offsets go on across reconnections. */
typedef struct {
    /* The senders' side. */
    _Atomic uint64_t posted;
    _Atomic uint64_t unwritten;  /* Fragments that tcp has not copied into the socket yet. */
    _Atomic int64_t newest_ns;   /* When the fragment that ends at `posted` was posted. */
    _Atomic int64_t oldest_ns;   /* The same for the first fragment of this burst. */
    _Atomic uint64_t oldest_end; /* ... and where it ends. */
    pthread_mutex_t *order;  /* Keeps `posted` in the order of the bytes. NULL unless threaded. */
    _Atomic unsigned unread; /* Writes since its stamps were last read. */
    _Atomic int state;       /* opal_common_timed_socket_state_t */
    _Atomic bool occupied;   /* The socket has bytes that have not left. */
    opal_common_timed_work_t connecting; /* For the progress engine. */
    opal_common_timed_work_t due;        /* For the helper. */

    /* The event loop's side. */
    uint8_t idle_events; /* Times that it was ready and no fragment arrived. */

    /* The side of whoever holds `reading`. */
    _Atomic bool reading;
    _Atomic int fd;  /* Others may poll it. */
    uint64_t cookie; /* The kernel's name for the socket, which a reused `fd` would not have. */
    uint64_t origin; /* The offset of the kernel's key 0. */
    _Atomic uint64_t known[TIMED_STAMP_KINDS];
    _Atomic uint64_t doubt_until; /* Stamps of bytes before this may have been dropped. */
    _Atomic int64_t read_ns;      /* When its error queue was last found empty. */
    timed_wall_t wall;
} opal_common_timed_socket_t;

typedef struct {
    opal_common_timed_meter_t incoming; /* Puts to this rank, from asking for them to their fin. */
    opal_common_timed_meter_t outgoing; /* What its socket's stamps show. */
} opal_common_timed_meters_t;

/* A peer lasts until the component closes, so no thread can be left holding a freed one. */
struct mca_btl_timed_peer {
    mca_btl_timed_endpoint_t *endpoint;
    opal_common_timed_route_t *route;
    mca_btl_timed_module_t *module;
    mca_btl_timed_peer_t *next;         /* The peer added before it. */
    opal_common_timed_meters_t *meters; /* NULL unless btl_timed_rails has a policy that weighs. */
    int32_t rank;
    _Atomic bool deleted;                /* Its endpoint has been freed. */
    opal_common_timed_socket_t socket[]; /* There is one if the route gives stamps. */
};

typedef struct mca_btl_timed_peer_table {
    size_t mask;
    struct mca_btl_timed_peer_table *smaller; /* Other threads may still be reading it. */
    _Atomic(mca_btl_timed_peer_t *) slots[];
} mca_btl_timed_peer_table_t;

extern _Atomic(mca_btl_timed_peer_table_t *) mca_btl_timed_peer_table;

/* The slot that has the endpoint's peer, or the empty one where it belongs. */
static inline _Atomic(mca_btl_timed_peer_t *) *
mca_btl_timed_peer_slot(mca_btl_timed_peer_table_t *table, const mca_btl_timed_endpoint_t *endpoint,
                        mca_btl_timed_peer_t **peer)
{
    for (size_t i = timed_hash((uintptr_t) endpoint) >> 32;; i++) {
        /* Pairs with the release in mca_btl_timed_peer_add(), as does the load of the table. */
        *peer = atomic_load_explicit(&table->slots[i & table->mask], memory_order_acquire);
        if (NULL == *peer || endpoint == (*peer)->endpoint) {
            return &table->slots[i & table->mask];
        }
    }
}

/* Returns NULL for an endpoint that could not be added. Its traffic is passed through untimed. */
static inline mca_btl_timed_peer_t *
mca_btl_timed_peer_find(const mca_btl_timed_endpoint_t *endpoint)
{
    mca_btl_timed_peer_table_t *table
        = atomic_load_explicit(&mca_btl_timed_peer_table, memory_order_acquire);
    mca_btl_timed_peer_t *peer = NULL;
    if (OPAL_LIKELY(NULL != table)) {
        mca_btl_timed_peer_slot(table, endpoint, &peer);
    }
    return peer;
}

/* The caller holds opal_common_timed.lock. Returns false if there is no memory. */
bool mca_btl_timed_peer_add(mca_btl_timed_module_t *module, opal_common_timed_route_t *route,
                            mca_btl_timed_endpoint_t *endpoint, int32_t rank);

/* The head of the list of all peers, for the end of a module. */
mca_btl_timed_peer_t *mca_btl_timed_peer_newest(void);

void mca_btl_timed_peer_close(void);

#pragma GCC visibility pop

#endif
