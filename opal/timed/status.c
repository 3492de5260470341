#include "opal/timed/status.h"

#include <string.h>

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

const char *timed_status_pml(const timed_status_page_t *page)
{
    return '\0' != page->pml[0]          ? page->pml
           : '\0' != page->unobserved[0] ? page->unobserved
                                         : "ob1";
}

bool timed_status_shows_arrivals(const timed_status_page_t *page)
{
    return 0 == strcmp("ob1", timed_status_pml(page));
}

bool timed_status_waits(const timed_status_page_t *page)
{
    bool waits = 0 != (timed_wait_flags(&page->wait) & TIMED_WAIT_POLLS);

    for (uint32_t i = 0; i < page->activity_count; i++) {
        waits |= page->wait.since_ns == page->activities[i].since_ns;
    }
    return waits && 0 != page->wait.since_ns;
}

int32_t timed_status_run_ranks(const timed_status_page_t *page)
{
    const int64_t own = (int64_t) page->first_rank + page->ranks;
    const int32_t others = atomic_load_explicit(&page->run_ranks, memory_order_relaxed);

    return own > INT32_MAX ? INT32_MAX : own > others ? (int32_t) own : others;
}

void timed_status_copy_identity(timed_status_page_t *copy, const timed_status_page_t *page)
{
    memset(copy, 0, sizeof(*copy));
    memcpy(copy, page, offsetof(timed_status_page_t, state));
    TERMINATE(copy->job);
    TERMINATE(copy->slurm);
    TERMINATE(copy->host);
    TERMINATE(copy->cpus);
    TERMINATE(copy->numa);
    TERMINATE(copy->ompi_version);
    TERMINATE(copy->program);
    TERMINATE(copy->pml);
    TERMINATE(copy->unobserved);
}

void timed_status_copy_routes(timed_status_page_t *copy, const timed_status_page_t *page)
{
    /* Pairs with the rank's release of the count, after it filled in a route. */
    uint32_t count = atomic_load_explicit(&page->route_count, memory_order_acquire);

    for (uint32_t i = copy->route_count; i < count && i < TIMED_MAX_ROUTES; i++) {
        timed_route_t *route = &copy->routes[i];
        memcpy(route, &page->routes[i], offsetof(timed_route_t, totals));
        TERMINATE(route->btl);
        TERMINATE(route->rail);
        TERMINATE(route->detail);
        copy->route_count = i + 1;
    }
}

void timed_status_copy_totals(timed_route_totals_t *copy, const timed_route_totals_t *totals)
{
    const _Atomic uint64_t *from = (const _Atomic uint64_t *) totals;
    uint64_t words[sizeof(*totals) / sizeof(uint64_t)];

    /* Backwards: what has left or completed lies after what was posted, and must not exceed it. */
    for (size_t i = sizeof(words) / sizeof(words[0]); i-- > 0;) {
        words[i] = atomic_load_explicit(&from[i], memory_order_acquire);
    }
    memcpy(copy, words, sizeof(words));
}

/* An entry that changes meanwhile is of a call too short to matter, and is copied as none. */
static void copy_activity(timed_activity_t *copy, const timed_activity_t *activity)
{
    /* This load and the fence pair with the writer's release and fence. */
    const int64_t since_ns = atomic_load_explicit(&activity->since_ns, memory_order_acquire);

    atomic_init(&copy->what, atomic_load_explicit(&activity->what, memory_order_relaxed));
    atomic_init(&copy->where, atomic_load_explicit(&activity->where, memory_order_relaxed));
    atomic_init(&copy->bytes, atomic_load_explicit(&activity->bytes, memory_order_relaxed));
    atomic_init(&copy->site, atomic_load_explicit(&activity->site, memory_order_relaxed));
    atomic_thread_fence(memory_order_acquire);
    atomic_init(
        &copy->since_ns,
        since_ns == atomic_load_explicit(&activity->since_ns, memory_order_relaxed) ? since_ns : 0);
}

void timed_status_set_name(timed_comm_name_t *name, uint32_t comm, const char *text)
{
    /* The fence and the release pair with copy_name()'s fence and acquire. */
    atomic_store_explicit(&name->comm, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    for (size_t i = 0; i < sizeof(name->text); i++) {
        __atomic_store_n(&name->text[i], *text, __ATOMIC_RELAXED);
        text += '\0' != *text;
    }
    atomic_store_explicit(&name->comm, comm, memory_order_release);
}

static void copy_name(timed_comm_name_t *copy, const timed_comm_name_t *name)
{
    const uint32_t comm = atomic_load_explicit(&name->comm, memory_order_acquire);

    if (0 != comm) {
        for (size_t i = 0; i < sizeof(copy->text); i++) {
            copy->text[i] = __atomic_load_n(&name->text[i], __ATOMIC_RELAXED);
        }
        TERMINATE(copy->text);
        atomic_thread_fence(memory_order_acquire);
        atomic_init(&copy->comm,
                    comm == atomic_load_explicit(&name->comm, memory_order_relaxed) ? comm : 0);
    }
}

void timed_status_copy_progress(timed_status_page_t *copy, const timed_status_page_t *page)
{
    /* Pairs with the rank's release of its state, after its last record. */
    atomic_init(&copy->state, atomic_load_explicit(&page->state, memory_order_acquire));
    uint32_t count = atomic_load_explicit(&page->activity_count, memory_order_relaxed);

    count = count < TIMED_MAX_ACTIVITIES ? count : TIMED_MAX_ACTIVITIES;
    atomic_init(&copy->activity_count, count);
    atomic_init(&copy->unseen_calls,
                atomic_load_explicit(&page->unseen_calls, memory_order_relaxed));
    for (uint32_t i = 0; i < count; i++) {
        copy_activity(&copy->activities[i], &page->activities[i]);
    }
    timed_wait_copy(&copy->wait, &page->wait);
    timed_fate_copy(&copy->fate, &page->fate);
    for (int i = 0; i < TIMED_COUNTED_COMMS; i++) {
        atomic_init(&copy->collectives[i],
                    atomic_load_explicit(&page->collectives[i], memory_order_relaxed));
    }
    for (int i = 0; i < TIMED_MAX_NAMES; i++) {
        copy_name(&copy->names[i], &page->names[i]);
    }
    atomic_init(&copy->unexpected, atomic_load_explicit(&page->unexpected, memory_order_relaxed));
    atomic_init(&copy->max_unexpected,
                atomic_load_explicit(&page->max_unexpected, memory_order_relaxed));
    atomic_init(&copy->calls_without_site,
                atomic_load_explicit(&page->calls_without_site, memory_order_relaxed));
    atomic_init(&copy->head, atomic_load_explicit(&page->head, memory_order_relaxed));
    /* Pairs with the release in timed_ring_add_sample(). */
    atomic_init(&copy->samples, atomic_load_explicit(&page->samples, memory_order_acquire));
    atomic_init(&copy->cpu_wait_ns, atomic_load_explicit(&page->cpu_wait_ns, memory_order_relaxed));
    atomic_init(&copy->throttled_ns,
                atomic_load_explicit(&page->throttled_ns, memory_order_relaxed));
    atomic_init(&copy->sampled, atomic_load_explicit(&page->sampled, memory_order_relaxed));
    atomic_init(&copy->worlds_met, atomic_load_explicit(&page->worlds_met, memory_order_relaxed));
    atomic_init(&copy->run_ranks, atomic_load_explicit(&page->run_ranks, memory_order_relaxed));
    timed_status_copy_routes(copy, page);
}

void timed_status_copy_all(timed_status_page_t *copy, const timed_status_page_t *page)
{
    timed_status_copy_progress(copy, page);
    for (uint32_t i = 0; i < copy->route_count; i++) {
        timed_status_copy_totals(&copy->routes[i].totals, &page->routes[i].totals);
    }
}
