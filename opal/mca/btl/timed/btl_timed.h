/*
 * The timed BTL: it has no modules of its own, but patches the real BTLs' modules in place, so
 * that every fragment passes through it unchanged and leaves a record. docs/internals.md has a map.
 */
#ifndef MCA_BTL_TIMED_H
#define MCA_BTL_TIMED_H

#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_compat.h"
#include "opal/mca/common/timed/common_timed.h"

#pragma GCC visibility push(hidden)

typedef struct mca_btl_base_endpoint_t mca_btl_timed_endpoint_t;
typedef struct mca_btl_timed_module mca_btl_timed_module_t;
typedef struct mca_btl_timed_peer mca_btl_timed_peer_t;

/* Each is sure of two routes. */
#define MCA_BTL_TIMED_MAX_MODULES (TIMED_MAX_ROUTES / 2)

typedef struct mca_btl_timed_transport mca_btl_timed_transport_t;

struct mca_btl_timed_module {
    mca_btl_base_module_t real; /* The functions as they were before we patched them. */
    mca_btl_base_module_t *btl;
    const mca_btl_timed_transport_t *transport;
    opal_common_timed_route_t route;            /* Over its own device. */
    struct mca_btl_timed_interface *interfaces; /* Those that its sockets use. */
    opal_common_timed_route_t unknown_route;    /* For sockets whose rail cannot be shown. */
    bool
        is_simple; /* The rank has one thread, and all fragments take that route within the host. */
    bool collected; /* Its last completions are in, or it is gone. */
    mca_btl_timed_module_t *next;
};

/* What a thread is in the middle of. */
typedef struct {
    struct mca_btl_timed_post *post; /* The innermost call into a real BTL. */
    pthread_mutex_t
        *locked; /* What its transport has locked until the BTL returns or calls back. */
    unsigned arrivals;
    bool
        finalizing; /* MPI is ending, so completions and arrivals are not passed to their owners. */
} mca_btl_timed_thread_t;

extern mca_btl_timed_module_t *mca_btl_timed_modules;
extern mca_btl_timed_thread_t mca_btl_timed_only_thread; /* Unless the job is threaded. */
extern _Thread_local mca_btl_timed_thread_t mca_btl_timed_this_thread;

static inline mca_btl_timed_thread_t *mca_btl_timed_thread(void)
{
    return opal_common_timed.threaded ? &mca_btl_timed_this_thread : &mca_btl_timed_only_thread;
}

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

/* btl_timed_inner.c: the real components. */
bool mca_btl_timed_inner_named(const char *name);
/* Whether Open MPI itself opens BTLs that reach other ranks. */
bool mca_btl_timed_inner_has_siblings(void);
/* If the job left the choice of BTLs to us, leaves it to Open MPI instead, and returns true. */
bool mca_btl_timed_inner_withdraw(void);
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
/* Adds the peer of an endpoint that the BTL made itself, for a connection that came in. */
mca_btl_timed_peer_t *mca_btl_timed_module_adopt(mca_btl_timed_module_t *module,
                                                 mca_btl_timed_endpoint_t *endpoint);
void mca_btl_timed_module_close(void);

/* btl_timed_send.c: puts our functions in place of those that the module has at present. */
void mca_btl_timed_send_patch(mca_btl_timed_module_t *module);
void mca_btl_timed_send_unpatch(mca_btl_timed_module_t *module);

/* btl_timed_recv.c */
void mca_btl_timed_recv_hook(mca_btl_base_tag_t tag);
void mca_btl_timed_recv_close(void);

/* btl_timed_reach.c. Opening returns false after saying what is wrong with the rules. */
bool mca_btl_timed_reach_open(void);
/* Decides whether the PML may have the module's endpoint, whose sends would take that route. */
bool mca_btl_timed_reach_admit(const mca_btl_timed_module_t *module,
                               const opal_common_timed_route_t *route, int32_t peer);
/* Says so if a connection turns out to take a rail that is not allowed. */
void mca_btl_timed_reach_check_route(const mca_btl_timed_peer_t *peer);
/* The module to name to the PML for an arrival from a peer that was not admitted. */
mca_btl_base_module_t *mca_btl_timed_reach_substitute(const mca_btl_timed_peer_t *peer);
/* Ends the job if this rank is left with no route to some peer. `procs` has all of this host's. */
void mca_btl_timed_reach_check(size_t count, opal_proc_t **procs);
void mca_btl_timed_reach_close(void);

#pragma GCC visibility pop

#endif
