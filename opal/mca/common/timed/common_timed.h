/* The recorder: parameters, ring, status page, helper thread, printing and recordings. */
#ifndef OPAL_COMMON_TIMED_H
#define OPAL_COMMON_TIMED_H

#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_compat.h"
#include "opal/mca/common/timed/common_timed_params.h"
#include "opal/timed/clock.h"
#include "opal/timed/ring.h"
#include "opal/util/proc.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

/* For the wrappers that every small message passes. What is rare in them is marked noinline. */
#define OPAL_COMMON_TIMED_HOT __attribute__((flatten))

/* A route of the status page. */
typedef struct {
    timed_route_totals_t *totals; /* NULL until it is in the page. */
    uint8_t index;
    uint8_t stamps; /* The set of stamps that its sockets give. */
    bool network;
    bool counts_transfers; /* It has gaps, and no stamps that would show it to be in use. */
    bool reads_clock;      /* Whether anything needs the instants of its fragments. */
    int nic_clock_fd;
} opal_common_timed_route_t;

/* A fragment's records. The RNDV_HEADER is written only if the FRAGMENT has TIMED_FLAG_RNDV_HEADER.
 */
typedef struct {
    timed_record_t rndv;
    timed_record_t record;
    _Atomic uint32_t *counted; /* A count of messages that this send has added to, or NULL. */
} opal_common_timed_fragment_t;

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
                                  opal_common_timed_fragment_t *fragment);

/* What a thread is in the middle of. */
typedef struct {
    struct mca_btl_timed_post *post;   /* The innermost call into a real BTL. */
    struct mca_btl_timed_peer *locked; /* The peer whose socket's order it is keeping. */
    struct ompi_hook_timed_call *call; /* The innermost MPI call. */
    unsigned arrivals;
    bool finalizing; /* MPI is ending, and callbacks that only we asked for stop with us. */
    /*
     * A small send within the host is all but its BTL's sendi, so the two share their readings of
     * the clock. The call offers the first, and sendi the second. Each is 0 otherwise.
     */
    int64_t began_ns;
    int64_t ended_ns;
} opal_common_timed_thread_t;

/* A route's bytes that move by gets, against the direction of the fragment that is posted. */
typedef struct {
    _Atomic uint64_t fetched_bytes; /* By this rank. The page counts them among those sent. */
    _Atomic uint64_t offered_bytes; /* To peers, who may ask to have them sent instead. */
} opal_common_timed_gets_t;

typedef struct {
    timed_clock_t clock;
    timed_ring_t ring;
    opal_common_timed_thread_t only_thread; /* Unless `threaded`. */
    bool threaded;                          /* More than one thread may enter the BTLs. */
    bool recording;                         /* Fragments leave records, not only totals. */
    bool started;
    _Atomic int watch;           /* opal_common_timed_watch_t */
    _Atomic uint64_t wait_limit; /* Writers at or past this slot look out for the helper. */
    opal_common_timed_params_t params;
    struct mca_btl_timed_module *modules;
    pthread_mutex_t lock; /* For adding peers and routes. */
    bool ring_is_shrunk;  /* Its directory could not spare btl_timed_ring_size. */
    opal_common_timed_gets_t gets[TIMED_MAX_ROUTES];
} opal_common_timed_state_t;

extern opal_common_timed_state_t opal_common_timed;
extern _Thread_local opal_common_timed_thread_t opal_common_timed_this_thread;
extern const mca_btl_timed_upper_t mca_btl_timed_upper;

static inline opal_common_timed_thread_t *opal_common_timed_thread(void)
{
    return opal_common_timed.threaded ? &opal_common_timed_this_thread
                                      : &opal_common_timed.only_thread;
}

/* The timeline. The helper thread uses timed_clock_exact_ns() instead. */
static inline int64_t opal_common_timed_now_ns(void)
{
    return timed_clock_now_ns(&opal_common_timed.clock);
}

/* Adds to a total that only the threads inside MPI write. Totals order nothing. */
static inline void opal_common_timed_add(_Atomic uint64_t *total, uint64_t amount)
{
    if (OPAL_UNLIKELY(opal_common_timed.threaded)) {
        atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
    } else {
        atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount,
                              memory_order_relaxed);
    }
}

/* A process's rank in MPI_COMM_WORLD, or a number below TIMED_NO_RANK if it is another job's. */
int32_t opal_common_timed_rank_of(opal_process_name_t name);

/* Prints one line, which says what failed and what follows from it, on standard error. */
void opal_common_timed_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* btl_timed_component.c: these make the ring and finish it, unless that has been done. */
void opal_common_timed_start(void);
void opal_common_timed_stop(void);

/* common_timed_launch.c. Offer before the start-up exchange of addresses, and ask after it. */
void opal_common_timed_launch_offer(void);
void opal_common_timed_launch_name(char *job, size_t size);
/* Leaves `id` alone outside Slurm. */
void opal_common_timed_launch_slurm_id(char *id, size_t size);
/* Where relative paths start: to be freed, or NULL. */
char *opal_common_timed_launch_directory(void);

/* common_timed_mca_files.c. The pattern is a glob, and may have braces. */
bool opal_common_timed_mca_files_has_file(const char *pattern);
/* Whether the job or a parameter file sets this parameter, which need not be registered. */
bool opal_common_timed_mca_files_sets(const char *name);
/* Whether the job, rather than a file, sets one of a BTL's parameters. */
bool opal_common_timed_mca_files_job_tunes(const char *btl);
/* A parameter's value in the files, to be freed, or NULL. Open MPI keeps only the job's. */
char *opal_common_timed_mca_files_value(const char *name);
/* The names that are set anywhere and start so, in any letter case: for opal_argv_free(). */
char **opal_common_timed_mca_files_names(const char *prefix);

/* common_timed_place.c: these fill in CPUs, NUMA nodes and the distance between. */
void opal_common_timed_place_rank(timed_status_page_t *page);
void opal_common_timed_place_route(timed_route_t *route);

#pragma GCC visibility pop

#endif
