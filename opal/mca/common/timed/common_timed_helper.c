#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_helper.h"

#include "opal/mca/common/timed/common_timed_death.h"
#include "opal/mca/common/timed/common_timed_ports.h"
#include "opal/mca/common/timed/common_timed_print.h"
#include "opal/mca/common/timed/common_timed_recording.h"
#include "opal/mca/common/timed/common_timed_watchdog.h"
#include "opal/mca/common/timed/sample/connections.h"
#include "opal/mca/common/timed/sample/sampler.h"
#include "opal/mca/common/timed/wire/socket.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    TICK_MS = 1,
    QUIET_TICKS = 4, /* Without a stamp or a request for this long, it stops ticking. */
    MAX_STALL_MS = 256,
    PASS_ON_MS = 20,
    MAX_WATCHED = 255, /* Sockets beyond these are looked at when a sleep times out. */
    MAX_WALKED = 16,   /* A rank leaves a longer list of sockets to the helper. */
    BATCH_RECORDS = 2048,
};

/* What the helper sleeps on. Sockets follow these. */
enum {
    WAKE_FD,
    TIMER_FD,
    OWN_FDS,
};

/*
 * A rank that leaves stamps due starts a timer, and starts it again once in each tick for as long
 * as it keeps coming back. So the helper sleeps until the rank has been away for half a tick or
 * more.
 */
#define TICK_NS (TICK_MS * TIMED_NS_PER_MS)
#define STALE_NS (TICK_NS / 2)
#define TIMER_NS (TICK_NS + STALE_NS)

/* The longest that a seal is waited for. A disk can be stuck, and so can the helper's malloc(). */
#define SEAL_PATIENCE_NS (2 * TIMED_NS_PER_S)

/* A dying rank's other threads write no record for this long. If it lives then, they go on. */
#define PAUSE_NS TIMED_NS_PER_S

/* A sealed recording says that it has every record, so a writer must first have it unsealed. */
enum {
    UNSEALED,
    SEALED, /* Or about to be. */
    UNSEALING,
};

static struct {
    pthread_t thread;
    _Atomic pid_t recording_pid; /* The process that it records for, while it runs; else 0. */
    bool running;
    bool samples;
    bool samples_ports; /* It may then write a record at any time, so its watch is PINNED. */
    int wake_fd;
    int timer_fd;
    _Atomic int64_t restart_ns; /* Until then the timer has more than STALE_NS to run. */
    int64_t beat_due_ns;        /* On CLOCK_MONOTONIC. */
    _Atomic bool stopping;
    _Atomic bool hurried;
    _Atomic int64_t waited_ns; /* What writers have spent waiting for it. */

    /* These are rarely used, and sequentially consistent. */
    _Atomic int seal;
    _Atomic unsigned seals_asked;
    _Atomic unsigned seals_done;
    _Atomic int64_t seal_deadline_ns;
    _Atomic int64_t paused_until_ns;
    _Atomic pthread_t dying_thread;
    bool is_sealed; /* The helper's own view. */

    opal_common_timed_worklist_t due;
    _Atomic unsigned due_count; /* As the last walk left it. */
    timed_cursor_t cursor;
    timed_record_t batch[BATCH_RECORDS];
} helper;

static _Thread_local bool is_helper;

static void wake(void)
{
    (void) eventfd_write(helper.wake_fd, 1);
}

static void expect(opal_common_timed_socket_t *socket)
{
    opal_common_timed_worklist_add(&helper.due, &socket->due, socket);
}

/* Whether a socket has owed stamps for a while, and nobody has looked for them. */
static bool is_neglected(const opal_common_timed_socket_t *socket, int64_t now_ns)
{
    return now_ns
               - MAX(atomic_load_explicit(&socket->read_ns, memory_order_relaxed),
                     atomic_load_explicit(&socket->oldest_ns, memory_order_relaxed))
           >= STALE_NS;
}

/* A rank that keeps coming back to one socket must not keep the helper from the others. */
static __attribute__((noinline)) bool neglects_a_socket(int64_t now_ns)
{
    bool neglects = false;
    unsigned due = 0;

    if (atomic_load_explicit(&helper.due_count, memory_order_relaxed) > MAX_WALKED) {
        return true;
    }
    for (opal_common_timed_work_t *taken = opal_common_timed_worklist_take(&helper.due);
         NULL != taken;) {
        opal_common_timed_socket_t *socket = opal_common_timed_worklist_next(&taken);
        if (opal_common_timed_socket_is_due(socket)) {
            expect(socket);
            due++;
            neglects = neglects || is_neglected(socket, now_ns);
        }
    }
    atomic_store_explicit(&helper.due_count, due, memory_order_relaxed);
    return neglects;
}

/* The timer is relative, so whichever thread starts it last, it ends after `restart_ns`. */
static __attribute__((noinline)) void restart_timer(int64_t now_ns)
{
    const int saved_errno = errno;

    atomic_store_explicit(&helper.restart_ns, now_ns + TICK_NS, memory_order_relaxed);
    const bool neglects = neglects_a_socket(now_ns);
    /* The helper may have had its round while we held the list. */
    atomic_fetch_or_explicit(&opal_common_timed.watch,
                             OPAL_COMMON_TIMED_WATCH_OFFERED
                                 | (neglects ? OPAL_COMMON_TIMED_WATCH_TAKEN : 0),
                             memory_order_release);
    timerfd_settime(helper.timer_fd, 0, &(struct itimerspec){.it_value.tv_nsec = TIMER_NS}, NULL);
    if (neglects) {
        wake();
    }
    errno = saved_errno;
}

/* For the thread that has the list to itself. Returns whether any socket still owes stamps. */
static bool drop_settled(void)
{
    const opal_common_timed_socket_t *first;

    while (NULL != (first = opal_common_timed_worklist_first(&helper.due))
           && !opal_common_timed_socket_is_due(first)) {
        opal_common_timed_worklist_drop_first(&helper.due);
    }
    return NULL != first;
}

void opal_common_timed_helper_watch(opal_common_timed_socket_t *socket)
{
    if (!helper.running) {
        return;
    }
    /* Acquires the helper's last round. Both changes of it below release our records and the list.
     */
    const int watch = atomic_load_explicit(&opal_common_timed.watch, memory_order_acquire);
    const bool is_due = opal_common_timed_socket_is_due(socket);

    if (OPAL_COMMON_TIMED_WATCH_IDLE == watch) {
        if (!is_due && !drop_settled()) {
            return;
        }
        if (is_due && !atomic_load_explicit(&socket->due.listed, memory_order_relaxed)) {
            expect(socket);
        }
        atomic_store_explicit(&opal_common_timed.watch, OPAL_COMMON_TIMED_WATCH_OFFERED,
                              memory_order_release);
    } else if (!is_due) {
        return;
    } else {
        expect(socket);
        if (0 == (watch & OPAL_COMMON_TIMED_WATCH_PINNED)) {
            atomic_fetch_or_explicit(&opal_common_timed.watch, OPAL_COMMON_TIMED_WATCH_OFFERED,
                                     memory_order_release);
        }
    }
    /* The clock is read last: a timer that ended before the offer was made has done nothing. */
    atomic_signal_fence(memory_order_seq_cst);
    const int64_t now_ns = opal_common_timed_now_ns();
    if (OPAL_UNLIKELY(now_ns >= atomic_load_explicit(&helper.restart_ns, memory_order_relaxed))) {
        restart_timer(now_ns);
    }
}

/*
 * Writers hurry the helper from a quarter of a ring ahead of it, and wait from three quarters. The
 * last quarter is for writers that have already looked, and for the helper's own stamps.
 */
static uint64_t quarter(void)
{
    return (opal_common_timed.ring.mask + 1) / 4;
}

/* Whether every record must reach the printer or the recording. */
static bool passes_on(void)
{
    return opal_common_timed_print_wants_records() || opal_common_timed_recording_wants_records();
}

static int64_t waited_ns(void)
{
    return atomic_load_explicit(&helper.waited_ns, memory_order_relaxed);
}

/* Whether writers are half a ring ahead, and would soon wait for records to be compressed. */
static bool lags(void)
{
    return atomic_load_explicit(&opal_common_timed.ring.page->head, memory_order_relaxed)
               - helper.cursor.next
           > 2 * quarter();
}

/* While the recording is sealed, every writer comes to wait for space. */
static void set_wait_limit(void)
{
    const uint64_t limit = passes_on() ? helper.cursor.next + quarter() : UINT64_MAX;
    atomic_store_explicit(&opal_common_timed.wait_limit, helper.is_sealed ? 0 : limit,
                          memory_order_release);
}

static void pass_on(void)
{
    uint64_t passed = 0;
    size_t count;

    /* One lap at most, so that a busy rank does not starve the stamps. */
    do {
        uint64_t lost = helper.cursor.lost;
        count = timed_ring_read(&opal_common_timed.ring, &helper.cursor, false, helper.batch,
                                BATCH_RECORDS);
        set_wait_limit();
        opal_common_timed_recording_add(helper.batch, count, lags());
        opal_common_timed_print_records(helper.batch, count, helper.cursor.lost - lost);
        passed += count;
    } while (count > 0 && passed <= opal_common_timed.ring.mask);
    opal_common_timed_recording_tick(waited_ns());
    set_wait_limit();
    atomic_store_explicit(&helper.hurried, false, memory_order_relaxed);
}

void opal_common_timed_helper_catch_up(void)
{
    if (is_helper && atomic_load_explicit(&helper.hurried, memory_order_relaxed) && passes_on()) {
        pass_on();
    }
}

/* Printing can block on a lock that the dying thread holds, so the recording goes ahead of it. */
static void save_everything(void)
{
    timed_cursor_t cursor = helper.cursor;

    for (size_t count; opal_common_timed_recording_wants_records()
                       && 0
                              != (count = timed_ring_read(&opal_common_timed.ring, &cursor, false,
                                                          helper.batch, BATCH_RECORDS));) {
        opal_common_timed_recording_add(helper.batch, count, true);
    }
    opal_common_timed_recording_seal(true, waited_ns());
}

static void read_last_stamps(void);

/* It saves again in each round, for a writer that had read the old limit just before the seal. */
static void serve_seal(void)
{
    const unsigned asked = atomic_load(&helper.seals_asked);
    int seal = atomic_load(&helper.seal);

    if (SEALED == seal || asked != atomic_load(&helper.seals_done)) {
        if (!helper.is_sealed) {
            read_last_stamps();
        }
        helper.is_sealed = true;
        set_wait_limit();
        atomic_thread_fence(memory_order_seq_cst);
        save_everything();
        atomic_store(&helper.seals_done, asked);
    }
    if (SEALED != seal) {
        opal_common_timed_death_watch_again();
    }
    if (SEALED != seal && (helper.is_sealed || UNSEALING == seal)) {
        opal_common_timed_recording_seal(false, waited_ns());
        helper.is_sealed = false;
        set_wait_limit();
        atomic_compare_exchange_strong(&helper.seal, &seal, UNSEALED);
    }
}

static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

static void sleep_until(int64_t due_ns)
{
    const struct timespec due = {due_ns / TIMED_NS_PER_S, due_ns % TIMED_NS_PER_S};

    while (EINTR == clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL)) {
    }
}

static void ask_for_seal(void)
{
    /* One that is still unanswered keeps its deadline, so a stuck disk is waited for only once. */
    if (atomic_load(&helper.seals_asked) == atomic_load(&helper.seals_done)) {
        if (SEALED == atomic_load(&helper.seal)) {
            return;
        }
        atomic_store(&helper.seal_deadline_ns, timed_monotonic_ns() + SEAL_PATIENCE_NS);
    }
    atomic_store(&helper.seal, SEALED);
    const unsigned asked = atomic_fetch_add(&helper.seals_asked, 1) + 1;
    wake();
    while ((int) (asked - atomic_load(&helper.seals_done)) > 0
           && timed_monotonic_ns() < atomic_load(&helper.seal_deadline_ns)) {
        nap();
    }
}

bool opal_common_timed_helper_seal(bool is_dying)
{
    /* A thread-local flag would not do, as its first use can allocate. */
    if (getpid() != atomic_load(&helper.recording_pid)
        || pthread_equal(pthread_self(), helper.thread)) {
        return false;
    }
    const int64_t began_ns = timed_monotonic_ns();
    if (!is_dying || began_ns < atomic_load(&helper.paused_until_ns)) {
        ask_for_seal();
        return true;
    }
    atomic_store(&helper.dying_thread, pthread_self());
    atomic_store(&helper.paused_until_ns, began_ns + PAUSE_NS);
    /* A thread that dies in a send has taken back its offer. Any other will soon renew it. */
    if (pthread_equal(pthread_self(), atomic_load(&opal_common_timed.standing_by))) {
        atomic_fetch_or(&opal_common_timed.watch, OPAL_COMMON_TIMED_WATCH_OFFERED);
    }
    sleep_until(began_ns + TICK_NS);
    ask_for_seal();
    return true;
}

void opal_common_timed_helper_let_dying_thread_end(void)
{
    if (getpid() == atomic_load(&helper.recording_pid) && SEALED == atomic_load(&helper.seal)
        && !pthread_equal(pthread_self(), atomic_load(&helper.dying_thread))) {
        sleep_until(atomic_load(&helper.paused_until_ns));
    }
}

/* Returns whether the caller must wait before it writes. */
static bool ask_to_unseal(void)
{
    int seal = atomic_load(&helper.seal);

    if (SEALED == seal
        && (timed_monotonic_ns() >= atomic_load(&helper.paused_until_ns)
            || pthread_equal(pthread_self(), atomic_load(&helper.dying_thread)))
        && atomic_compare_exchange_strong(&helper.seal, &seal, UNSEALING)) {
        wake();
    }
    return UNSEALED != seal;
}

static bool is_far_behind(void)
{
    /* Pairs with the release in set_wait_limit(). */
    const uint64_t limit
        = atomic_load_explicit(&opal_common_timed.wait_limit, memory_order_acquire);
    const uint64_t head
        = atomic_load_explicit(&opal_common_timed.ring.page->head, memory_order_relaxed);
    return head > limit && head - limit >= 2 * quarter();
}

__attribute__((noinline)) void opal_common_timed_helper_wait_for_space(void)
{
    if (is_helper) {
        pass_on();
        return;
    }
    for (;;) {
        if (!atomic_load_explicit(&helper.hurried, memory_order_relaxed)) {
            atomic_store_explicit(&helper.hurried, true, memory_order_relaxed);
            wake();
        }
        const bool is_sealed = ask_to_unseal();
        if (!is_sealed && !is_far_behind()) {
            return;
        }
        const int64_t began_ns = timed_monotonic_ns();
        nap();
        atomic_fetch_add_explicit(&helper.waited_ns,
                                  is_sealed ? 0 : timed_monotonic_ns() - began_ns,
                                  memory_order_relaxed);
    }
}

/*
 * Reads the stamps that other threads have neglected. Lists the sockets that still owe some after
 * the helper's own descriptors, and returns the length of the list.
 */
static nfds_t read_late_stamps(struct pollfd *fds, int64_t now_ns, bool stalled, bool *news)
{
    nfds_t count = OWN_FDS;

    for (opal_common_timed_work_t *taken = opal_common_timed_worklist_take(&helper.due);
         NULL != taken;) {
        opal_common_timed_socket_t *socket = opal_common_timed_worklist_next(&taken);
        opal_common_timed_connection_wake(opal_common_timed_socket_fd(socket));
        if (!opal_common_timed_socket_is_due(socket)) {
            continue;
        }
        if (!is_neglected(socket, now_ns) || opal_common_timed_socket_read_late(socket, stalled)) {
            *news = true;
        }
        if (!opal_common_timed_socket_is_due(socket)) {
            continue;
        }
        expect(socket);
        if (count < OWN_FDS + MAX_WATCHED) {
            /* A stamp shows as POLLERR, which needs no asking for. */
            fds[count++] = (struct pollfd){.fd = opal_common_timed_socket_fd(socket)};
        }
    }
    atomic_store_explicit(&helper.due_count, count - OWN_FDS, memory_order_relaxed);
    return count;
}

/* Returns false if the rank is to be left alone. The timer will say when that changes. */
static bool take_watch(int64_t now_ns)
{
    /* Acquires the rank's records and the list from its offer. */
    int watch = atomic_load_explicit(&opal_common_timed.watch, memory_order_relaxed);

    do {
        if (0 == (watch & OPAL_COMMON_TIMED_WATCH_TAKEN)
            && (OPAL_COMMON_TIMED_WATCH_IDLE == watch
                || now_ns < atomic_load_explicit(&helper.restart_ns, memory_order_relaxed))) {
            return false;
        }
    } while (!atomic_compare_exchange_weak_explicit(&opal_common_timed.watch, &watch,
                                                    (watch & OPAL_COMMON_TIMED_WATCH_PINNED)
                                                        | OPAL_COMMON_TIMED_WATCH_TAKEN,
                                                    memory_order_acquire, memory_order_relaxed));
    return true;
}

/* Does one round of the watch. Returns how long to sleep, on how many of `fds`. */
static int keep_watch(int64_t now_ns, struct pollfd *fds, nfds_t *count, int *quiet)
{
    bool news = false;

    if (!take_watch(now_ns)) {
        return -1;
    }
    const nfds_t due = read_late_stamps(fds, now_ns, *quiet >= QUIET_TICKS - 1, &news);
    if (due > OWN_FDS) {
        atomic_fetch_or_explicit(&opal_common_timed.watch, OPAL_COMMON_TIMED_WATCH_OFFERED,
                                 memory_order_relaxed);
    }
    /* Releases our records to the thread that may become the only writer. */
    atomic_fetch_and_explicit(&opal_common_timed.watch, ~OPAL_COMMON_TIMED_WATCH_TAKEN,
                              memory_order_release);
    *quiet = news ? 0 : *quiet + (*quiet < MAX_STALL_MS);
    if (OWN_FDS == due) {
        return -1;
    }
    if (*quiet < QUIET_TICKS) {
        return TICK_MS;
    }
    /* Sleeping on a socket makes each of its stamps a wake-up, so only a stalled one gets that. */
    *count = due;
    return *quiet;
}

/* It waits for no timer, and takes every socket as neglected. */
static void read_last_stamps(void)
{
    struct pollfd fds[OWN_FDS + MAX_WATCHED];
    nfds_t count;

    (void) keep_watch(INT64_MAX, fds, &count, &(int){0});
}

/* A negative sleep has no end. */
static int shorter(int sleep_ms, int other_ms)
{
    return sleep_ms < 0 || sleep_ms > other_ms ? other_ms : sleep_ms;
}

/* Returns the milliseconds to the next. A host's ranks beat together, and when they sample. */
static int beat(void)
{
    const int64_t monotonic_ns = timed_monotonic_ns();

    if (monotonic_ns >= helper.beat_due_ns) {
        const int64_t now_ns = timed_clock_exact_ns(&opal_common_timed.clock);

        helper.beat_due_ns = monotonic_ns + TIMED_BEAT_NS - monotonic_ns % TIMED_BEAT_NS;
        opal_common_timed_death_deny(now_ns);
        opal_common_timed_recording_beat(now_ns);
        opal_common_timed_watchdog_look(now_ns);
    }
    return (int) ((helper.beat_due_ns - monotonic_ns) / TIMED_NS_PER_MS) + 1;
}

static void *run(void *unused)
{
    struct pollfd fds[OWN_FDS + MAX_WATCHED]
        = {[WAKE_FD] = {.fd = helper.wake_fd, .events = POLLIN},
           [TIMER_FD] = {.fd = helper.timer_fd, .events = POLLIN}};
    int quiet = 0;

    atomic_store_explicit(&opal_common_timed.ring.page->helper_tid, (int32_t) syscall(SYS_gettid),
                          memory_order_relaxed);
    is_helper = true;
    while (!atomic_load_explicit(&helper.stopping, memory_order_relaxed)) {
        nfds_t count = OWN_FDS;
        eventfd_t rings;
        /* A stamp is a record too, and stays in its socket while the recording is sealed. */
        int sleep_ms = helper.is_sealed ? PASS_ON_MS
                                        : keep_watch(timed_clock_exact_ns(&opal_common_timed.clock),
                                                     fds, &count, &quiet);

        if (helper.samples_ports && !helper.is_sealed) {
            sleep_ms = shorter(sleep_ms, opal_common_timed_ports_tick());
        }
        if (helper.samples && !helper.is_sealed) {
            sleep_ms = shorter(sleep_ms, opal_common_timed_sampler_tick());
        }
        const bool was_sealed = helper.is_sealed;
        /* Without records, no writer would ever ask for the seal's end. */
        (void) (was_sealed && 0 != opal_common_timed.ring.totals.room && ask_to_unseal());
        serve_seal();
        sleep_ms = was_sealed == helper.is_sealed ? sleep_ms : 0;
        if (passes_on()) {
            pass_on();
            sleep_ms = shorter(sleep_ms, PASS_ON_MS);
        }
        if (helper.samples) {
            sleep_ms = shorter(sleep_ms, beat());
        }
        if (poll(fds, count, sleep_ms) > 0) {
            for (int own = 0; own < OWN_FDS; own++) {
                if (0 != fds[own].revents) {
                    (void) eventfd_read(fds[own].fd, &rings);
                }
            }
            /* The rank has been back, or a socket has news. A hang-up must not make us spin. */
            quiet = 0 == fds[WAKE_FD].revents || 0 != fds[TIMER_FD].revents ? 0 : quiet;
        }
    }
    return unused;
}

static bool has_stamps(void)
{
    const timed_status_page_t *page = opal_common_timed.ring.page;
    uint32_t flags = 0;

    for (uint32_t i = 0; i < atomic_load_explicit(&page->route_count, memory_order_relaxed); i++) {
        flags |= page->routes[i].flags;
    }
    return 0 != (flags & TIMED_ROUTE_STAMPED);
}

static void close_fds(void)
{
    close(helper.wake_fd);
    close(helper.timer_fd);
}

static int create_thread(void)
{
    sigset_t all;
    sigset_t before;

    helper.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    helper.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (helper.wake_fd < 0 || helper.timer_fd < 0) {
        return errno;
    }
    /* The application's signals must not be delivered to a thread that it knows nothing of. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&helper.thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (0 != error) {
        return error;
    }
    pthread_setname_np(helper.thread, "btl_timed");
    return 0;
}

void opal_common_timed_helper_start(void)
{
    memset(&helper, 0, offsetof(__typeof__(helper), batch));
    opal_common_timed_recording_open();
    const bool passing = passes_on();
    helper.samples_ports = opal_common_timed_ports_open();
    helper.samples = opal_common_timed_sampler_open();
    atomic_init(&opal_common_timed.watch, helper.samples_ports || opal_common_timed.threaded
                                              ? OPAL_COMMON_TIMED_WATCH_PINNED
                                              : OPAL_COMMON_TIMED_WATCH_IDLE);
    if (!passing && !helper.samples && !has_stamps()) {
        return;
    }
    atomic_init(&opal_common_timed.wait_limit, passing ? quarter() : UINT64_MAX);
    int error = create_thread();
    if (0 != error) {
        close_fds();
        atomic_init(&opal_common_timed.wait_limit, UINT64_MAX);
        opal_common_timed_warn(
            "Cannot start a thread: %s. Stamps will be read only inside MPI calls, "
            "and rows passed on and samples taken only at the end.",
            strerror(error));
        return;
    }
    helper.running = true;
    if (opal_common_timed_recording_was_made()) {
        atomic_store(&helper.recording_pid, getpid());
    }
    if (opal_common_timed_recording_was_made()
        || (helper.samples && NULL != opal_common_timed.params.dir)) {
        opal_common_timed_death_watch();
    }
}

void opal_common_timed_helper_stop(void)
{
    if (helper.running) {
        opal_common_timed_helper_let_dying_thread_end();
        atomic_store(&helper.recording_pid, 0);
        opal_common_timed_death_unwatch();
        atomic_store_explicit(&helper.stopping, true, memory_order_relaxed);
        wake();
        pthread_join(helper.thread, NULL);
        close_fds();
        helper.running = false;
        /* Nobody is left to unseal it, and closing it seals it anyway. */
        atomic_store(&helper.seal, UNSEALED);
        helper.is_sealed = false;
        set_wait_limit();
    }
    opal_common_timed_watchdog_close();
    opal_common_timed_ports_close();
    opal_common_timed_sampler_close();
    if (passes_on()) {
        pass_on();
    }
    opal_common_timed_recording_close(waited_ns());
}
