#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_tags.h"

#include <stdlib.h>

typedef ompi_hook_timed_tag_run_t run_t;

/* A run has its first tag, negated, in the low half; then how many there are; then the cause. */
enum {
    RUNS = 256,
    COUNT_AT = 32,
    MAX_COUNT = (1 << 23) - 1,
    CAUSE_AT = 55,
};

/* Relaxed, as no word depends on another, and a stale one only leaves a message unnamed. */
typedef struct ompi_hook_timed_tag_log {
    _Atomic uint64_t written;
    _Atomic run_t runs[RUNS]; /* The latest ones. */
} log_t;

static run_t make_run(uint32_t first, uint32_t count, ompi_hook_timed_cause_t cause)
{
    return first | (run_t) (count < MAX_COUNT ? count : MAX_COUNT) << COUNT_AT
           | (run_t) cause << CAUSE_AT;
}

static uint32_t first_of(run_t run)
{
    return (uint32_t) run;
}

static uint32_t count_of(run_t run)
{
    return run >> COUNT_AT & MAX_COUNT;
}

static ompi_hook_timed_cause_t cause_of(run_t run)
{
    return run >> CAUSE_AT;
}

static bool contains(run_t run, uint32_t negated_tag)
{
    return negated_tag - first_of(run) < count_of(run);
}

static uint32_t next_tag(const ompi_communicator_t *comm)
{
    return 0 - (uint32_t) comm->c_nbc_tag;
}

/* Acquires the zeroed log from the thread that made it. */
static log_t *log_of(const ompi_hook_timed_tags_t *tags)
{
    return atomic_load_explicit(&tags->log, memory_order_acquire);
}

static ompi_hook_timed_cause_t search(const ompi_hook_timed_tags_t *tags, uint32_t negated_tag,
                                      unsigned runs)
{
    const log_t *log = log_of(tags);
    const uint64_t written
        = NULL == log ? 0 : atomic_load_explicit(&log->written, memory_order_relaxed);

    for (uint64_t age = 1; age <= runs && age <= written; age++) {
        run_t run = atomic_load_explicit(&log->runs[(written - age) % RUNS], memory_order_relaxed);
        if (contains(run, negated_tag)) {
            return cause_of(run);
        }
    }
    return 0;
}

ompi_hook_timed_cause_t ompi_hook_timed_tags_search(const ompi_hook_timed_tags_t *tags, int tag)
{
    const run_t open = atomic_load_explicit(&tags->open, memory_order_relaxed);
    const uint32_t negated_tag = 0 - (uint32_t) tag;

    if (tag < MCA_COLL_BASE_TAG_NONBLOCKING_END) {
        return 0;
    }
    return contains(open, negated_tag) ? cause_of(open) : search(tags, negated_tag, RUNS);
}

/* Most communicators never need a log. Without memory for one, these tags go unnamed. */
static void append(ompi_hook_timed_tags_t *tags, run_t run)
{
    log_t *log = log_of(tags);

    if (NULL == log) {
        log_t *made = calloc(1, sizeof(*made));
        if (NULL == made) {
            return;
        }
        if (atomic_compare_exchange_strong_explicit(&tags->log, &log, made, memory_order_acq_rel,
                                                    memory_order_acquire)) {
            log = made;
        } else {
            free(made);
        }
    }
    uint64_t written = atomic_load_explicit(&log->written, memory_order_relaxed);
    _Atomic run_t *latest = &log->runs[(written - 1) % RUNS];
    run_t before = atomic_load_explicit(latest, memory_order_relaxed);
    const uint32_t count = count_of(before) + count_of(run);

    if (cause_of(before) == cause_of(run) && first_of(before) + count_of(before) == first_of(run)
        && count <= MAX_COUNT
        && atomic_compare_exchange_strong_explicit(latest, &before,
                                                   make_run(first_of(before), count, cause_of(run)),
                                                   memory_order_relaxed, memory_order_relaxed)) {
        return;
    }
    written = atomic_fetch_add_explicit(&log->written, 1, memory_order_relaxed);
    atomic_store_explicit(&log->runs[written % RUNS], run, memory_order_relaxed);
}

run_t ompi_hook_timed_tags_begin(ompi_hook_timed_tags_t *tags, const ompi_communicator_t *comm,
                                 ompi_hook_timed_cause_t cause)
{
    const run_t begun = make_run(next_tag(comm), MAX_COUNT, cause);
    atomic_store_explicit(&tags->open, begun, memory_order_relaxed);
    return begun;
}

run_t ompi_hook_timed_tags_end(ompi_hook_timed_tags_t *tags, const ompi_communicator_t *comm,
                               run_t begun)
{
    const uint32_t next = next_tag(comm);
    /* After a billion tags Open MPI starts again from the first. */
    const uint32_t first
        = next < first_of(begun) ? (uint32_t) -MCA_COLL_BASE_TAG_NONBLOCKING_BASE : first_of(begun);
    const run_t run = make_run(first, next - first, cause_of(begun));

    if (next != first) {
        append(tags, run);
    }
    atomic_store_explicit(&tags->open, 0, memory_order_relaxed);
    return run;
}

void ompi_hook_timed_tags_renew(ompi_hook_timed_tags_t *tags, run_t run)
{
    /* A loop of starts must not push the other collectives out. */
    if (0 != count_of(run) && cause_of(run) != search(tags, first_of(run), RUNS / 2)) {
        append(tags, run);
    }
}

void ompi_hook_timed_tags_free(ompi_hook_timed_tags_t *tags)
{
    free(log_of(tags));
}
