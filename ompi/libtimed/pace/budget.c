#include "pace/budget.h"

#include "pace/tuning.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_BYTES (TIMED_DIRECTIONS * sizeof(timed_budget_shared_t))
#define OPEN_ATTEMPTS 20

/*
 * Users hold a shared lock, and the last removes the file under an exclusive one. Returns -EAGAIN
 * if that came between. The name can be foreseen, so the file may be anyone's or anything.
 */
static int open_file(const char *path)
{
    struct stat file;
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    if (fd < 0) {
        return -errno;
    }
    int rc = 0 == flock(fd, LOCK_SH | LOCK_NB) && 0 == fstat(fd, &file) && file.st_nlink > 0
                 ? 0
                 : -EAGAIN;
    if (0 == rc) {
        rc = S_ISREG(file.st_mode) && geteuid() == file.st_uid && 1 == file.st_nlink
                 ? -posix_fallocate(fd, 0, FILE_BYTES)
                 : -EPERM;
    }
    if (0 != rc) {
        close(fd);
    }
    return 0 == rc ? fd : rc;
}

int timed_budget_open(timed_budget_t *budget, const char *dir, const char *rail)
{
    char *path;
    if (asprintf(&path, "%s/timed-budget.%u.%s", dir, geteuid(), rail) < 0) {
        return -ENOMEM;
    }
    int fd = open_file(path);
    for (int i = 1; - EAGAIN == fd && i < OPEN_ATTEMPTS; i++) {
        usleep(1000);
        fd = open_file(path);
    }
    void *memory
        = fd < 0 ? MAP_FAILED : mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (MAP_FAILED != memory) {
        *budget = (timed_budget_t){.shared = memory, .path = path, .fd = fd};
        return 0;
    }
    if (fd >= 0) {
        close(fd);
    }
    free(path);
    *budget = (timed_budget_t){.shared = calloc(1, FILE_BYTES)};
    return NULL == budget->shared ? -ENOMEM : 0;
}

/* Fails if another transfer took the lease while this one was stopped. */
static bool renew(timed_budget_t *budget, timed_direction_t direction, int64_t lapses_ns)
{
    int64_t expected_ns = budget->leases[direction].lapses_ns;
    const bool renewed = atomic_compare_exchange_strong_explicit(
        &budget->shared[direction].leases_ns[budget->leases[direction].index], &expected_ns,
        lapses_ns, memory_order_relaxed, memory_order_relaxed);

    budget->leases[direction].lapses_ns = renewed ? lapses_ns : 0;
    return renewed;
}

void timed_budget_close(timed_budget_t *budget)
{
    if (NULL == budget->path) {
        free(budget->shared);
        return;
    }
    struct stat file;
    (void) renew(budget, TIMED_OUTWARD, 0);
    (void) renew(budget, TIMED_INWARD, 0);
    munmap(budget->shared, FILE_BYTES);
    if (0 == flock(budget->fd, LOCK_EX | LOCK_NB) && 0 == fstat(budget->fd, &file)
        && file.st_nlink > 0) {
        unlink(budget->path);
    }
    close(budget->fd);
    free(budget->path);
}

int timed_budget_share(timed_budget_t *budget, timed_direction_t direction, bool claims,
                       int64_t now_ns)
{
    const int64_t lapses_ns = now_ns + PACE_LEASE_NS;
    bool has_lease = 0 != budget->leases[direction].lapses_ns
                     && renew(budget, direction, claims ? lapses_ns : 0) && claims;
    int sharers = 1;

    for (int i = 0; i < TIMED_BUDGET_LEASES; i++) {
        const int64_t lease_ns
            = atomic_load_explicit(&budget->shared[direction].leases_ns[i], memory_order_relaxed);
        /* One that lapses too far ahead is from before the host was restarted. */
        if (lease_ns > now_ns && lease_ns < lapses_ns + PACE_LEASE_NS) {
            sharers += !has_lease || i != budget->leases[direction].index;
        } else if (claims && !has_lease) {
            budget->leases[direction].index = i;
            budget->leases[direction].lapses_ns = lease_ns;
            has_lease = renew(budget, direction, lapses_ns);
        }
    }
    return sharers;
}
