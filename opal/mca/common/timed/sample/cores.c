/* How long the rank's threads ran, and how long they waited for a core. */
#include "opal_config.h"

#include "opal/mca/common/timed/sample/sampler.h"

#include "opal/timed/procfs.h"

#include <sys/param.h>

/* Later threads than these are left out. */
#define MAX_THREADS 1024

typedef struct {
    timed_thread_t items[MAX_THREADS];
    int count;
} threads_t;

static struct {
    timed_core_times_t host; /* Its `busy_ns` is 0 unless the last call read it. */
    int next;                /* Where the next thread should be, among those of the last call. */
    int turn;
    threads_t threads[2];
} cores;

void opal_common_timed_cores_open(void)
{
    cores.host.busy_ns = 0;
    cores.threads[0].count = cores.threads[1].count = 0;
    opal_common_timed_cgroup_open();
}

/* The kernel lists threads in the order in which they began. A new one has counted from 0. */
static timed_thread_t earlier(const timed_thread_t *thread)
{
    const threads_t *before = &cores.threads[!cores.turn];

    for (int i = 0; i < before->count; i++) {
        const int at = (cores.next + i) % before->count;
        if (thread->id == before->items[at].id && thread->run_ns >= before->items[at].run_ns) {
            cores.next = at + 1;
            return before->items[at];
        }
    }
    return (timed_thread_t){0};
}

static void take_thread(void *context, const timed_thread_t *thread)
{
    timed_sample_rank_t *grown = context;
    threads_t *now = &cores.threads[cores.turn];

    if (now->count < MAX_THREADS) {
        const timed_thread_t before = earlier(thread);
        const int64_t wait_ns = MAX(thread->wait_ns - before.wait_ns, 0);

        now->items[now->count++] = *thread;
        grown->wait_ns = MAX(grown->wait_ns, wait_ns);
        grown->all_wait_ns += wait_ns;
        grown->run_ns = MAX(grown->run_ns, thread->run_ns - before.run_ns);
        grown->all_run_ns += thread->run_ns - before.run_ns;
    }
}

void opal_common_timed_cores_read(timed_sample_rank_t *grown, bool with_host)
{
    const timed_core_times_t before = cores.host;

    grown->wait_ns = grown->all_wait_ns = grown->run_ns = grown->all_run_ns = 0;
    cores.threads[cores.turn].count = cores.next = 0;
    if (timed_threads_read(
            0, atomic_load_explicit(&opal_common_timed.ring.page->helper_tid, memory_order_relaxed),
            take_thread, grown)) {
        cores.turn = !cores.turn;
    } else {
        grown->wait_ns = grown->all_wait_ns = grown->run_ns = grown->all_run_ns = TIMED_UNKNOWN;
    }
    grown->throttled_ns = opal_common_timed_cgroup_read();
    grown->stolen_ns = grown->busy_ns = TIMED_UNKNOWN;
    if (with_host && timed_core_times_read(&cores.host) && 0 != before.busy_ns) {
        grown->stolen_ns = MAX(cores.host.stolen_ns - before.stolen_ns, 0);
        grown->busy_ns = MAX(cores.host.busy_ns - before.busy_ns, 0);
    }
}
