/*
 * Open MPI hands a parent's OMPI_MCA_ variables to what it spawns, so two of them carry the run
 * down. The launcher counts all the processes that it starts, and tells each job its first number.
 * So no two jobs have to agree on anything, even if they are spawned at once.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_run.h"

#include "opal/mca/common/timed/common_timed.h"
#include "opal/mca/common/timed/common_timed_launch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define RUN_VARIABLE "OMPI_MCA_timed_run"
#define DIRECTORY_VARIABLE "OMPI_MCA_timed_run_directory"

#define MAX_GENERATIONS 1024
#define BUCKETS 256

/* Another job's MPI_COMM_WORLD. */
typedef struct world {
    struct world *next;
    opal_jobid_t jobid;
    int32_t first_rank; /* Or TIMED_NO_RANK if it is no part of the run. */
} world_t;

static struct {
    char name[16];
    bool is_joined;
    opal_jobid_t root; /* The job that began it. */
    int32_t root_ranks;
    int32_t shift;      /* From the launcher's count to the run's numbers. */
    int32_t first_rank; /* Of our own job. */
} run;

/* Entries are only added, under the lock, and are found without it. */
static _Atomic(world_t *) worlds[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Reads what opal_common_timed_run_begin() set. */
static bool inherit(const char *text)
{
    const size_t length = NULL == text ? 0 : strspn(text, "j0123456789abcdef");
    char *end = NULL;

    if (0 == length || length >= sizeof(run.name)) {
        return false;
    }
    memcpy(run.name, text, length);
    run.root = (opal_jobid_t) strtoul(text + length, &end, 10);
    run.root_ranks = (int32_t) strtol(end, &end, 10);
    run.shift = (int32_t) strtol(end, &end, 10);
    return '\0' == *end && run.root_ranks > 0;
}

/* Finds where a job that was spawned within the run lies in it. */
static bool place(opal_jobid_t jobid, int32_t *first_rank, int32_t *ranks)
{
    uint32_t offset = 0;
    uint32_t size = 0;

    if (!opal_common_timed_compat_job_offset(jobid, &offset)
        || !opal_common_timed_compat_job_size(jobid, &size)) {
        return false;
    }
    const int64_t first = (int64_t) offset + run.shift;
    if (first < run.root_ranks || first + size > INT32_MAX) {
        return false;
    }
    *first_rank = (int32_t) first;
    *ranks = (int32_t) size;
    return true;
}

void opal_common_timed_run_begin(void)
{
    uint32_t offset = 0;
    int32_t ranks = 0;
    char text[64];

    memset(&run, 0, sizeof(run));
    run.is_joined = opal_common_timed_runtime->is_spawned() && inherit(getenv(RUN_VARIABLE))
                    && place(OPAL_PROC_MY_NAME.jobid, &run.first_rank, &ranks);
    if (run.is_joined) {
        return;
    }
    opal_common_timed_launch_name(run.name, sizeof(run.name));
    run.root = OPAL_PROC_MY_NAME.jobid;
    run.root_ranks = opal_common_timed_runtime->world_size();
    /* A launcher may have served other jobs before. One that a singleton starts counts from 0. */
    if (opal_common_timed_runtime->is_singleton()) {
        run.shift = 1;
    } else {
        (void) opal_common_timed_compat_job_offset(run.root, &offset);
        run.shift = -(int32_t) (offset & INT32_MAX);
    }
    (void) snprintf(text, sizeof(text), "%s %" PRIu32 " %d %d", run.name, run.root, run.root_ranks,
                    run.shift);
    (void) setenv(RUN_VARIABLE, text, true);
}

const char *opal_common_timed_run_name(void)
{
    return run.name;
}

int32_t opal_common_timed_run_first_rank(void)
{
    return run.first_rank;
}

char *opal_common_timed_run_directory(void)
{
    const char *inherited = run.is_joined ? getenv(DIRECTORY_VARIABLE) : NULL;

    /* Hosts need not share a file system. */
    if (NULL != inherited && 0 == access(inherited, X_OK)) {
        return strdup(inherited);
    }
    char *directory = opal_common_timed_launch_directory();
    if (NULL != directory && !run.is_joined) {
        (void) setenv(DIRECTORY_VARIABLE, directory, true);
    }
    return directory;
}

static _Atomic(world_t *) *bucket_of(opal_jobid_t jobid)
{
    return &worlds[jobid % BUCKETS];
}

static const world_t *find(opal_jobid_t jobid)
{
    /* Pairs with the release in meet(). */
    const world_t *world = atomic_load_explicit(bucket_of(jobid), memory_order_acquire);

    while (NULL != world && jobid != world->jobid) {
        world = world->next;
    }
    return world;
}

/* A launcher may serve other runs too, and connect/accept may lead to any job. */
static bool is_descendant(opal_jobid_t jobid)
{
    opal_jobid_t parent = 0;

    /* The launcher may have forgotten the jobs above our own parent. */
    if (run.is_joined && opal_common_timed_compat_job_ancestor(OPAL_PROC_MY_NAME.jobid, &parent)
        && parent == jobid) {
        return true;
    }
    for (int i = 0; i < MAX_GENERATIONS && opal_common_timed_compat_job_ancestor(jobid, &jobid);
         i++) {
        const world_t *known = find(jobid);
        if (jobid == run.root || jobid == OPAL_PROC_MY_NAME.jobid || NULL != known) {
            return NULL == known || TIMED_NO_RANK != known->first_rank;
        }
    }
    return false;
}

/* Readers learn here that there are more rings to find. Relaxed, as the lock orders the writers. */
static void announce(int32_t run_ranks)
{
    timed_status_page_t *page = opal_common_timed.ring.page;

    if (NULL != page) {
        if (run_ranks > atomic_load_explicit(&page->run_ranks, memory_order_relaxed)) {
            atomic_store_explicit(&page->run_ranks, run_ranks, memory_order_relaxed);
        }
        atomic_fetch_add_explicit(&page->worlds_met, 1, memory_order_relaxed);
    }
}

static int32_t first_rank_of(opal_jobid_t jobid)
{
    int32_t first_rank = 0;
    int32_t ranks = run.root_ranks;

    if (jobid != run.root && !(is_descendant(jobid) && place(jobid, &first_rank, &ranks))) {
        return TIMED_NO_RANK;
    }
    announce(first_rank + ranks);
    return first_rank;
}

/* Returns NULL if there is no memory. */
static __attribute__((noinline)) const world_t *meet(opal_jobid_t jobid)
{
    pthread_mutex_lock(&lock);
    const world_t *known = find(jobid);
    world_t *world = NULL == known ? malloc(sizeof(*world)) : NULL;

    if (NULL != world) {
        *world = (world_t){.next = atomic_load_explicit(bucket_of(jobid), memory_order_relaxed),
                           .jobid = jobid,
                           .first_rank = first_rank_of(jobid)};
        atomic_store_explicit(bucket_of(jobid), world, memory_order_release);
        known = world;
    }
    pthread_mutex_unlock(&lock);
    return known;
}

int32_t opal_common_timed_rank_of(opal_process_name_t name)
{
    if (OPAL_LIKELY(name.jobid == OPAL_PROC_MY_NAME.jobid)) {
        return run.first_rank + (int32_t) name.vpid;
    }
    const world_t *world = find(name.jobid);
    world = NULL != world ? world : meet(name.jobid);
    if (NULL != world && TIMED_NO_RANK != world->first_rank) {
        return world->first_rank + (int32_t) name.vpid;
    }
    return TIMED_NO_RANK - 1 - (int32_t) ((timed_hash(name.jobid) >> 35) + name.vpid);
}

void opal_common_timed_run_close(void)
{
    for (int i = 0; i < BUCKETS; i++) {
        world_t *world = atomic_exchange_explicit(&worlds[i], NULL, memory_order_relaxed);
        for (world_t *next; NULL != world; world = next) {
            next = world->next;
            free(world);
        }
    }
}
