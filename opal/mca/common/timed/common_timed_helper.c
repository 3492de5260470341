#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_helper.h"

#include "opal/mca/common/timed/common_timed_print.h"
#include "opal/mca/common/timed/common_timed_recording.h"
#include "opal/mca/common/timed/wire/socket.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TICK_MS = 1,
    QUIET_TICKS = 4, /* Without a stamp or a request for this long, it stops ticking. */
    MAX_STALL_MS = 256,
    PASS_ON_MS = 20,
    MAX_WATCHED = 255, /* Sockets beyond these are looked at when a sleep times out. */
    BATCH_RECORDS = 2048,
};

static struct {
    pthread_t thread;
    bool running;
    int wake_fd;
    _Atomic bool stopping;
    _Atomic bool hurried;
    _Atomic int64_t waited_ns; /* What writers have spent waiting for it. */
    opal_common_timed_worklist_t due;
    timed_cursor_t cursor;
    timed_record_t batch[BATCH_RECORDS];
} helper;

static _Thread_local bool is_helper;

static void wake(void)
{
    (void) eventfd_write(helper.wake_fd, 1);
}

__attribute__((noinline)) void opal_common_timed_helper_wake(void)
{
    /* Releases the records that this thread wrote as the only writer. */
    if (helper.running
        && atomic_exchange_explicit(&opal_common_timed.watch, OPAL_COMMON_TIMED_WATCH_WANTED,
                                    memory_order_acq_rel)
               < OPAL_COMMON_TIMED_WATCH_TICKING) {
        wake();
    }
}

void opal_common_timed_helper_expect(opal_common_timed_socket_t *socket)
{
    opal_common_timed_worklist_add(&helper.due, &socket->due, socket);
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

static void pass_on(void)
{
    uint64_t passed = 0;
    size_t count;

    /* One lap at most, so that a busy rank does not starve the stamps. */
    do {
        uint64_t lost = helper.cursor.lost;
        count = timed_ring_read(&opal_common_timed.ring, &helper.cursor, false, helper.batch,
                                BATCH_RECORDS);
        atomic_store_explicit(&opal_common_timed.wait_limit, helper.cursor.next + quarter(),
                              memory_order_release);
        opal_common_timed_recording_add(helper.batch, count, lags());
        opal_common_timed_print_records(helper.batch, count, helper.cursor.lost - lost);
        passed += count;
    } while (count > 0 && passed <= opal_common_timed.ring.mask);
    opal_common_timed_recording_tick(waited_ns());
    if (!passes_on()) {
        atomic_store_explicit(&opal_common_timed.wait_limit, UINT64_MAX, memory_order_relaxed);
    }
    atomic_store_explicit(&helper.hurried, false, memory_order_relaxed);
}

static bool is_far_behind(void)
{
    /* Pairs with the release in pass_on(). */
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
        if (!is_far_behind()) {
            return;
        }
        const int64_t began_ns = timed_clock_read_ns(CLOCK_MONOTONIC);
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        atomic_fetch_add_explicit(&helper.waited_ns,
                                  timed_clock_read_ns(CLOCK_MONOTONIC) - began_ns,
                                  memory_order_relaxed);
    }
}

/*
 * Reads the stamps that no other thread has read for a tick. Lists the sockets that still owe some
 * after fds[0], and returns the length of the list.
 */
static nfds_t read_late_stamps(struct pollfd *fds, bool stalled, bool *news)
{
    const int64_t stale_ns
        = timed_clock_exact_ns(&opal_common_timed.clock) - TICK_MS * TIMED_NS_PER_MS / 2;
    nfds_t count = 1;

    for (opal_common_timed_work_t *taken = opal_common_timed_worklist_take(&helper.due);
         NULL != taken;) {
        opal_common_timed_socket_t *socket = opal_common_timed_worklist_next(&taken);
        if (!opal_common_timed_socket_is_due(socket)) {
            continue;
        }
        if (atomic_load_explicit(&socket->read_ns, memory_order_relaxed) > stale_ns
            || opal_common_timed_socket_read_late(socket, stalled)) {
            *news = true;
        }
        if (!opal_common_timed_socket_is_due(socket)) {
            continue;
        }
        opal_common_timed_helper_expect(socket);
        if (count <= MAX_WATCHED) {
            /* A stamp shows as POLLERR, which needs no asking for. */
            fds[count++] = (struct pollfd){.fd = opal_common_timed_socket_fd(socket)};
        }
    }
    return count;
}

static bool change_watch(int from, int to)
{
    /* Releases our records to the thread that may become the only writer, and acquires its. */
    return atomic_compare_exchange_strong_explicit(&opal_common_timed.watch, &from, to,
                                                   memory_order_acq_rel, memory_order_acquire);
}

/* Does one round of the watch. Returns how long to sleep, on how many of `fds`. */
static int keep_watch(struct pollfd *fds, nfds_t *count, int *quiet)
{
    int watch = atomic_load_explicit(&opal_common_timed.watch, memory_order_acquire);
    bool news = OPAL_COMMON_TIMED_WATCH_WANTED == watch;

    *count = 1;
    if (OPAL_COMMON_TIMED_WATCH_IDLE == watch) {
        return -1;
    }
    nfds_t due = read_late_stamps(fds, *quiet >= QUIET_TICKS - 1, &news);
    *quiet = news ? 0 : *quiet + (*quiet < MAX_STALL_MS);
    if (*quiet < QUIET_TICKS) {
        change_watch(watch, OPAL_COMMON_TIMED_WATCH_TICKING);
        return TICK_MS;
    }
    if (!change_watch(watch,
                      1 == due ? OPAL_COMMON_TIMED_WATCH_IDLE : OPAL_COMMON_TIMED_WATCH_STALLED)) {
        return TICK_MS;
    }
    /* Sleeping on a socket makes each of its stamps a wake-up, so only a stalled one gets that. */
    *count = due;
    return 1 == due ? -1 : *quiet;
}

static void *run(void *unused)
{
    struct pollfd fds[1 + MAX_WATCHED] = {{.fd = helper.wake_fd, .events = POLLIN}};
    int quiet = 0;

    atomic_store_explicit(&opal_common_timed.ring.page->helper_tid, (int32_t) syscall(SYS_gettid),
                          memory_order_relaxed);
    is_helper = true;
    while (!atomic_load_explicit(&helper.stopping, memory_order_relaxed)) {
        nfds_t count;
        eventfd_t rings;
        int sleep_ms = keep_watch(fds, &count, &quiet);

        if (passes_on()) {
            pass_on();
            sleep_ms = sleep_ms < 0 || sleep_ms > PASS_ON_MS ? PASS_ON_MS : sleep_ms;
        }
        if (poll(fds, count, sleep_ms) > 0) {
            if (0 != fds[0].revents) {
                (void) eventfd_read(helper.wake_fd, &rings);
            } else {
                quiet = 0; /* A socket that has hung up must not make us spin. */
            }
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

static int create_thread(void)
{
    sigset_t all;
    sigset_t before;

    helper.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (helper.wake_fd < 0) {
        return errno;
    }
    /* The application's signals must not be delivered to a thread that it knows nothing of. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&helper.thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (0 != error) {
        close(helper.wake_fd);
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
    if (!passing && !has_stamps()) {
        return;
    }
    atomic_init(&opal_common_timed.wait_limit, passing ? quarter() : UINT64_MAX);
    int error = create_thread();
    if (0 != error) {
        atomic_init(&opal_common_timed.wait_limit, UINT64_MAX);
        opal_common_timed_warn(
            "Cannot start a thread: %s. Stamps will be read only inside MPI calls, "
            "and rows passed on only at the end.",
            strerror(error));
        return;
    }
    helper.running = true;
}

void opal_common_timed_helper_stop(void)
{
    if (helper.running) {
        atomic_store_explicit(&helper.stopping, true, memory_order_relaxed);
        wake();
        pthread_join(helper.thread, NULL);
        close(helper.wake_fd);
        helper.running = false;
    }
    if (passes_on()) {
        pass_on();
    }
    opal_common_timed_recording_close(waited_ns());
}
