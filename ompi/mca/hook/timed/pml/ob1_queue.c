#include "ompi_config.h"

#include "ompi/mca/hook/timed/pml/ob1_queue.h"

typedef ompi_hook_timed_traffic_t traffic_t;

_Atomic uint64_t ompi_hook_timed_backlog;
_Atomic(traffic_t *) ompi_hook_timed_changed_traffic;

/* Guards the sum and its parts, and keeps a listed member's communicator from being freed. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t depth;

static void push(traffic_t *traffic)
{
    traffic->next_changed
        = atomic_load_explicit(&ompi_hook_timed_changed_traffic, memory_order_relaxed);
    /* Releases the link to whoever takes the list. */
    while (!atomic_compare_exchange_weak_explicit(&ompi_hook_timed_changed_traffic,
                                                  &traffic->next_changed, traffic,
                                                  memory_order_release, memory_order_relaxed)) {
    }
}

__attribute__((noinline)) void ompi_hook_timed_queue_list(ompi_hook_timed_comm_t *comm,
                                                          int32_t rank)
{
    traffic_t *traffic = &comm->traffic[rank];

    /* Acquires the link from the review that unlisted it. */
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
    char *comm = (char *) (traffic - rank) - offsetof(ompi_hook_timed_comm_t, traffic);

    return ompi_hook_timed_comm_peer((ompi_hook_timed_comm_t *) comm, rank);
}

/* Relaxed, as these are only statistics. */
static void show_depth(void)
{
    timed_status_page_t *page = opal_common_timed.ring.page;

    if (depth > atomic_load_explicit(&page->max_unexpected, memory_order_relaxed)) {
        atomic_store_explicit(&page->max_unexpected, depth, memory_order_relaxed);
    }
    atomic_store_explicit(&page->unexpected, depth, memory_order_relaxed);
}

static traffic_t *take_list(void)
{
    return atomic_exchange_explicit(&ompi_hook_timed_changed_traffic, NULL, memory_order_acquire);
}

/* An arrival is listed before ob1 queues it, so each member is read by two reviews. */
static void review(void)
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

__attribute__((noinline)) void ompi_hook_timed_queue_maybe_sample(void)
{
    /* A tool's thread may sample in any job. No call waits for it: the next one reviews. */
    if (0 == pthread_mutex_trylock(&lock)) {
        review();
        pthread_mutex_unlock(&lock);
    }
}

static void sample_comm(ompi_hook_timed_comm_t *comm)
{
    for (int rank = 0; rank < comm->size; rank++) {
        read_list(&comm->traffic[rank], ompi_hook_timed_comm_peer(comm, rank));
    }
}

void ompi_hook_timed_queue_sample(void)
{
    pthread_mutex_lock(&lock);
    ompi_hook_timed_comm_each(sample_comm);
    show_depth();
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_queue_remove(ompi_hook_timed_comm_t *comm)
{
    pthread_mutex_lock(&lock);
    /* Messages that nobody received go with their communicator. */
    for (traffic_t *traffic = comm->traffic; traffic < comm->traffic + comm->size; traffic++) {
        const int32_t backlog
            = (int32_t) atomic_load_explicit(&traffic->backlog, memory_order_relaxed);
        if (backlog > 0) {
            opal_common_timed_add(&ompi_hook_timed_backlog, 0 - (uint64_t) backlog);
        }
        /* Reviews also unlist the others, so freeing many communicators walks each of them twice.
         */
        while (OMPI_HOOK_TIMED_UNLISTED
               != atomic_load_explicit(&traffic->change, memory_order_relaxed)) {
            review();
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
    depth = 0;
}
