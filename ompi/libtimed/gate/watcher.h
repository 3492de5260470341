/*
 * Keeps the status pages of a directory's running jobs mapped, from a thread of its own. One other
 * thread may walk the lists between timed_watcher_enter() and _leave(), and never waits to do so.
 */
#ifndef TIMED_WATCHER_H
#define TIMED_WATCHER_H

#include "gate/promises.h"
#include "source/guard.h"
#include "opal/timed/status.h"
#include "source/ring_dir.h"

#include <pthread.h>
#include <stdbool.h>

typedef struct timed_watched_rank {
    struct timed_watched_rank *next;
    timed_mapping_t mapping; /* The page. It is NULL for a ring that this release cannot read. */
    char *path;
    int fd;
    atomic_bool gone;
    bool is_here;         /* It gives this host's name as its own. */
    int32_t first_rank;   /* Its world's. */
    atomic_int strangers; /* The job's rings that are known to be of other worlds. */

    /* These belong to the thread that walks the lists. The masks are of the first `routes_known`
     * routes. */
    uint64_t on_rail;
    uint64_t network;
    uint32_t routes_known;
    int32_t pid;       /* 0 until it is looked for, and -1 if it cannot be seen. */
    int64_t waited_ns; /* For a core, at the last look. */
} timed_watched_rank_t;

typedef struct timed_watched_job {
    struct timed_watched_job *_Atomic next;
    timed_watched_rank_t *_Atomic ranks; /* Ranks that are gone stay until all are. */
    atomic_int rings;
    atomic_bool has_rank_here;
    char id[TIMED_JOB_ID_MAX];
    timed_promises_t promises; /* The walking thread's, and cleared with the job. */
} timed_watched_job_t;

typedef struct {
    timed_watched_job_t *_Atomic jobs;
    atomic_uint walks; /* Odd during one. */
    atomic_bool
        scan_failed; /* The last look failed, so there may be jobs that it does not know of. */
    atomic_bool scans_seldom; /* The transfer is paused, so a new job need not be noticed soon. */
    char *dir;
    char host[256];
    pthread_t thread;
    int stop_fd;
    void (*looked)(void *context);
    void *context;
    struct timespec changed; /* The directory's time at the last look. */
    int looks_to_skip;       /* While that stays the same. */
} timed_watcher_t;

/*
 * Takes the first look before it returns. Returns 0 or a negative errno value. The thread calls
 * `looked`, unless NULL, after each look, and there the lists may be read without entering.
 */
int timed_watcher_start(timed_watcher_t *watcher, const char *dir, void (*looked)(void *context),
                        void *context);
void timed_watcher_stop(timed_watcher_t *watcher);

/*
 * `walks` and the links are sequentially consistent: either the thread that unlinks a job sees the
 * walk and waits for its end, or the walk does not see the job.
 */
static inline void timed_watcher_enter(timed_watcher_t *watcher)
{
    atomic_fetch_add_explicit(&watcher->walks, 1, memory_order_seq_cst);
}

static inline void timed_watcher_leave(timed_watcher_t *watcher)
{
    atomic_fetch_add_explicit(&watcher->walks, 1, memory_order_seq_cst);
}

/* Whether a rank runs on this host, as far as can be told where hosts share the directory. */
static inline bool timed_watched_is_local(const timed_watched_job_t *job,
                                          const timed_watched_rank_t *rank)
{
    return !atomic_load_explicit(&rank->gone, memory_order_relaxed)
           && (rank->is_here || NULL == rank->mapping.memory
               || !atomic_load_explicit(&job->has_rank_here, memory_order_relaxed));
}

#endif
