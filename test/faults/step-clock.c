/*
 * Steps the wall clock for the processes that preload it, as no namespace can: both what they read
 * and the kernel's stamps. The file `step` holds the true instant of the step, and its size.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#define NS_PER_S 1000000000LL

static _Atomic long long step_ns;
static _Atomic long long at_ns;

static void step(struct timespec *time)
{
    FILE *file = 0 == at_ns ? fopen("step", "re") : NULL;
    char line[64];

    if (NULL != file) {
        char *rest = fgets(line, sizeof(line), file);
        const long long instant_ns = NULL == rest ? 0 : strtoll(line, &rest, 10);
        step_ns = NULL == rest ? 0 : strtoll(rest, NULL, 10);
        at_ns = instant_ns;
        (void) fclose(file);
    }
    const long long ns = time->tv_sec * NS_PER_S + time->tv_nsec;
    if (0 != at_ns && ns >= at_ns) {
        *time = (struct timespec){(ns + step_ns) / NS_PER_S, (ns + step_ns) % NS_PER_S};
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    const int rc = real(clock, time);

    if (CLOCK_REALTIME == clock) {
        step(time);
    } else if (CLOCK_REALTIME_COARSE == clock) {
        /* A step moves the coarse clock at once, not at the next tick. */
        struct timespec fine;
        real(CLOCK_REALTIME, &fine);
        const time_t before_s = fine.tv_sec;
        step(&fine);
        time->tv_sec += fine.tv_sec - before_s;
    }
    return rc;
}

int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout)
{
    int (*real)(int, struct mmsghdr *, unsigned, int, struct timespec *)
        = dlsym(RTLD_NEXT, "recvmmsg");
    const int received = real(fd, messages, count, flags, timeout);

    for (int i = 0; i < received; i++) {
        struct msghdr *message = &messages[i].msg_hdr;
        for (struct cmsghdr *part = CMSG_FIRSTHDR(message); NULL != part;
             part = CMSG_NXTHDR(message, part)) {
            if (SOL_SOCKET == part->cmsg_level && SO_TIMESTAMPING == part->cmsg_type) {
                step((struct timespec *) CMSG_DATA(part));
            }
        }
    }
    return received;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
