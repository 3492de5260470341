#include "gate/waits.h"

#include "gate/watcher.h"
#include "opal/timed/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int64_t timed_own_wait_ns(void)
{
    timed_thread_t own;
    return timed_thread_read("/proc/thread-self", &own) ? own.wait_ns : 0;
}

int64_t timed_idle_ns(void)
{
    timed_core_times_t times;

    timed_core_times_read(&times);
    return times.idle_ns;
}

static DIR *open_list(int32_t pid, const char *name)
{
    char path[64];

    (void) snprintf(path, sizeof(path), "/proc/%d/%s", (int) pid, name);
    return opendir(path);
}

/* In another namespace the id is some other process's. Only the rank has its ring open. */
static bool has_open(int32_t pid, const char *ring)
{
    DIR *fds = open_list(pid, "fd");
    bool found = false;

    if (NULL == fds) {
        return false;
    }
    for (const struct dirent *fd; !found && NULL != (fd = readdir(fds));) {
        char path[PATH_MAX] = "";
        found = readlinkat(dirfd(fds), fd->d_name, path, sizeof(path) - 1) > 0
                && 0 == strcmp(basename(path), basename(ring));
    }
    closedir(fds);
    return found;
}

static void add_wait(void *sum_ns, const timed_thread_t *thread)
{
    *(int64_t *) sum_ns += syscall(SYS_gettid) == thread->id ? 0 : thread->wait_ns;
}

/* A job's OpenMP threads lose their cores as its main threads do. */
static int64_t wait_of_threads_ns(int32_t pid, int32_t helper)
{
    int64_t sum_ns = 0;
    return timed_threads_read(pid, helper, add_wait, &sum_ns) ? sum_ns : -1;
}

void timed_waits_add(timed_waits_t *waits, timed_watched_rank_t *rank)
{
    const timed_status_page_t *page = rank->mapping.memory;
    const bool is_first = 0 == rank->pid;
    int32_t helper = 0;

    if (NULL != page) {
        timed_guard_enter(&rank->mapping);
        rank->pid = is_first ? page->pid : rank->pid;
        helper = atomic_load_explicit(&page->helper_tid, memory_order_relaxed);
        timed_guard_leave();
    }
    if (is_first && (rank->pid <= 0 || !has_open(rank->pid, rank->path))) {
        rank->pid = -1;
    }
    const int64_t waited_ns = rank->pid < 0 ? -1 : wait_of_threads_ns(rank->pid, helper);

    waits->ranks++;
    waits->unseen += waited_ns < 0;
    /* A thread that ends takes its part of the sum with it. */
    if (!is_first && rank->waited_ns >= 0 && waited_ns > rank->waited_ns) {
        waits->waited_ns += waited_ns - rank->waited_ns;
    }
    rank->waited_ns = waited_ns;
}
