#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"

#include "ompi/mca/hook/timed/hook_timed_queue.h"
#include "opal/runtime/opal_progress.h"

/* Polls that follow one another within this are a way of waiting, and no gap lies between. */
#define DENSE_POLLS_NS 100000

/* What a thread keeps between its calls. */
typedef struct caller {
    timed_record_t spin; /* Its count is 0 unless the thread is in one. */
    timed_activity_t *activity;
    int64_t polled_ns; /* The end of its latest poll, or 0 if another call has come since. */
    bool polls_hold;   /* They come so close together that it is waiting. */
    struct caller *next;
} caller_t;

static caller_t only_caller;
static _Thread_local caller_t this_caller;

/* Those that have an activity. A pool's threads outlive MPI, which must then retire them. */
static caller_t *callers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Its destructor retires a thread that ends first. */
static pthread_key_t caller_key;
static bool has_key;

static bool watches_turns;

/* For threads beyond those that the status page has room for. */
static timed_activity_t unseen_activity;

static _Atomic unsigned names_published;

static void let_polls_go(caller_t *caller)
{
    if (caller->polls_hold) {
        mca_btl_timed_publish_hold(TIMED_ANY_ROUTE, TIMED_FLAG_LETS_GO, caller->polled_ns);
        caller->polls_hold = false;
    }
}

static void note_poll(caller_t *caller, int64_t begin_ns, int64_t end_ns, bool remote)
{
    if (remote && begin_ns - caller->polled_ns < DENSE_POLLS_NS) {
        atomic_store_explicit(&caller->activity->remote_end_ns, end_ns, memory_order_relaxed);
        if (!caller->polls_hold) {
            mca_btl_timed_publish_hold(TIMED_ANY_ROUTE, TIMED_FLAG_HOLDS, caller->polled_ns);
            caller->polls_hold = true;
        }
    } else {
        let_polls_go(caller);
    }
    caller->polled_ns = end_ns;
}

static __attribute__((noinline)) void end_spin(caller_t *caller)
{
    let_polls_go(caller);
    caller->polled_ns = 0;
    if (0 != caller->spin.spin.count) {
        mca_btl_timed_publish(&caller->spin, 1);
        caller->spin.spin.count = 0;
    }
}

/* Records a listed caller's last spin, and gives its activity back. The lock is held. */
static void retire(caller_t **link)
{
    caller_t *caller = *link;

    *link = caller->next;
    end_spin(caller);
    /* Pairs with the acquire in claim_activity(). */
    atomic_store_explicit(&caller->activity->owner, 0, memory_order_release);
    caller->activity = NULL;
}

static void on_thread_exit(void *caller)
{
    pthread_mutex_lock(&lock);
    for (caller_t **link = &callers; NULL != *link; link = &(*link)->next) {
        if (caller == *link) {
            retire(link);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

static __attribute__((noinline)) void claim_activity(caller_t *caller)
{
    timed_activity_t *activities = mca_btl_timed.ring.page->activities;

    caller->activity = &unseen_activity;
    for (int i = 0; i < TIMED_MAX_ACTIVITIES; i++) {
        if (0 == atomic_exchange_explicit(&activities[i].owner, 1, memory_order_acquire)) {
            caller->activity = &activities[i];
            for (uint32_t seen = 0; seen <= (uint32_t) i
                                    && !atomic_compare_exchange_strong_explicit(
                                        &mca_btl_timed.ring.page->activity_count, &seen, i + 1,
                                        memory_order_relaxed, memory_order_relaxed);) {
            }
            break;
        }
    }
    /* A thread whose end we would miss must not be listed. */
    if (!mca_btl_timed.threaded || (has_key && 0 == pthread_setspecific(caller_key, caller))) {
        pthread_mutex_lock(&lock);
        caller->next = callers;
        callers = caller;
        pthread_mutex_unlock(&lock);
    }
}

static caller_t *this(void)
{
    return mca_btl_timed.threaded ? &this_caller : &only_caller;
}

static __attribute__((noinline)) void publish_name(ompi_hook_timed_comm_t *comm)
{
    timed_record_t halves[2];
    timed_comm_name_t *shown
        = &mca_btl_timed.ring.page
               ->names[atomic_fetch_add_explicit(&names_published, 1, memory_order_relaxed)
                       % TIMED_MAX_NAMES];

    (void) snprintf(comm->name, sizeof(comm->name), "%s", comm->comm->c_name);
    for (uint32_t half = 0; half < 2; half++) {
        halves[half] = (timed_record_t){.type = TIMED_RECORD_NAME,
                                        .time_ns = mca_btl_timed_now_ns(),
                                        .name = {.comm = comm->id, .half = half}};
        memcpy(halves[half].name.text, comm->name + half * sizeof(halves[half].name.text),
               sizeof(halves[half].name.text));
    }
    mca_btl_timed_publish(halves, 2);

    /* A reader keeps the text only if it saw the same communicator before and after. */
    atomic_store_explicit(&shown->comm, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    memcpy(shown->text, comm->name, sizeof(shown->text));
    atomic_store_explicit(&shown->comm, comm->id, memory_order_release);
}

/* MPI_Comm_set_name reaches no component, so each call looks for a change. */
static void look_for_name(ompi_hook_timed_comm_t *comm)
{
    if (NULL != comm && 0 != (comm->comm->c_flags & OMPI_COMM_NAMEISSET)
        && OPAL_UNLIKELY(0 != strncmp(comm->name, comm->comm->c_name, sizeof(comm->name) - 1))) {
        publish_name(comm);
    }
}

static void show(timed_activity_t *activity, const timed_record_t *record, int64_t since_ns)
{
    /* Whoever sees the new fields also sees that since_ns has been 0. */
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&activity->what,
                          record->call.call | (uint64_t) record->flags << 8
                              | (uint64_t) (uint32_t) record->peer << 32,
                          memory_order_relaxed);
    atomic_store_explicit(&activity->where,
                          record->call.comm | (uint64_t) (uint32_t) record->call.tag << 32,
                          memory_order_relaxed);
    atomic_store_explicit(&activity->bytes, record->call.bytes, memory_order_relaxed);
    atomic_store_explicit(&activity->since_ns, since_ns, memory_order_release);
}

static bool is_poll(const ompi_hook_timed_call_t *call)
{
    const uint8_t id = call->record.call.call;
    return TIMED_CALL_IPROBE == id || TIMED_CALL_IMPROBE == id
           || (TIMED_CALL_TEST <= id && id <= TIMED_CALL_TESTSOME);
}

static bool may_wait(const ompi_hook_timed_call_t *call)
{
    const unsigned waiting = 1U << TIMED_ROLE_SEND | 1U << TIMED_ROLE_RECV | 1U << TIMED_ROLE_PROBE
                             | 1U << TIMED_ROLE_WAIT | 1U << TIMED_ROLE_COLLECTIVE;
    return 0 != (waiting >> timed_call_role(call->record.call.call) & 1);
}

void ompi_hook_timed_call_begin(ompi_hook_timed_call_t *call)
{
    call->record.call.begin_ns = mca_btl_timed_now_ns();
    call->thread = mca_btl_timed_thread();
    call->outer = call->thread->call;
    call->thread->call = call;
    if (NULL != call->outer) {
        call->record.flags |= TIMED_CALL_IS_NESTED;
        call->collective
            = 0 != call->outer->collective ? call->outer->collective : call->collective;
        return;
    }
    caller_t *caller = this();
    if (OPAL_UNLIKELY(NULL == caller->activity)) {
        claim_activity(caller);
    }
    if (OPAL_UNLIKELY(0 != caller->polled_ns) && !is_poll(call)) {
        end_spin(caller);
    }
    if (0 != (call->record.flags & TIMED_CALL_IS_REMOTE) && may_wait(call)) {
        call->record.flags |= TIMED_CALL_IS_HOLDING;
        mca_btl_timed_publish_hold(TIMED_ANY_ROUTE, TIMED_FLAG_HOLDS, call->record.call.begin_ns);
    }
    look_for_name(call->comm);
    show(caller->activity, &call->record, call->record.call.begin_ns);
}

void ompi_hook_timed_call_return(ompi_hook_timed_call_t *call)
{
    mca_btl_timed_thread_t *thread = call->thread;

    call->record.time_ns = 0 != thread->ended_ns ? thread->ended_ns : mca_btl_timed_now_ns();
    thread->began_ns = thread->ended_ns = 0;
    thread->call = call->outer;
    if (NULL != call->outer) {
        return;
    }
    timed_activity_t *activity = this()->activity;
    if (0 != (call->record.flags & TIMED_CALL_IS_HOLDING)) {
        atomic_store_explicit(&activity->remote_end_ns, call->record.time_ns, memory_order_relaxed);
    }
    /* Whoever sees that the call is over also sees when it ended. */
    atomic_store_explicit(&activity->since_ns, 0, memory_order_release);
    ompi_hook_timed_queue_changed();
}

void ompi_hook_timed_call_poll(ompi_hook_timed_call_t *call, bool found)
{
    const timed_record_t *record = &call->record;
    caller_t *caller = this();
    timed_record_t *spin = &caller->spin;

    if (NULL != call->outer) {
        return;
    }
    const uint16_t flags = record->flags | (0 == spin->spin.count ? 0 : spin->flags);
    note_poll(caller, record->call.begin_ns, record->time_ns, 0 != (flags & TIMED_CALL_IS_REMOTE));
    if (0 == spin->spin.count) {
        *spin = (timed_record_t){.type = TIMED_RECORD_SPIN,
                                 .peer = record->peer,
                                 .spin = {.begin_ns = record->call.begin_ns,
                                          .comm = record->call.comm,
                                          .tag = record->call.tag,
                                          .call = record->call.call}};
    }
    spin->flags |= record->flags & TIMED_CALL_IS_REMOTE;
    spin->time_ns = record->time_ns;
    spin->spin.inside_ns += record->time_ns - record->call.begin_ns;
    spin->spin.count++;
    if (found) {
        if (record->call.call == spin->spin.call) {
            spin->peer = record->peer;
            spin->spin.tag = record->call.tag;
        }
        end_spin(caller);
    }
}

/*
 * MPI also waits where no table of its lets us see a call: for a communicator's id, or in a
 * window's flush. All that shows is that the thread keeps turning the progress loop.
 */
static int note_turn(void)
{
    caller_t *caller = this();

    if (NULL == mca_btl_timed_thread()->call) {
        const int64_t now_ns = mca_btl_timed_now_ns();
        if (NULL == caller->activity) {
            claim_activity(caller);
        }
        note_poll(caller, now_ns, now_ns, true);
    }
    return 0;
}

void ompi_hook_timed_call_open(void)
{
    has_key = mca_btl_timed.threaded && 0 == pthread_key_create(&caller_key, on_thread_exit);
    watches_turns = mca_btl_timed.ring.page->host_ranks < mca_btl_timed.ring.page->ranks
                    && OPAL_SUCCESS == opal_progress_register(note_turn);
}

void ompi_hook_timed_call_close(void)
{
    if (watches_turns) {
        opal_progress_unregister(note_turn);
        watches_turns = false;
    }
    /* MPI ends only when no other thread is in it. */
    pthread_mutex_lock(&lock);
    while (NULL != callers) {
        retire(&callers);
    }
    pthread_mutex_unlock(&lock);
    if (has_key) {
        pthread_key_delete(caller_key);
        has_key = false;
    }
}
