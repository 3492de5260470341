#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_activity.h"

typedef ompi_hook_timed_activity_t activity_t;

/* The calls without an entry, oldest first. The lock also guards their index and is_unseen. */
static activity_t *unseen;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic unsigned threads;

static timed_activity_t *entry_at(unsigned index)
{
    return &opal_common_timed.ring.page->activities[index];
}

static void show(timed_activity_t *entry, const timed_record_t *record, int64_t since_ns)
{
    /* Whoever sees the new fields also sees that since_ns has been 0. */
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&entry->what,
                          (record->head & ~(uint64_t) UINT32_MAX)
                              | (uint32_t) record->head >> 16 << 8
                              | (uint8_t) (record->words[4] >> 32),
                          memory_order_relaxed);
    atomic_store_explicit(&entry->where, record->words[2], memory_order_relaxed);
    atomic_store_explicit(&entry->bytes, record->words[1] & TIMED_MAX_CALL_BYTES,
                          memory_order_relaxed);
    atomic_store_explicit(&entry->site, (uint16_t) (record->words[1] >> 48), memory_order_relaxed);
    atomic_store_explicit(&entry->since_ns, since_ns, memory_order_release);
}

/*
 * Owners and the count of unseen calls are sequentially consistent: either a thread that has
 * counted itself finds the entry that another gives up, or that one finds the count.
 */
static bool take(unsigned index)
{
    return 0 == atomic_exchange(&entry_at(index)->owner, 1);
}

static bool take_any(unsigned *index)
{
    _Atomic uint32_t *count = &opal_common_timed.ring.page->activity_count;

    for (unsigned step = 0; step < TIMED_MAX_ACTIVITIES; step++) {
        const unsigned next = (*index + step) % TIMED_MAX_ACTIVITIES;
        if (0 == atomic_load(&entry_at(next)->owner) && take(next)) {
            for (uint32_t seen = 0;
                 seen <= next
                 && !atomic_compare_exchange_weak_explicit(
                     count, &seen, next + 1, memory_order_relaxed, memory_order_relaxed);) {
            }
            *index = next;
            return true;
        }
    }
    return false;
}

static void count_unseen(const activity_t *activity, int change)
{
    timed_status_page_t *page = opal_common_timed.ring.page;

    if (0 != (activity->call.flags & TIMED_CALL_IS_BUSY)) {
        atomic_fetch_add(&page->unseen_holds, change);
    }
    atomic_fetch_add(&page->unseen_calls, change);
}

static activity_t **link_to(const activity_t *activity)
{
    activity_t **link = &unseen;
    while (activity != *link) {
        link = &(*link)->next;
    }
    return link;
}

/* The lock is held for these two. */
static void unlist(activity_t *activity)
{
    *link_to(activity) = activity->next;
    activity->is_unseen = false;
    count_unseen(activity, -1);
}

static void show_unseen(void)
{
    while (NULL != unseen && take_any(&unseen->index)) {
        show(entry_at(unseen->index), &unseen->call, unseen->call.call.begin_ns);
        unlist(unseen);
    }
}

static __attribute__((noinline)) void find_entry(activity_t *activity, const timed_record_t *record,
                                                 int64_t since_ns)
{
    if (!activity->has_called) {
        /* Only the first thread starts at entry 0, so the count tells if there were several. */
        activity->index = 0 != atomic_fetch_add_explicit(&threads, 1, memory_order_relaxed);
        activity->has_called = true;
    }
    if (take_any(&activity->index)) {
        show(entry_at(activity->index), record, since_ns);
        return;
    }
    pthread_mutex_lock(&lock);
    activity->has_queued = activity->is_unseen = true;
    activity->call = *record;
    activity->call.call.begin_ns = since_ns;
    activity->next = NULL;
    *link_to(NULL) = activity;
    count_unseen(activity, 1);
    show_unseen();
    pthread_mutex_unlock(&lock);
}

void ompi_hook_timed_activity_show_only(const timed_record_t *record, int64_t since_ns)
{
    show(entry_at(0), record, since_ns);
}

void ompi_hook_timed_activity_show_again(int64_t since_ns)
{
    atomic_store_explicit(&entry_at(0)->since_ns, since_ns, memory_order_release);
}

void ompi_hook_timed_activity_begin(activity_t *activity, const timed_record_t *record,
                                    int64_t since_ns)
{
    if (OPAL_LIKELY(!opal_common_timed.threaded)) {
        ompi_hook_timed_activity_show_only(record, since_ns);
    } else if (activity->has_called && take(activity->index)) {
        show(entry_at(activity->index), record, since_ns);
    } else {
        find_entry(activity, record, since_ns);
    }
}

/* Whoever sees that the call is over also sees when it ended. */
static void hide(timed_activity_t *entry)
{
    atomic_store_explicit(&entry->since_ns, 0, memory_order_release);
}

static __attribute__((noinline)) void give_up_entry(activity_t *activity)
{
    bool has_entry = true;

    if (activity->has_queued) {
        pthread_mutex_lock(&lock);
        has_entry = !activity->is_unseen;
        if (!has_entry) {
            unlist(activity);
        }
        activity->has_queued = false;
        pthread_mutex_unlock(&lock);
    }
    if (has_entry) {
        hide(entry_at(activity->index));
        atomic_store(&entry_at(activity->index)->owner, 0);
    }
    if (0 != atomic_load(&opal_common_timed.ring.page->unseen_calls)) {
        pthread_mutex_lock(&lock);
        show_unseen();
        pthread_mutex_unlock(&lock);
    }
}

void ompi_hook_timed_activity_hide_only(void)
{
    hide(entry_at(0));
}

void ompi_hook_timed_activity_end(activity_t *activity)
{
    if (OPAL_LIKELY(!opal_common_timed.threaded)) {
        ompi_hook_timed_activity_hide_only();
    } else {
        give_up_entry(activity);
    }
}

/* Readers take the latest of all entries, so the thread need not own the one that it writes. */
void ompi_hook_timed_activity_was_remote(const activity_t *activity, int64_t end_ns)
{
    _Atomic int64_t *latest_ns
        = &entry_at(activity->has_queued ? 0 : activity->index)->remote_end_ns;

    if (end_ns > atomic_load_explicit(latest_ns, memory_order_relaxed)) {
        atomic_store_explicit(latest_ns, end_ns, memory_order_relaxed);
    }
}

void ompi_hook_timed_activity_open(void)
{
    atomic_store_explicit(&opal_common_timed.ring.page->activity_count, 1, memory_order_relaxed);
    atomic_store_explicit(&threads, 0, memory_order_relaxed);
}
