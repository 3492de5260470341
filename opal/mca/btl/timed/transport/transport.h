/*
 * What differs between the BTLs that we wrap. Each is a file of this folder that defines one table,
 * named mca_btl_timed_NAME_transport, and has a line in the list in transport.c.
 */
#ifndef MCA_BTL_TIMED_TRANSPORT_H
#define MCA_BTL_TIMED_TRANSPORT_H

#include "opal/mca/btl/timed/btl_timed.h"

#pragma GCC visibility push(hidden)

/* Where an arrival comes from. */
typedef struct {
    mca_btl_timed_endpoint_t *endpoint; /* NULL if the BTL does not know. */
    uint16_t flags;                     /* For its record. */
} mca_btl_timed_origin_t;

/* For a BTL that writes to TCP sockets. All are needed. */
typedef struct {
    /* The addresses that the endpoint would connect, and its process. None if they are unknown. */
    void (*path_of)(mca_btl_base_module_t *btl, const mca_btl_timed_endpoint_t *endpoint,
                    timed_path_t *path);
    const opal_proc_t *(*proc_of)(mca_btl_base_module_t *btl,
                                  const mca_btl_timed_endpoint_t *endpoint);
    /* Returns -1 while the peer has no connection that is sure to carry its fragments. */
    int (*connected_fd)(const mca_btl_timed_peer_t *peer);
    /* Has connections' beginnings and ends watched on a route without stamps, until one exists. */
    void (*watch_unstamped)(const mca_btl_timed_peer_t *peer);

    /* The rest is used only if the route gives stamps. */
    size_t peer_bytes; /* Of a peer's `state`, which starts zeroed. */
    /* Returns false if there is no memory. The peer is removed even then. */
    bool (*add_peer)(mca_btl_timed_peer_t *peer);
    void (*remove_peer)(mca_btl_timed_peer_t *peer);
    /* The peer's route has changed, before any stamp and between posts. */
    void (*moved)(mca_btl_timed_peer_t *peer);
    /* The BTL is about to be given a fragment. This may set the thread's `locked`. */
    void (*post)(mca_btl_timed_peer_t *peer, mca_btl_timed_thread_t *thread,
                 timed_record_t *record);
    /* The BTL has kept it, and some of its bytes may be in the socket. */
    void (*queued)(mca_btl_timed_peer_t *peer);
    /* It is all in the socket, or never will be. */
    void (*written)(mca_btl_timed_peer_t *peer, bool failed);
    /* The BTL returned an error. */
    void (*refused)(mca_btl_timed_peer_t *peer);
    /* The BTL is about to free the endpoint. */
    void (*forget)(mca_btl_timed_peer_t *peer);
} mca_btl_timed_sockets_t;

struct mca_btl_timed_transport {
    const char *name;
    /* Whether it is worth opening when the user did not name it. NULL if it needs no device. */
    bool (*has_device)(void);
    /* Fills in the rail, detail and flags of a module's route. */
    void (*describe)(mca_btl_base_module_t *btl, timed_route_t *route);
    /* Called when a module has been wrapped, and before it is finalized. Optional. */
    void (*attach)(mca_btl_base_module_t *btl);
    void (*detach)(mca_btl_base_module_t *btl);
    /* Called when the recorder stops, whether the transport was used or not. Optional. */
    void (*stop)(void);
    /* Called for each arrival, where the descriptor does not say all that there is. Optional. */
    mca_btl_timed_origin_t (*origin_of)(const mca_btl_timed_arrival_t *des);
    /* Its wire instants come from one of these two: its sockets, or the flags of its records. */
    const mca_btl_timed_sockets_t *sockets;
    uint16_t wire_flags;
    bool defers_in_list; /* It links a descriptor into a list exactly when it defers it. */
};

/* The transports that `wrap` has by default, ending with NULL. */
extern const mca_btl_timed_transport_t *const mca_btl_timed_transports[];

/* Any other BTL gets a table that has no name. */
const mca_btl_timed_transport_t *mca_btl_timed_transport_for(const char *name);

/* The pattern is a glob, and may have braces. */
bool mca_btl_timed_has_device_file(const char *pattern);

#pragma GCC visibility pop

#endif
