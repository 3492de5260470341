#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_queue.h"

#include "opal/mca/base/mca_base_pvar.h"

#include <stdlib.h>

/*
 * Each review pays for looking at this many ranks, so larger jobs take their samples more rarely.
 */
#define RANKS_PER_REVIEW 64

_Atomic uint64_t ompi_hook_timed_backlog;
_Atomic uint64_t ompi_hook_timed_backlogs[OMPI_HOOK_TIMED_MAX_COMMS];

/* Guards all below, and keeps a communicator from being freed while it is sampled. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const mca_base_pvar_t *lengths_variable; /* ob1's. */
static ompi_communicator_t *comms[OMPI_HOOK_TIMED_MAX_COMMS];
static size_t comms_end;
static unsigned *lengths; /* Room for the largest communicator. */
static int lengths_room;
static int64_t debt;             /* Ranks looked at, and not yet paid for. */
static uint64_t sampled_backlog; /* The lowest since the last sample. */

static uint64_t depth_of(const ompi_communicator_t *comm)
{
    /* ob1 keeps a queue for each remote rank, but counts them by the local group. */
    static ompi_communicator_t stand_in;
    const int size = comm->c_remote_group->grp_proc_count;
    uint64_t depth = 0;

    stand_in.c_pml_comm = comm->c_pml_comm;
    stand_in.c_local_group = comm->c_remote_group;
    if (OPAL_SUCCESS == lengths_variable->get_value(lengths_variable, lengths, &stand_in)) {
        for (int rank = 0; rank < size; rank++) {
            depth += lengths[rank];
        }
    }
    debt += size;
    return depth;
}

static void sample(bool everywhere)
{
    timed_status_page_t *page = mca_btl_timed.ring.page;
    uint64_t depth = 0;

    sampled_backlog = atomic_load_explicit(&ompi_hook_timed_backlog, memory_order_relaxed);
    debt = (int64_t) comms_end;
    for (size_t i = 0; i < comms_end; i++) {
        if ((everywhere
             || 0 != atomic_load_explicit(&ompi_hook_timed_backlogs[i], memory_order_relaxed))
            && NULL != comms[i]) {
            depth += depth_of(comms[i]);
        }
    }
    /* Totals order nothing. */
    if (depth > atomic_load_explicit(&page->max_unexpected, memory_order_relaxed)) {
        atomic_store_explicit(&page->max_unexpected, depth, memory_order_relaxed);
    }
    atomic_store_explicit(&page->unexpected, depth, memory_order_relaxed);
}

static void review(void)
{
    timed_status_page_t *page = mca_btl_timed.ring.page;
    const uint64_t backlog = atomic_load_explicit(&ompi_hook_timed_backlog, memory_order_relaxed);
    const bool may_be_highest
        = backlog > sampled_backlog
          && backlog > atomic_load_explicit(&page->max_unexpected, memory_order_relaxed);

    debt -= RANKS_PER_REVIEW;
    if (0 != backlog && (may_be_highest || debt <= 0)) {
        sample(false);
        return;
    }
    sampled_backlog = backlog < sampled_backlog ? backlog : sampled_backlog;
    if (backlog < atomic_load_explicit(&page->unexpected, memory_order_relaxed)) {
        atomic_store_explicit(&page->unexpected, backlog, memory_order_relaxed);
    }
}

__attribute__((noinline)) void ompi_hook_timed_queue_review(void)
{
    /* A tool's thread may sample in any job. No call waits for it: the next one reviews. */
    if (0 == pthread_mutex_trylock(&lock)) {
        review();
        pthread_mutex_unlock(&lock);
    }
}

void ompi_hook_timed_queue_sample(void)
{
    pthread_mutex_lock(&lock);
    sample(true);
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_queue_add(ompi_communicator_t *comm)
{
    const size_t index = (uint16_t) MCA_BTL_TIMED_COMM_INDEX(comm);
    const int size = comm->c_remote_group->grp_proc_count;

    pthread_mutex_lock(&lock);
    if (size > lengths_room) {
        unsigned *larger = realloc(lengths, size * sizeof(*lengths));
        if (NULL != larger) {
            lengths = larger;
            lengths_room = size;
        }
    }
    if (NULL != lengths_variable && size <= lengths_room && NULL != comm->c_pml_comm) {
        comms[index] = comm;
        comms_end = index < comms_end ? comms_end : index + 1;
    }
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_queue_remove(ompi_communicator_t *comm)
{
    const size_t index = (uint16_t) MCA_BTL_TIMED_COMM_INDEX(comm);

    pthread_mutex_lock(&lock);
    if (comm == comms[index]) {
        comms[index] = NULL;
        while (comms_end > 0 && NULL == comms[comms_end - 1]) {
            comms_end--;
        }
        /* Messages that nobody received go with their communicator. */
        mca_btl_timed_add(&ompi_hook_timed_backlog,
                          0
                              - atomic_exchange_explicit(&ompi_hook_timed_backlogs[index], 0,
                                                         memory_order_relaxed));
    }
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_queue_open(void)
{
    const int index = mca_base_pvar_find("ompi", "pml", "ob1", "unexpected_msgq_length");

    if (index < 0 || OPAL_SUCCESS != mca_base_pvar_get(index, &lengths_variable)) {
        lengths_variable = NULL;
    }
}

void ompi_hook_timed_queue_close(void)
{
    for (; comms_end > 0; comms_end--) {
        comms[comms_end - 1] = NULL;
        atomic_store_explicit(&ompi_hook_timed_backlogs[comms_end - 1], 0, memory_order_relaxed);
    }
    atomic_store_explicit(&ompi_hook_timed_backlog, 0, memory_order_relaxed);
    free(lengths);
    lengths = NULL;
    lengths_room = 0;
    lengths_variable = NULL;
}
