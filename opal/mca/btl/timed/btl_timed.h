/*
 * The timed BTL: it has no modules of its own, but patches the real BTLs' modules in place, so
 * that every fragment passes through it unchanged and leaves a record. docs/internals.md has a map.
 */
#ifndef MCA_BTL_TIMED_H
#define MCA_BTL_TIMED_H

#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_compat.h"
#include "opal/mca/btl/timed/btl_timed_params.h"
#include "opal/timed/clock.h"
#include "opal/timed/ring.h"
#include "opal/util/proc.h"

#include <pthread.h>

/* Telling the compiler that our symbols are ours spares the hot path the global offset table. */
#pragma GCC visibility push(hidden)

/* For the wrappers that every small message passes. What is rare in them is marked noinline. */
#define MCA_BTL_TIMED_HOT __attribute__((flatten))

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

/* A route of the status page. */
typedef struct {
    timed_route_totals_t *totals; /* NULL until it is in the page. */
    uint8_t index;
    uint8_t stamps; /* The set of stamps that its sockets give. */
    bool network;
    bool counts_transfers; /* It has gaps, and no stamps that would show it to be in use. */
    bool reads_clock;      /* Whether anything needs the instants of its fragments. */
    int nic_clock_fd;
} mca_btl_timed_route_t;

struct mca_btl_timed_module {
    mca_btl_base_module_t real; /* The functions as they were before we patched them. */
    mca_btl_base_module_t *btl;
    const mca_btl_timed_transport_t *transport;
    mca_btl_timed_route_t route;
    mca_btl_timed_route_t local_route; /* Over the transport's local_rail. */
    bool collected;                    /* Its last completions are in, or it is gone. */
    mca_btl_timed_module_t *next;
};

/* A fragment's records. The RNDV_HEADER is written only if the FRAGMENT has TIMED_FLAG_RNDV_HEADER.
 */
typedef struct {
    timed_record_t rndv;
    timed_record_t record;
    _Atomic uint32_t *counted; /* A count of messages that this send has added to, or NULL. */
} mca_btl_timed_fragment_t;

/* The half that knows MPI, in ompi/mca/hook/timed. The component reaches it only through these. */
typedef struct {
    /* Called in every process that loads the component, whether it is selected or not. */
    void (*register_variables)(const mca_base_component_t *component);
    void (*open)(void);
    /* The name of the chosen PML if it bypasses the BTLs, else NULL. */
    const char *(*bypass)(void);
    /* Called once the PML is chosen and, under ob1, before it has any communicator. */
    void (*attach)(void);
    void (*detach)(void);
    void (*close)(void);
    int (*world_size)(void);
    /* Whether another job started this one with MPI_Comm_spawn. */
    bool (*is_spawned)(void);
    /* Whether MPI_Finalize has got so far that MPI will make no more progress. */
    bool (*is_ending)(void);
} mca_btl_timed_upper_t;

/*
 * Reads the upper layer's header of a send or an arrival, whose op, peer and bytes are set. It sets
 * the kind, the class, the message and the step, and an arrival's peer if it can. It is not in the
 * table, so that the hot path can inline it.
 */
void mca_btl_timed_upper_describe(mca_btl_base_tag_t tag, const void *header, size_t header_bytes,
                                  mca_btl_timed_fragment_t *fragment);

/* What a thread is in the middle of. */
typedef struct {
    struct mca_btl_timed_post *post;   /* The innermost call into a real BTL. */
    mca_btl_timed_peer_t *locked;      /* The peer whose socket's order it is keeping. */
    struct ompi_hook_timed_call *call; /* The innermost MPI call. */
    unsigned arrivals;
    bool finalizing; /* MPI is ending, and callbacks that only we asked for stop with us. */
    /*
     * A small send within the host is all but its BTL's sendi, so the two share their readings of
     * the clock. The call offers the first, and sendi the second. Each is 0 otherwise.
     */
    int64_t began_ns;
    int64_t ended_ns;
} mca_btl_timed_thread_t;

/* A route's bytes that move by gets, against the direction of the fragment that is posted. */
typedef struct {
    _Atomic uint64_t fetched_bytes; /* By this rank. The page counts them among those sent. */
    _Atomic uint64_t offered_bytes; /* To peers, who may ask to have them sent instead. */
} mca_btl_timed_gets_t;

typedef struct {
    timed_clock_t clock;
    timed_ring_t ring;
    mca_btl_timed_thread_t only_thread; /* Unless `threaded`. */
    bool threaded;                      /* More than one thread may enter the BTLs. */
    bool recording;                     /* Fragments leave records, not only totals. */
    bool started;
    _Atomic int watch;           /* mca_btl_timed_watch_t */
    _Atomic uint64_t wait_limit; /* Writers at or past this slot look out for the helper. */
    mca_btl_timed_params_t params;
    mca_btl_timed_module_t *modules;
    pthread_mutex_t lock; /* For adding peers and routes. */
    bool ring_is_shrunk;  /* Its directory could not spare btl_timed_ring_size. */
    mca_btl_timed_gets_t gets[TIMED_MAX_ROUTES];
} mca_btl_timed_state_t;

extern mca_btl_timed_state_t mca_btl_timed;
extern _Thread_local mca_btl_timed_thread_t mca_btl_timed_this_thread;
extern const mca_btl_timed_upper_t mca_btl_timed_upper;

static inline mca_btl_timed_thread_t *mca_btl_timed_thread(void)
{
    return mca_btl_timed.threaded ? &mca_btl_timed_this_thread : &mca_btl_timed.only_thread;
}

/* The timeline. The helper thread uses timed_clock_exact_ns() instead. */
static inline int64_t mca_btl_timed_now_ns(void)
{
    return timed_clock_now_ns(&mca_btl_timed.clock);
}

/* Adds to a total that only the threads inside MPI write. Totals order nothing. */
static inline void mca_btl_timed_add(_Atomic uint64_t *total, uint64_t amount)
{
    if (OPAL_UNLIKELY(mca_btl_timed.threaded)) {
        atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
    } else {
        atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                              memory_order_relaxed);
    }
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

/* A process's rank in MPI_COMM_WORLD, or a number below TIMED_NO_RANK if it is another job's. */
int32_t mca_btl_timed_rank_of(opal_process_name_t name);

/* Prints one line, which says what failed and what follows from it, on standard error. */
void mca_btl_timed_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* btl_timed_component.c: these make the ring and finish it, unless that has been done. */
void mca_btl_timed_start(void);
void mca_btl_timed_stop(void);
/* Loads the BTL if one of its parameters is set and `btl` is a list without it. */
void mca_btl_timed_load_unlisted(void);

/* btl_timed_launch.c. Offer before the start-up exchange of addresses, and ask after it. */
void mca_btl_timed_launch_offer(void);
void mca_btl_timed_launch_name(char *job, size_t size);
/* Leaves `id` alone outside Slurm. */
void mca_btl_timed_launch_slurm_id(char *id, size_t size);
/* Where relative paths start: to be freed, or NULL. */
char *mca_btl_timed_launch_directory(void);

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

/* btl_timed_transport.c: the transports that `wrap` has by default, ending with NULL. */
extern const mca_btl_timed_transport_t *const mca_btl_timed_transports[];
const mca_btl_timed_transport_t *mca_btl_timed_transport_for(const char *name);
extern const mca_btl_timed_transport_t mca_btl_timed_ofi_transport;
extern const mca_btl_timed_transport_t mca_btl_timed_openib_transport;

/* btl_timed_site.c. The pattern is a glob, and may have braces. */
bool mca_btl_timed_site_has_file(const char *pattern);
/* Whether the job or a parameter file sets this parameter, which need not be registered. */
bool mca_btl_timed_site_sets(const char *name);
/* Whether the job, rather than a file, sets one of a BTL's parameters. */
bool mca_btl_timed_site_job_tunes(const char *btl);
/* A parameter's value in the files, to be freed, or NULL. Open MPI keeps only the job's. */
char *mca_btl_timed_site_value(const char *name);
/* The names that are set anywhere and start so, in any letter case: for opal_argv_free(). */
char **mca_btl_timed_site_names(const char *prefix);

/* btl_timed_reach.c. Opening returns false after saying what is wrong with the rules. */
bool mca_btl_timed_reach_open(void);
bool mca_btl_timed_reach_allows(const mca_btl_timed_module_t *module, int32_t peer);
/* Ends the job if this rank is left with no route to some peer. `procs` has all of this host's. */
void mca_btl_timed_reach_check(size_t count, opal_proc_t **procs);
void mca_btl_timed_reach_close(void);

/* btl_timed_place.c: these fill in CPUs, NUMA nodes and the distance between. */
void mca_btl_timed_place_rank(timed_status_page_t *page);
void mca_btl_timed_place_route(timed_route_t *route);

/* btl_timed_rail.c: names a route after the physical port behind an interface or device. */
void mca_btl_timed_rail_from_interface(const char *interface, timed_route_t *route);

#pragma GCC visibility pop

#endif
