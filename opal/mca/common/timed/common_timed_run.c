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
#define PLACE_KEY "btl.timed.place"

#define NAME_BYTES 16
#define TEXT_BYTES 64
#define BUCKETS 256

/* Another job's MPI_COMM_WORLD. */
typedef struct world {
    struct world *next;
    opal_jobid_t jobid;
    int32_t first_rank; /* Or TIMED_NO_RANK if it is no part of the run. */
} world_t;

static struct {
    char name[NAME_BYTES];
    bool is_joined;
    opal_jobid_t root; /* The job that began it. */
    int32_t root_ranks;
    int32_t first_rank;
} run;

/* Entries are only added, under the lock, and are found without it. */
static _Atomic(world_t *) worlds[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Reads a run's name and `count` numbers, each after a space. */
static bool parse(const char *text, char name[NAME_BYTES], int64_t *numbers, int count)
{
    const size_t length = NULL == text ? 0 : strspn(text, "j0123456789abcdef");

    if (0 == length || length >= NAME_BYTES) {
        return false;
    }
    (void) snprintf(name, NAME_BYTES, "%.*s", (int) length, text);
    text += length;
    for (int i = 0; i < count; i++) {
        char *end = NULL;
        numbers[i] = strtoll(text, &end, 10);
        if (' ' != *text || end == text || numbers[i] < INT32_MIN || numbers[i] > UINT32_MAX) {
            return false;
        }
        text = end;
    }
    return '\0' == *text;
}

static bool follows_root(int64_t first_rank, int64_t ranks)
{
    return first_rank >= run.root_ranks && ranks > 0 && first_rank + ranks <= INT32_MAX;
}

void opal_common_timed_run_join(void)
{
    enum {
        ROOT,
        ROOT_RANKS,
        SHIFT,
        NUMBERS
    };
    const int ranks = opal_common_timed_runtime->world_size();
    int64_t numbers[NUMBERS];
    uint32_t offset = 0;
    char place[TEXT_BYTES];

    memset(&run, 0, sizeof(run));
    if (!opal_common_timed_runtime->is_spawned()
        || !parse(getenv(RUN_VARIABLE), run.name, numbers, NUMBERS)
        || !opal_common_timed_compat_job_offset(&offset)) {
        return;
    }
    run.root = (opal_jobid_t) numbers[ROOT];
    run.root_ranks = (int32_t) numbers[ROOT_RANKS];
    run.is_joined = run.root_ranks > 0 && follows_root(offset + numbers[SHIFT], ranks);
    if (run.is_joined) {
        run.first_rank = (int32_t) (offset + numbers[SHIFT]);
        (void) snprintf(place, sizeof(place), "%s %d %d", run.name, run.first_rank, ranks);
        opal_common_timed_compat_offer(PLACE_KEY, place);
    }
}

const char *opal_common_timed_run_begin(void)
{
    uint32_t offset = 0;
    char text[TEXT_BYTES];

    if (run.is_joined) {
        return run.name;
    }
    opal_common_timed_launch_name(run.name, sizeof(run.name));
    run.root = OPAL_PROC_MY_NAME.jobid;
    run.root_ranks = opal_common_timed_runtime->world_size();
    /* A launcher may have served other jobs before. One that a singleton starts counts from 0. */
    const bool is_singleton = opal_common_timed_runtime->is_singleton();
    if (!is_singleton) {
        (void) opal_common_timed_compat_job_offset(&offset);
    }
    (void) snprintf(text, sizeof(text), "%s %" PRIu32 " %d %" PRId64, run.name, run.root,
                    run.root_ranks, is_singleton ? 1 : -(int64_t) offset);
    (void) setenv(RUN_VARIABLE, text, true);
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

/* The PML has fetched the process's addresses by now, and its place has come with them. */
static int32_t first_rank_of(opal_process_name_t name, int32_t *ranks)
{
    enum {
        FIRST_RANK,
        RANKS,
        NUMBERS
    };
    int64_t numbers[NUMBERS];
    char its_run[NAME_BYTES];

    if (name.jobid == run.root) {
        *ranks = run.root_ranks;
        return 0;
    }
    char *place = opal_common_timed_compat_fetch_of(PLACE_KEY, name);
    const bool is_ours = parse(place, its_run, numbers, NUMBERS) && 0 == strcmp(run.name, its_run)
                         && follows_root(numbers[FIRST_RANK], numbers[RANKS]);
    free(place);
    *ranks = is_ours ? (int32_t) numbers[RANKS] : 0;
    return is_ours ? (int32_t) numbers[FIRST_RANK] : TIMED_NO_RANK;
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

/* Returns NULL if there is no memory. */
static __attribute__((noinline)) const world_t *meet(opal_process_name_t name)
{
    pthread_mutex_lock(&lock);
    const world_t *known = find(name.jobid);
    world_t *world = NULL == known ? malloc(sizeof(*world)) : NULL;

    if (NULL != world) {
        int32_t ranks = 0;
        *world
            = (world_t){.next = atomic_load_explicit(bucket_of(name.jobid), memory_order_relaxed),
                        .jobid = name.jobid,
                        .first_rank = first_rank_of(name, &ranks)};
        if (TIMED_NO_RANK != world->first_rank) {
            announce(world->first_rank + ranks);
        }
        atomic_store_explicit(bucket_of(name.jobid), world, memory_order_release);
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
    world = NULL != world ? world : meet(name);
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
