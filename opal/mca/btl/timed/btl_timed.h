/*
 * The timed BTL: it has no modules of its own, but patches the real BTLs' modules in place, so
 * that every fragment passes through it unchanged and leaves a record. docs/internals.md has a map.
 */
#ifndef MCA_BTL_TIMED_H
#define MCA_BTL_TIMED_H

#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_compat.h"
#include "opal/mca/common/timed/common_timed.h"

/* Telling the compiler that our symbols are ours spares the hot path the global offset table. */
#pragma GCC visibility push(hidden)

typedef struct mca_btl_base_endpoint_t mca_btl_timed_endpoint_t;
typedef struct mca_btl_timed_module mca_btl_timed_module_t;
typedef struct mca_btl_timed_peer mca_btl_timed_peer_t;

/* Each can have two routes. */
#define MCA_BTL_TIMED_MAX_MODULES (TIMED_MAX_ROUTES / 2)

/* Where an arrival comes from. */
typedef struct {
    mca_btl_timed_endpoint_t *endpoint; /* NULL if the BTL does not know. */
    uint16_t flags;                     /* For its record. */
} mca_btl_timed_origin_t;

/* What differs between the BTLs that we wrap. Each has a file of its own. */
typedef struct {
    const char *name;
    /* Whether it is worth opening when the user did not name it. NULL if it needs no device. */
    bool (*has_device)(void);
    /* Fills in the rail, detail, NUMA node and flags of a module's route. */
    void (*describe)(mca_btl_base_module_t *btl, timed_route_t *route);
    /* Called when a module has been wrapped, and before it is finalized. Optional. */
    void (*attach)(mca_btl_base_module_t *btl);
    void (*detach)(mca_btl_base_module_t *btl);
    /* Called for each arrival, where the descriptor does not say all that there is. Optional. */
    mca_btl_timed_origin_t (*origin_of)(const mca_btl_timed_arrival_t *des);
    /* The rail that the kernel uses instead for a peer on this host. Optional. */
    const char *local_rail;
    uint16_t wire_flags; /* What its fragments' records start with; 0 if sockets give stamps. */
    bool holds_in_list;  /* It links a descriptor into a list exactly when it holds it back. */
} mca_btl_timed_transport_t;

struct mca_btl_timed_module {
    mca_btl_base_module_t real; /* The functions as they were before we patched them. */
    mca_btl_base_module_t *btl;
    const mca_btl_timed_transport_t *transport;
    opal_common_timed_route_t route;
    opal_common_timed_route_t local_route; /* Over the transport's local_rail. */
    bool collected;                        /* Its last completions are in, or it is gone. */
    mca_btl_timed_module_t *next;
};

/* Our wrapper's address lives at the end of the padding that every module has. */
static inline char *mca_btl_timed_module_slot(mca_btl_base_module_t *btl)
{
    return (char *) btl->padding + sizeof(btl->padding) - sizeof(void *);
}

/* Returns NULL for a module that is not wrapped. */
static inline mca_btl_timed_module_t *mca_btl_timed_module_of(mca_btl_base_module_t *btl)
{
    void *module;
    memcpy(&module, mca_btl_timed_module_slot(btl), sizeof(module));
    return module;
}

/* Loads the BTL if one of its parameters is set and `btl` is a list without it. */
void mca_btl_timed_load_unlisted(void);

/* btl_timed_inner.c: the real components. */
bool mca_btl_timed_inner_named(const char *name);
/* Whether Open MPI itself opens BTLs that reach other ranks. */
bool mca_btl_timed_inner_has_siblings(void);
/* Opens the btl framework, and adds timed to it if a list in `btl` left it out. */
void mca_btl_timed_inner_add_timed(void);
/* Copies the proper name of an installed BTL, if `name` is some way of writing it. */
bool mca_btl_timed_inner_find(const char *name, char *proper, size_t size);
bool mca_btl_timed_inner_open(void);
mca_btl_base_module_t **mca_btl_timed_inner_init(int *count, bool progress_threads,
                                                 bool mpi_threads);
void mca_btl_timed_inner_close(void);

/* btl_timed_module.c */
void mca_btl_timed_module_wrap(mca_btl_base_module_t *btl);
void mca_btl_timed_module_add_routes(void);
void mca_btl_timed_module_close(void);

/* btl_timed_send.c: puts our functions in place of those that the module has at present. */
void mca_btl_timed_send_patch(mca_btl_timed_module_t *module);
void mca_btl_timed_send_unpatch(mca_btl_timed_module_t *module);

/* btl_timed_recv.c */
void mca_btl_timed_recv_hook(mca_btl_base_tag_t tag);
void mca_btl_timed_recv_close(void);

/* transport/transport.c: the transports that `wrap` has by default, ending with NULL. */
extern const mca_btl_timed_transport_t *const mca_btl_timed_transports[];
const mca_btl_timed_transport_t *mca_btl_timed_transport_for(const char *name);
extern const mca_btl_timed_transport_t mca_btl_timed_ofi_transport;
extern const mca_btl_timed_transport_t mca_btl_timed_openib_transport;

/* btl_timed_reach.c. Opening returns false after saying what is wrong with the rules. */
bool mca_btl_timed_reach_open(void);
bool mca_btl_timed_reach_allows(const mca_btl_timed_module_t *module, int32_t peer);
/* Ends the job if this rank is left with no route to some peer. `procs` has all of this host's. */
void mca_btl_timed_reach_check(size_t count, opal_proc_t **procs);
void mca_btl_timed_reach_close(void);

/* transport/rail.c: names a route after the physical port behind an interface or device. */
void mca_btl_timed_rail_from_interface(const char *interface, timed_route_t *route);

#pragma GCC visibility pop

#endif
