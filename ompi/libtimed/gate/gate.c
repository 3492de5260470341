/* Free or busy, from the status pages; and for how long, from the records. */
#include "timed.h"

#include "gate/traffic.h"
#include "gate/use.h"
#include "gate/waits.h"
#include "opal/timed/clock.h"
#include "opal/timed/path.h"
#include "opal/timed/rail.h"

#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#define WAIT_STEP_NS 250000

struct timed_gate {
    timed_watcher_t watcher;
    timed_traffic_t traffic;
    _Atomic uint64_t accounted_bytes;
    char rail[TIMED_RAIL_NAME_MAX]; /* Empty for all. */
    timed_gate_view_t view;
};

static int64_t least(int64_t one_ns, int64_t other_ns)
{
    return one_ns < other_ns ? one_ns : other_ns;
}

static void add_ports(timed_gate_view_t *view, const timed_traffic_t *traffic, int64_t at_ns)
{
    /* Pairs with the release in timed_traffic_audit(). */
    const int state = atomic_load_explicit(&traffic->rdma.state, memory_order_acquire);
    const int64_t used_ns = atomic_load_explicit(&traffic->rdma.used_ns, memory_order_relaxed);

    view->unexplained_rdma = TIMED_PORTS_BUSY == state;
    if (view->unexplained_rdma && TIMED_RAIL_FREE == view->state) {
        view->state = TIMED_RAIL_BUSY;
    } else if (0 != used_ns) {
        view->idle_ns = at_ns > used_ns ? at_ns - used_ns : 0;
    }
}

/* The caller is walking the watcher's lists. Without `promises` this makes no system call. */
static timed_gate_view_t view_of(timed_gate_t *gate, bool promises)
{
    /* Read first, so that losing the core in between can only make a use seem more recent. */
    const int64_t at_ns = timed_monotonic_ns();
    int64_t until_ns = INT64_MAX;
    timed_gate_view_t view
        = {.state = gate->watcher.scan_failed ? TIMED_RAIL_UNOBSERVED : TIMED_RAIL_FREE,
           .idle_ns = TIMED_ENDLESS_NS,
           .promised_ns = TIMED_ENDLESS_NS};

    add_ports(&view, &gate->traffic, at_ns);
    for (timed_watched_job_t *job = gate->watcher.jobs; NULL != job; job = job->next) {
        const timed_use_t use = timed_use_of_job(job, gate->rail, at_ns);
        if (!use.may_use_rail) {
            continue;
        }
        view.jobs++;
        view.unpromising = view.unpromising || use.unpromising;
        view.state = use.state > view.state ? use.state : view.state;
        view.idle_ns = least(view.idle_ns, at_ns - use.used_ns);
        if (promises && TIMED_RAIL_FREE == view.state) {
            until_ns = least(until_ns, timed_use_promised_until_ns(job, gate->rail));
        }
    }
    if (TIMED_RAIL_FREE != view.state) {
        view.idle_ns = view.promised_ns = 0;
    } else if (promises && view.jobs > 0) {
        const int64_t done_ns = timed_monotonic_ns();
        view.promised_ns = until_ns > done_ns ? until_ns - done_ns : 0;
    }
    return view;
}

timed_rail_state_t timed_gate_state(timed_gate_t *gate)
{
    timed_watcher_enter(&gate->watcher);
    const timed_rail_state_t state = view_of(gate, false).state;
    timed_watcher_leave(&gate->watcher);
    return state;
}

static void follow_jobs(timed_gate_t *gate, int64_t at_ns)
{
    for (timed_watched_job_t *job = gate->watcher.jobs; NULL != job; job = job->next) {
        const timed_use_t use = timed_use_of_job(job, gate->rail, at_ns);
        if (use.may_use_rail && TIMED_RAIL_UNOBSERVED != use.state) {
            const bool wanted
                = TIMED_RAIL_FREE == use.state && 0 == timed_use_promised_until_ns(job, gate->rail);
            timed_promises_update(&job->promises, gate->watcher.dir, job->id, wanted, at_ns);
        }
    }
}

static void sample_traffic(timed_gate_t *gate, int64_t at_ns)
{
    uint64_t bytes = atomic_load_explicit(&gate->accounted_bytes, memory_order_relaxed);

    /* Loopback counts each byte as sent and as received, as do the ranks at its two ends. */
    bytes *= 0 == strcmp("lo", gate->rail) ? 2 : 1;
    for (timed_watched_job_t *job = gate->watcher.jobs; NULL != job; job = job->next) {
        bytes += timed_use_bytes(job, gate->rail);
    }
    timed_traffic_sample(&gate->traffic, gate->rail, bytes, at_ns);
}

/* On the watcher's thread, as the answer may take no system call. */
static void audit_ports(void *context)
{
    timed_gate_t *gate = context;
    uint64_t bytes = 0;

    for (timed_watched_job_t *job = gate->watcher.jobs; NULL != job; job = job->next) {
        bytes += timed_use_rdma_bytes(job, gate->rail);
    }
    timed_traffic_audit(&gate->traffic, gate->rail, bytes,
                        atomic_load_explicit(&gate->accounted_bytes, memory_order_relaxed));
}

const timed_gate_view_t *timed_gate_look(timed_gate_t *gate)
{
    const int64_t at_ns = timed_monotonic_ns();

    /* What takes time comes first, so that the view is fresh. */
    timed_watcher_enter(&gate->watcher);
    if ('\0' != *gate->rail && timed_traffic_is_due(&gate->traffic, at_ns)) {
        sample_traffic(gate, at_ns);
    }
    follow_jobs(gate, at_ns);
    gate->view = view_of(gate, true);
    timed_watcher_leave(&gate->watcher);
    gate->view.foreign_rate = timed_traffic_foreign_rate(&gate->traffic);
    return &gate->view;
}

int timed_gate_wait(timed_gate_t *gate, int64_t length_ns, int64_t timeout_ns)
{
    const int64_t start_ns = timed_monotonic_ns();

    for (;;) {
        const timed_gate_view_t *view = timed_gate_look(gate);
        if (TIMED_RAIL_FREE == view->state && view->promised_ns >= length_ns) {
            return 0;
        }
        if (timeout_ns >= 0 && timed_monotonic_ns() - start_ns >= timeout_ns) {
            return -EAGAIN;
        }
        if (0 != nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL)) {
            return -errno;
        }
    }
}

void timed_gate_account(timed_gate_t *gate, uint64_t bytes)
{
    atomic_fetch_add_explicit(&gate->accounted_bytes, bytes, memory_order_relaxed);
}

timed_waits_t timed_gate_waits(timed_gate_t *gate)
{
    timed_waits_t waits = {0};

    timed_watcher_enter(&gate->watcher);
    for (timed_watched_job_t *job = gate->watcher.jobs; NULL != job; job = job->next) {
        for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
            if (timed_watched_is_local(job, rank)) {
                timed_waits_add(&waits, rank);
            }
        }
    }
    timed_watcher_leave(&gate->watcher);
    return waits;
}

void timed_gate_scan_seldom(timed_gate_t *gate, bool scans_seldom)
{
    gate->watcher.scans_seldom = scans_seldom;
}

static bool some_job_has_rail(timed_gate_t *gate)
{
    bool found = false;

    timed_watcher_enter(&gate->watcher);
    for (timed_watched_job_t *job = gate->watcher.jobs; NULL != job; job = job->next) {
        found = found || timed_use_has_rail(job, gate->rail);
    }
    timed_watcher_leave(&gate->watcher);
    return found;
}

int timed_gate_open(const char *dir, const char *rail, timed_gate_t **gate)
{
    if (NULL != rail && ('\0' == *rail || strlen(rail) >= TIMED_RAIL_NAME_MAX)) {
        return -ENODEV;
    }
    timed_gate_t *opened = calloc(1, sizeof(*opened));
    if (NULL == opened) {
        return -ENOMEM;
    }
    const bool is_device = NULL == rail || timed_rail_of_device(rail, opened->rail);
    timed_ports_find(&opened->traffic.ports, opened->rail);
    const bool has_ports = opened->traffic.ports.count > 0;
    int rc = timed_watcher_start(&opened->watcher, dir, has_ports ? audit_ports : NULL, opened);
    if (0 != rc) {
        free(opened);
        return rc;
    }
    if (!is_device && !some_job_has_rail(opened)) {
        timed_gate_close(opened);
        return -ENODEV;
    }
    while (has_ports
           && TIMED_PORTS_UNKNOWN
                  == atomic_load_explicit(&opened->traffic.rdma.state, memory_order_relaxed)) {
        nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL);
    }
    *gate = opened;
    return 0;
}

void timed_gate_close(timed_gate_t *gate)
{
    if (NULL != gate) {
        timed_watcher_stop(&gate->watcher);
        free(gate);
    }
}

int timed_rail_of_socket(int fd, char rail[TIMED_RAIL_NAME_MAX])
{
    char interface[IF_NAMESIZE];
    timed_path_t path;
    int rc = timed_path_of_socket(fd, &path);

    if (0 != rc || (rc = timed_path_out(&path, fd)) < 0) {
        return rc;
    }
    if (NULL == if_indextoname((unsigned) rc, interface)) {
        return -errno;
    }
    timed_rail_of_device(interface, rail);
    return 0;
}
