#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"

#include "ompi/mca/hook/timed/hook_timed_api.h"
#include "ompi/mca/hook/timed/hook_timed_caller.h"
#include "ompi/mca/hook/timed/hook_timed_site.h"
#include "ompi/mca/hook/timed/hook_timed_wait.h"
#include "ompi/mca/hook/timed/pml/ob1_queue.h"
#include "opal/runtime/opal_progress.h"

#define TURNS_PER_LOOK 16

/* MPI's frames between a wrapper and one of its parts take far less of the stack than this. */
#define NEAR_BYTES 16384

caller_t ompi_hook_timed_only_caller;
_Thread_local caller_t ompi_hook_timed_this_caller;

/* A pool's threads may outlive MPI, so their last records are written when it ends. */
static LIST_HEAD(, ompi_hook_timed_caller) callers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Its destructor does the same for a thread that ends first. */
static pthread_key_t caller_key;
static bool has_key;

static bool watches_progress;
static bool watches_waits;

/* The wrappers of MPI's functions outlast the recorder. */
static bool is_open;

/* The lock guards this, and the names on the status page. */
static unsigned names_published;

/* Records a listed caller's last spin. The lock is held. */
static void retire(caller_t *caller)
{
    LIST_REMOVE(caller, in_callers);
    ompi_hook_timed_poll_end_run(caller, opal_common_timed_now_ns());
    *caller = (caller_t){.call = caller->call};
}

static void on_thread_exit(void *argument)
{
    caller_t *caller = argument;

    pthread_mutex_lock(&lock);
    if (caller->is_known) {
        retire(caller);
    }
    pthread_mutex_unlock(&lock);
}

static __attribute__((noinline)) void enlist(caller_t *caller)
{
    /* A thread whose end we would miss must not be listed. */
    if (!opal_common_timed.threaded || (has_key && 0 == pthread_setspecific(caller_key, caller))) {
        pthread_mutex_lock(&lock);
        LIST_INSERT_HEAD(&callers, caller, in_callers);
        pthread_mutex_unlock(&lock);
    }
    caller->is_known = true;
}

static caller_t *this_enlisted(void)
{
    caller_t *caller = this();

    if (OPAL_UNLIKELY(!caller->is_known)) {
        enlist(caller);
    }
    return caller;
}

ompi_hook_timed_call_t *ompi_hook_timed_call_current(void)
{
    return this()->call;
}

#define NAME_WORDS (TIMED_NAME_BYTES / sizeof(uint64_t))

static __attribute__((noinline)) bool has_same_name(const ompi_hook_timed_comm_t *comm)
{
    uint64_t words[NAME_WORDS];

    for (size_t i = 0; i < NAME_WORDS; i++) {
        words[i] = atomic_load_explicit(&comm->name[i], memory_order_relaxed);
    }
    return 0 == strncmp((const char *) words, comm->comm->c_name, TIMED_NAME_BYTES - 1);
}

static bool has_word(const char *text, const _Atomic uint64_t *word)
{
    const uint64_t value = atomic_load_explicit(word, memory_order_relaxed);

    return 0 == memcmp(text, &value, sizeof(value));
}

/*
 * Two words cover a name as long as MPI_COMM_WORLD's, and its buffer has held ours. Another thread
 * may be publishing the name, but a torn read only publishes it once more.
 */
static bool is_published(const ompi_hook_timed_comm_t *ours, const ompi_communicator_t *comm)
{
    const size_t bytes = atomic_load_explicit(&ours->short_name_bytes, memory_order_relaxed);

    return OPAL_LIKELY(0 != bytes && has_word(comm->c_name, &ours->name[0])
                       && has_word(comm->c_name + bytes - sizeof(uint64_t), &ours->name_end))
           || has_same_name(ours);
}

static __attribute__((noinline)) void publish_name(ompi_hook_timed_comm_t *comm)
{
    uint64_t words[NAME_WORDS] = {0};
    const char *name = (const char *) words;
    timed_record_t halves[2];

    pthread_mutex_lock(&lock);
    /* MPI_Comm_set_name holds this one. */
    OPAL_THREAD_LOCK(&comm->comm->c_lock);
    (void) snprintf((char *) words, sizeof(words), "%s", comm->comm->c_name);
    OPAL_THREAD_UNLOCK(&comm->comm->c_lock);
    for (size_t i = 0; i < NAME_WORDS; i++) {
        atomic_store_explicit(&comm->name[i], words[i], memory_order_relaxed);
    }
    const size_t bytes = strlen(name) + 1;
    const bool is_short = sizeof(uint64_t) <= bytes && bytes <= 2 * sizeof(uint64_t);
    uint64_t end = 0;
    if (is_short) {
        memcpy(&end, name + bytes - sizeof(end), sizeof(end));
    }
    atomic_store_explicit(&comm->name_end, end, memory_order_relaxed);
    atomic_store_explicit(&comm->short_name_bytes, is_short ? bytes : 0, memory_order_relaxed);
    for (uint32_t half = 0; half < 2; half++) {
        halves[half] = (timed_record_t){.type = TIMED_RECORD_NAME,
                                        .time_ns = opal_common_timed_now_ns(),
                                        .name = {.comm = comm->id, .half = half}};
        memcpy(halves[half].name.text, name + half * sizeof(halves[half].name.text),
               sizeof(halves[half].name.text));
    }
    opal_common_timed_publish(halves, 2);
    timed_status_set_name(&opal_common_timed.ring.page->names[names_published++ % TIMED_MAX_NAMES],
                          comm->id, name);
    pthread_mutex_unlock(&lock);
}

/* MPI_Comm_set_name reaches no component, so each call looks for a change. */
static bool has_new_name(const ompi_hook_timed_comm_t *comm)
{
    return NULL != comm && 0 != (comm->comm->c_flags & OMPI_COMM_NAMEISSET)
           && OPAL_UNLIKELY(!is_published(comm, comm->comm));
}

static bool is_poll(const ompi_hook_timed_call_t *call)
{
    return TIMED_ROLE_TEST == timed_call_role(call->record.call.call);
}

static bool may_wait(const ompi_hook_timed_call_t *call)
{
    const unsigned waiting = 1U << TIMED_ROLE_SEND | 1U << TIMED_ROLE_RECV | 1U << TIMED_ROLE_PROBE
                             | 1U << TIMED_ROLE_WAIT | 1U << TIMED_ROLE_COLLECTIVE
                             | 1U << TIMED_ROLE_ONE_SIDED | 1U << TIMED_ROLE_WINDOW;
    return 0 != (waiting >> timed_call_role(call->record.call.call) & 1);
}

/* A wait for the file itself has no communicator. */
static bool exchanges(const ompi_hook_timed_call_t *call)
{
    return 0 != call->record.call.comm;
}

/* The page goes on showing the entry, with what its inner call is doing. */
static void show_entry(caller_t *caller, uint16_t flags)
{
    timed_record_t record = caller->entry.call.record;

    record.flags |= flags;
    ompi_hook_timed_activity_end(&caller->activity);
    ompi_hook_timed_activity_begin(&caller->activity, &record, record.call.begin_ns);
}

static __attribute__((noinline)) void begin_enclosed(caller_t *caller, ompi_hook_timed_call_t *call)
{
    call->record.flags |= TIMED_CALL_IS_NESTED;
    if (TIMED_ROLE_COMMUNICATOR == timed_call_role(caller->entry.call.record.call.call)) {
        call->record.flags |= TIMED_CALL_IS_INTERNAL;
    }
    show_entry(caller, (call->record.flags & TIMED_CALL_IS_BUSY)
                           | (exchanges(call) ? TIMED_CALL_IS_EXCHANGING : 0));
}

static __attribute__((noinline)) void return_enclosed(caller_t *caller,
                                                      const ompi_hook_timed_call_t *call)
{
    if (exchanges(call)) {
        caller->entry.exchange_ns += call->record.time_ns - call->record.call.begin_ns;
    }
    show_entry(caller, 0);
}

static void return_part(entry_t *entry, const ompi_hook_timed_call_t *call)
{
    entry->has_parts |= 0 == (call->record.flags & TIMED_CALL_IS_NESTED);
    entry->resume_ns = call->record.time_ns;
}

static void begin_at(caller_t *caller, ompi_hook_timed_call_t *call, int64_t begin_ns,
                     ompi_hook_timed_frame_t frame)
{
    call->record.call.begin_ns = begin_ns;
    call->caller = caller;
    call->outer = caller->call;
    caller->call = call;
    if (NULL != call->outer) {
        call->record.flags |= TIMED_CALL_IS_NESTED;
        timed_call_set_site(&call->record, call->outer->record.call.site);
        call->collective
            = 0 != call->outer->collective ? call->outer->collective : call->collective;
        return;
    }
    if (OPAL_UNLIKELY(!caller->is_known)) {
        enlist(caller);
    }
    timed_call_set_site(&call->record, NO_ENTRY == caller->entry.kind
                                           ? ompi_hook_timed_site_of(call->record.call.call, frame)
                                           : caller->entry.site);
    if (OPAL_UNLIKELY(0 != caller->polls.polled_ns) && !is_poll(call)) {
        ompi_hook_timed_poll_end_run(caller, begin_ns);
    }
    if (0 != (call->record.flags & TIMED_CALL_IS_REMOTE) && may_wait(call)) {
        call->record.flags |= TIMED_CALL_IS_BUSY;
        opal_common_timed_publish_busy(TIMED_ANY_ROUTE, TIMED_FLAG_BUSY_BEGIN, begin_ns);
    }
    if (has_new_name(call->comm)) {
        publish_name(call->comm);
    }
    OPAL_COMMON_TIMED_HAND_OVER(call->comm);
    if (OPAL_UNLIKELY(ENCLOSING == caller->entry.kind)) {
        begin_enclosed(caller, call);
    } else {
        ompi_hook_timed_activity_begin(&caller->activity, &call->record, begin_ns);
    }
}

static void check_entry(caller_t *caller, timed_call_id_t id);

void ompi_hook_timed_call_begin(ompi_hook_timed_call_t *call, uintptr_t pc, uintptr_t sp,
                                uintptr_t fp)
{
    caller_t *caller = this();
    bool is_part = false;

    if (OPAL_UNLIKELY(NO_ENTRY != caller->entry.kind)) {
        check_entry(caller, call->record.call.call);
        is_part = IN_PARTS == caller->entry.kind && NULL == caller->call;
        if (is_part) {
            timed_record_add_flags(&call->record, caller->entry.has_parts ? TIMED_CALL_CONTINUES
                                                                          : TIMED_CALL_BEGINS);
        }
    }
    begin_at(caller, call, is_part ? caller->entry.resume_ns : opal_common_timed_now_ns(),
             (ompi_hook_timed_frame_t){pc, sp, fp});
}

bool ompi_hook_timed_call_begin_usual(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                      ompi_communicator_t *comm, int rank, int tag, uint64_t bytes,
                                      ompi_hook_timed_frame_t frame)
{
    caller_t *caller = &ompi_hook_timed_only_caller;
    ompi_hook_timed_comm_t *ours = ompi_hook_timed_comm_of(comm);

    if (OPAL_UNLIKELY(
            !caller->is_known
            || 0
                   != ((uintptr_t) caller->call | caller->entry.kind
                       | (uint64_t) caller->polls.polled_ns)
            || tag < MPI_ANY_TAG || bytes > INT32_MAX || NULL == ours
            || ompi_hook_timed_is_remote(ours, rank)
            || (0 != (comm->c_flags & OMPI_COMM_NAMEISSET) && !is_published(ours, comm)))) {
        return false;
    }
    timed_record_t record = ompi_hook_timed_call_record(
        id, 0, ompi_hook_timed_world_rank(ours, rank), ours->id, tag, bytes);

    call->comm = ours;
    call->handle = comm;
    call->rank = rank;
    call->collective = 0;
    call->is_send = call->is_retained = false;
    call->is_usual = true;
    call->caller = caller;
    call->outer = NULL;
    call->record.head = record.head;
    call->record.words[2] = record.words[2];
    call->record.words[3] = record.words[3];
    call->record.words[4] = record.words[4];
    timed_call_set_site(&record, ompi_hook_timed_site_of(id, frame));
    call->record.words[1] = record.words[1];
    call->record.call.begin_ns = opal_common_timed_now_ns();
    ompi_hook_timed_activity_show_only(&record, call->record.call.begin_ns);
    caller->call = call;
    return true;
}

bool ompi_hook_timed_call_is_inner(const ompi_hook_timed_call_t *call)
{
    return NULL != call->outer || ENCLOSING == call->caller->entry.kind;
}

static __attribute__((noinline, flatten)) void return_anyhow(ompi_hook_timed_call_t *call)
{
    caller_t *caller = call->caller;

    if (!opal_common_timed.threaded) {
        opal_common_timed.began_ns = opal_common_timed.ended_ns = 0;
    }
    caller->call = call->outer;
    if (NULL == call->outer) {
        const entry_kind_t kind = caller->entry.kind;

        if (0 != (call->record.flags & TIMED_CALL_IS_BUSY)) {
            ompi_hook_timed_activity_was_remote(&caller->activity, call->record.time_ns);
        }
        if (OPAL_UNLIKELY(ENCLOSING == kind)) {
            return_enclosed(caller, call);
        } else {
            ompi_hook_timed_activity_end(&caller->activity);
        }
        if (IN_PARTS == kind) {
            return_part(&caller->entry, call);
        }
        ompi_hook_timed_queue_maybe_sample();
    }
    OPAL_COMMON_TIMED_HAND_OVER(call->comm);
    call->comm = NULL;
    if (call->is_retained) {
        OBJ_RELEASE(call->handle);
    }
}

void ompi_hook_timed_call_return(ompi_hook_timed_call_t *call)
{
    const int64_t ended_ns = opal_common_timed.ended_ns;

    call->record.time_ns = 0 != ended_ns ? ended_ns : opal_common_timed_now_ns();
    if (OPAL_UNLIKELY(!call->is_usual)) {
        return_anyhow(call);
        return;
    }
    opal_common_timed.began_ns = opal_common_timed.ended_ns = 0;
    ompi_hook_timed_only_caller.call = NULL;
    ompi_hook_timed_activity_hide_only();
    ompi_hook_timed_queue_maybe_sample();
}

/* It does not touch the PML, which is gone by the end of MPI_Finalize. */
static void end_enclosing(caller_t *caller)
{
    timed_record_t *record = &caller->entry.call.record;

    record->time_ns = opal_common_timed_now_ns();
    if (TIMED_ROLE_FILE == timed_call_role(record->call.call)) {
        timed_call_set_exchange_ns(&record->call, caller->entry.exchange_ns);
    }
    ompi_hook_timed_poll_end_run(caller, record->time_ns);
    ompi_hook_timed_activity_end(&caller->activity);
    opal_common_timed_publish(record, 1);
}

/* `flags` may deny the call a row. */
static void end_whole(caller_t *caller, uint16_t flags)
{
    entry_t *entry = &caller->entry;
    ompi_hook_timed_call_t *call = &entry->call;
    const bool encloses = ENCLOSING == entry->kind;

    entry->kind = NO_ENTRY;
    call->record.flags |= flags;
    if (encloses) {
        end_enclosing(caller);
    } else if (is_poll(call)) {
        ompi_hook_timed_call_return(call);
        ompi_hook_timed_poll_add(call, entry->found, NULL);
    } else {
        ompi_hook_timed_call_end(call);
    }
}

/* That of the function whose caller has this stack pointer, or 0 where it has no fixed place. */
static __attribute__((no_sanitize_address)) uintptr_t return_address_at(uintptr_t depth)
{
#if defined(__x86_64__)
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return UINTPTR_MAX == depth ? 0 : ((const uintptr_t *) depth)[-1];
#else
    (void) depth;
    return 0;
#endif
}

static bool is_innermost(const caller_t *caller)
{
    return NULL == caller->call || &caller->entry.call == caller->call;
}

/* It has been left by longjmp(), at a time not known. */
static void abandon(caller_t *caller)
{
    if (IN_PARTS != caller->entry.kind) {
        end_whole(caller, TIMED_CALL_IS_NESTED);
    }
    caller->entry.kind = NO_ENTRY;
}

/*
 * Abandons an entry that is no deeper in the stack than this, or whose frame has been written over.
 * A frame that is far away may be on a stack that is gone.
 */
static __attribute__((noinline)) bool is_abandoned(caller_t *caller, uintptr_t depth)
{
    const entry_t *entry = &caller->entry;

    if (!is_innermost(caller)
        || (depth < entry->depth
            && (entry->depth - depth > NEAR_BYTES
                || entry->return_address == return_address_at(entry->depth)))) {
        return false;
    }
    abandon(caller);
    return true;
}

/*
 * A frame that has been left may also lie untouched, as in a later function's buffer. So a part
 * must come from its entry's site. A walk shows that, once for each distance between the two.
 */
static __attribute__((noinline)) void check_entry(caller_t *caller, timed_call_id_t id)
{
    static _Atomic uint16_t distances[TIMED_CALL_COUNT];
    const entry_t *entry = &caller->entry;
    const uintptr_t depth = (uintptr_t) __builtin_dwarf_cfa();
    const uintptr_t distance = entry->depth - depth;

    if (is_abandoned(caller, depth) || IN_PARTS != entry->kind || NULL != caller->call
        || distance == atomic_load_explicit(&distances[id], memory_order_relaxed)) {
        return;
    }
    if (distance > NEAR_BYTES || entry->site != ompi_hook_timed_site_find(entry->id)) {
        abandon(caller);
    } else {
        atomic_store_explicit(&distances[id], (uint16_t) distance, memory_order_relaxed);
    }
}

static caller_t *claim(uintptr_t depth)
{
    caller_t *caller = this();

    if (!is_open
        || (NO_ENTRY == caller->entry.kind ? NULL != caller->call : !is_abandoned(caller, depth))) {
        return NULL;
    }
    caller->entry.depth = depth;
    caller->entry.return_address = return_address_at(depth);
    caller->entry.call.caller = caller;
    return caller;
}

ompi_hook_timed_call_t *ompi_hook_timed_entry_claim(uintptr_t depth)
{
    caller_t *caller = claim(depth);

    return NULL == caller ? NULL : &caller->entry.call;
}

/*
 * A call that makes a communicator or uses a file spends much of its time off the network, so it
 * encloses its inner calls. One on a window uses the network all the while.
 */
__attribute__((noinline)) void ompi_hook_timed_entry_begin(ompi_hook_timed_call_t *call,
                                                           int64_t begin_ns)
{
    caller_t *caller = call->caller;
    entry_t *entry = &caller->entry;

    begin_at(caller, call, 0 != begin_ns ? begin_ns : opal_common_timed_now_ns(),
             ompi_hook_timed_frame_of_caller());
    if (ompi_hook_timed_wait_is_counted(call->record.call.call)) {
        ompi_hook_timed_wait_count(call);
    }
    call->comm = NULL; /* The call may free it. */
    entry->site = call->record.call.site;
    entry->exchange_ns = 0;
    entry->found = true;
    entry->kind = may_wait(call) || is_poll(call) ? OUTERMOST : ENCLOSING;
    if (ENCLOSING == entry->kind) {
        caller->call = NULL;
    }
}

void ompi_hook_timed_entry_found(bool found)
{
    this()->entry.found = found;
}

__attribute__((noinline)) ompi_hook_timed_call_t *
ompi_hook_timed_entry_begin_parts(uintptr_t depth, timed_call_id_t id, ompi_communicator_t *comm)
{
    caller_t *caller = claim(depth);

    if (NULL == caller) {
        return NULL;
    }
    entry_t *entry = &caller->entry;
    entry->kind = IN_PARTS;
    entry->has_parts = false;
    entry->id = id;
    entry->comm = comm;
    entry->resume_ns = opal_common_timed_now_ns();
    entry->site = ompi_hook_timed_site_find(id);
    return &entry->call;
}

/* MPI had nothing to do, or refused the arguments. */
static __attribute__((noinline)) void end_without_parts(caller_t *caller)
{
    entry_t *entry = &caller->entry;
    ompi_hook_timed_call_t *call = &entry->call;

    ompi_hook_timed_call_init(call, entry->id, ompi_comm_invalid(entry->comm) ? NULL : entry->comm,
                              MPI_PROC_NULL, TIMED_NO_TAG, 0);
    call->record.flags = TIMED_CALL_HAS_NO_MESSAGE;
    call->request_count = 0;
    begin_at(caller, call, entry->resume_ns, ompi_hook_timed_frame_of_caller());
    if (ompi_hook_timed_wait_is_counted(entry->id)) {
        ompi_hook_timed_wait_count(call);
    }
    entry->found = false;
    end_whole(caller, 0);
}

__attribute__((noinline)) void ompi_hook_timed_entry_leave(void)
{
    caller_t *caller = this();

    if (IN_PARTS == caller->entry.kind) {
        if (OPAL_LIKELY(caller->entry.has_parts)) {
            caller->entry.kind = NO_ENTRY;
        } else {
            end_without_parts(caller);
        }
    } else if (NO_ENTRY != caller->entry.kind) {
        end_whole(caller, 0);
    }
}

void ompi_hook_timed_entry_forget(const ompi_communicator_t *comm)
{
    entry_t *entry = &this()->entry;

    if (comm == entry->comm) {
        entry->comm = NULL;
    }
}

void ompi_hook_timed_entry_close(void)
{
    caller_t *caller = this();
    entry_t *entry = &caller->entry;

    if (OUTERMOST == entry->kind) {
        entry->call.record.flags |= TIMED_CALL_IS_NESTED;
        caller->call = NULL;
    }
    if (OUTERMOST == entry->kind || ENCLOSING == entry->kind) {
        end_enclosing(caller);
    }
    entry->kind = NO_ENTRY;
}

/*
 * MPI also waits where it makes no call that we see, as for a communicator's id. All that shows is
 * that the thread keeps calling the progress engine.
 */
static int on_progress(void)
{
    if (NULL == this()->call) {
        ompi_hook_timed_poll_note_progress(this_enlisted());
        if (NO_ENTRY == this()->entry.kind) {
            ompi_hook_timed_api_refresh();
        }
    }
    return 0;
}

int ompi_hook_timed_call_progress(void)
{
    caller_t *caller = this();
    const ompi_hook_timed_call_t *call = caller->call;
    unsigned flags = 0;

    /* A reading of the clock at every turn would delay the message that ends a short wait. */
    if (0 != ++caller->turns % TURNS_PER_LOOK && !opal_progress_yield_when_idle) {
        return 0;
    }
    if (ENCLOSING == caller->entry.kind) {
        if (NULL != call && TIMED_CALL_FINALIZE == caller->entry.call.record.call.call) {
            flags = OMPI_HOOK_TIMED_WAIT_IS_OPAQUE;
        }
        call = &caller->entry.call;
    } else if (NULL == call) {
        return 0;
    }
    while (NULL != call->outer) {
        call = call->outer;
    }
    const int64_t since_ns = call->record.call.begin_ns;
    if (since_ns == caller->progressed_ns && !is_poll(call)) {
        const int64_t now_ns = opal_common_timed_now_ns();
        if (now_ns - since_ns >= TIMED_WAIT_LOOK_NS) {
            ompi_hook_timed_wait_show(call, since_ns, now_ns, flags);
        }
    }
    caller->progressed_ns = since_ns;
    return 0;
}

void ompi_hook_timed_call_open(void)
{
    watches_waits = OPAL_SUCCESS == opal_progress_register_lp(ompi_hook_timed_call_progress);
    if (watches_waits) {
        ompi_hook_timed_wait_open();
    }
    ompi_hook_timed_activity_open();
    ompi_hook_timed_site_open();
    is_open = true;
    has_key = opal_common_timed.threaded && 0 == pthread_key_create(&caller_key, on_thread_exit);
    watches_progress = opal_common_timed.ring.page->host_ranks < opal_common_timed.ring.page->ranks
                       && OPAL_SUCCESS == opal_progress_register(on_progress);
}

void ompi_hook_timed_call_close(void)
{
    is_open = false;
    if (watches_progress) {
        opal_progress_unregister(on_progress);
        watches_progress = false;
    }
    if (watches_waits) {
        opal_progress_unregister(ompi_hook_timed_call_progress);
        watches_waits = false;
    }
    /* MPI ends only when no other thread is in it. */
    pthread_mutex_lock(&lock);
    while (!LIST_EMPTY(&callers)) {
        retire(LIST_FIRST(&callers));
    }
    pthread_mutex_unlock(&lock);
    if (has_key) {
        pthread_key_delete(caller_key);
        has_key = false;
    }
}
