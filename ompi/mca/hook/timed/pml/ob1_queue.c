#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1_queue.h"

typedef ompi_hook_timed_traffic_t traffic_t;

_Atomic uint64_t ompi_hook_timed_backlog;
_Atomic uint64_t ompi_hook_timed_shown_depth;
static _Atomic(traffic_t *) changed;

/* Guards the sum and its parts, and keeps a listed member's communicator from being freed. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t depth;

static void push(traffic_t *traffic)
{
    traffic->next_changed = atomic_load_explicit(&changed, memory_order_relaxed);
    /* Releases the link to whoever takes the list. */
    while (!atomic_compare_exchange_weak_explicit(&changed, &traffic->next_changed, traffic,
                                                  memory_order_release, memory_order_relaxed)) {
    }
}

__attribute__((noinline)) void ompi_hook_timed_queue_list(ompi_hook_timed_comm_t *comm,
                                                          int32_t rank)
{
    traffic_t *traffic = ompi_hook_timed_ob1_traffic(comm, rank);

    /* Acquires the link from the sample that unlisted it. */
    if (OMPI_HOOK_TIMED_UNLISTED
        == atomic_exchange_explicit(&traffic->change, OMPI_HOOK_TIMED_CHANGED,
                                    memory_order_acq_rel)) {
        atomic_store_explicit(&traffic->rank, rank, memory_order_relaxed);
        push(traffic);
    }
}

static void read_list(traffic_t *traffic, const ompi_hook_timed_ob1_peer_t *peer)
{
    const uint32_t length = NULL == peer ? 0 : ompi_hook_timed_ob1_unexpected(peer);

    if (length != traffic->unexpected) {
        depth += (uint64_t) length - traffic->unexpected;
        traffic->unexpected = length;
    }
}

static const ompi_hook_timed_ob1_peer_t *peer_of(traffic_t *traffic)
{
    const int32_t rank = atomic_load_explicit(&traffic->rank, memory_order_relaxed);
    char *comm = (char *) (traffic - rank) - offsetof(ompi_hook_timed_ob1_state_t, traffic)
                 - offsetof(ompi_hook_timed_comm_t, pml_state);

    return ompi_hook_timed_ob1_peer((ompi_hook_timed_comm_t *) comm, rank);
}

/* Relaxed, as these are only statistics. */
static void show_depth(void)
{
    timed_status_page_t *page = opal_common_timed.ring.page;

    if (depth > atomic_load_explicit(&page->max_unexpected, memory_order_relaxed)) {
        atomic_store_explicit(&page->max_unexpected, depth, memory_order_relaxed);
    }
    atomic_store_explicit(&page->unexpected, depth, memory_order_relaxed);
    atomic_store_explicit(&ompi_hook_timed_shown_depth, depth, memory_order_relaxed);
}

static traffic_t *take_list(void)
{
    return atomic_exchange_explicit(&changed, NULL, memory_order_acquire);
}

/* An arrival is listed before ob1 queues it, so each member is read by two samples. */
static void sample_changed(void)
{
    for (traffic_t *traffic = take_list(), *next; NULL != traffic; traffic = next) {
        uint8_t read_once = OMPI_HOOK_TIMED_READ_ONCE;

        next = traffic->next_changed;
        if (!atomic_compare_exchange_strong_explicit(&traffic->change, &read_once,
                                                     OMPI_HOOK_TIMED_UNLISTED, memory_order_acq_rel,
                                                     memory_order_relaxed)) {
            atomic_store_explicit(&traffic->change, OMPI_HOOK_TIMED_READ_ONCE,
                                  memory_order_relaxed);
            push(traffic);
        }
        read_list(traffic, peer_of(traffic));
    }
    show_depth();
}

static __attribute__((noinline)) void try_to_sample(void)
{
    /* A tool's thread may sample in any job. No call waits for it: the next one samples. */
    if (0 == pthread_mutex_trylock(&lock)) {
        sample_changed();
        pthread_mutex_unlock(&lock);
    }
}

/* Gives the record the member's backlog as it was before. */
void ompi_hook_timed_ob1_take(timed_record_t *record, ompi_hook_timed_comm_t *comm, int32_t rank)
{
    if (OPAL_LIKELY(record->call.tag >= 0)) {
        ompi_hook_timed_count(&ompi_hook_timed_ob1_traffic(comm, rank)->taken, 1);
    }
    if (!opal_common_timed.recording) {
        return; /* Arrivals are not counted then. */
    }
    const uint32_t backlog
        = ompi_hook_timed_count(&ompi_hook_timed_ob1_traffic(comm, rank)->backlog, -1) + 1;

    if (OPAL_LIKELY((int32_t) backlog > 0)) {
        opal_common_timed_add(&ompi_hook_timed_backlog, (uint64_t) -1);
    }
    /* The next call may be far off, so the page is brought up to date now. */
    if (OPAL_UNLIKELY(0 != ompi_hook_timed_queue_depth())) {
        ompi_hook_timed_queue_touch(comm, rank);
        try_to_sample();
    }
    record->words[4] |= backlog;
}

__attribute__((noinline)) void ompi_hook_timed_queue_sample_changes(void)
{
    if (NULL != atomic_load_explicit(&changed, memory_order_relaxed)) {
        try_to_sample();
    }
}

static void sample_comm(ompi_hook_timed_comm_t *comm)
{
    for (int rank = 0; rank < comm->size; rank++) {
        read_list(ompi_hook_timed_ob1_traffic(comm, rank), ompi_hook_timed_ob1_peer(comm, rank));
    }
}

void ompi_hook_timed_queue_sample(void)
{
    pthread_mutex_lock(&lock);
    for (ompi_hook_timed_comm_t *comm = ompi_hook_timed_comm_lock(); NULL != comm;
         comm = LIST_NEXT(comm, in_all)) {
        sample_comm(comm);
    }
    ompi_hook_timed_comm_unlock();
    show_depth();
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_queue_remove(ompi_hook_timed_comm_t *comm)
{
    /* An arrival can complete a freed request, which had the communicator's last reference. */
    opal_common_timed_release_arrival();
    pthread_mutex_lock(&lock);
    /* Messages that nobody received go with their communicator. */
    for (int rank = 0; rank < comm->size; rank++) {
        traffic_t *traffic = ompi_hook_timed_ob1_traffic(comm, rank);
        const int32_t backlog
            = (int32_t) atomic_load_explicit(&traffic->backlog, memory_order_relaxed);
        if (backlog > 0) {
            opal_common_timed_add(&ompi_hook_timed_backlog, 0 - (uint64_t) backlog);
        }
        /* This unlists the others too, so freeing many communicators reads each only twice.
         */
        while (OMPI_HOOK_TIMED_UNLISTED
               != atomic_load_explicit(&traffic->change, memory_order_relaxed)) {
            sample_changed();
        }
        read_list(traffic, NULL);
    }
    show_depth();
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_queue_close(void)
{
    take_list();
    atomic_store_explicit(&ompi_hook_timed_backlog, 0, memory_order_relaxed);
    atomic_store_explicit(&ompi_hook_timed_shown_depth, 0, memory_order_relaxed);
    depth = 0;
}
