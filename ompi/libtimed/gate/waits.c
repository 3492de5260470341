#include "gate/waits.h"

#include "gate/watcher.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The file has the time run, the time waited and the count of turns. Returns -1 without it. */
static int64_t read_wait_ns(int dir, const char *path)
{
    char text[80] = "";
    const int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        return -1;
    }
    const char *second = read(fd, text, sizeof(text) - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return NULL == second ? -1 : strtoll(second, NULL, 10);
}

int64_t timed_own_wait_ns(void)
{
    const int64_t waited_ns = read_wait_ns(AT_FDCWD, "/proc/thread-self/schedstat");
    return waited_ns < 0 ? 0 : waited_ns;
}

/* The file starts "cpu USER NICE SYSTEM IDLE IOWAIT", in ticks. */
int64_t timed_idle_ns(void)
{
    char text[160] = "cpu";
    const int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    int64_t ticks = 0;

    if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0) {
        char *field = text + strlen("cpu");
        for (int i = 0; i < 5; i++) {
            const int64_t value = strtoll(field, &field, 10);
            ticks += i >= 3 ? value : 0;
        }
    }
    if (fd >= 0) {
        close(fd);
    }
    return ticks * (1000000000 / sysconf(_SC_CLK_TCK));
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

/* A job's OpenMP threads lose their cores as its main threads do. */
static int64_t wait_of_threads_ns(int32_t pid, int32_t helper)
{
    DIR *threads = open_list(pid, "task");
    const long own = syscall(SYS_gettid);
    int64_t sum_ns = -1;

    if (NULL == threads) {
        return -1;
    }
    for (const struct dirent *thread; NULL != (thread = readdir(threads));) {
        const long id = strtol(thread->d_name, NULL, 10);
        char path[NAME_MAX + sizeof("/schedstat")];

        (void) snprintf(path, sizeof(path), "%s/schedstat", thread->d_name);
        const int64_t waited_ns = 0 == id ? -1 : read_wait_ns(dirfd(threads), path);
        if (waited_ns >= 0) {
            const bool counts
                = own != id && helper != id && SCHED_IDLE != sched_getscheduler((pid_t) id);
            sum_ns = (sum_ns < 0 ? 0 : sum_ns) + (counts ? waited_ns : 0);
        }
    }
    closedir(threads);
    return sum_ns;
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
