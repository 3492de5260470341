/*
 * Uses a gate as a program would, and prints what it says.
 *
 *   probe DIR RAIL|all COMMAND [ARG...]
 *
 *   seen MS                every state that it shows in that time
 *   watch                  "STATE JOBS none|some|endless quiet|foreign", whenever that changes
 *   flood ADDRESS [told]   the same while it sends datagrams there, which it may account for
 *   sealed [look]          the state whenever it changes; any system call but write is fatal
 *   promises               the instant at which each promise ends, until a job has come and gone
 *   wait LENGTH_MS MS      what timed_gate_wait() returns
 *   time                   the nanoseconds that timed_gate_state() and timed_gate_look() take
 *   route ADDRESS [DEVICE] the rail of a socket
 */
#include <timed.h>

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define HEAVY_BYTES_PER_S 200000

static const char *const states[] = {"free", "busy", "unobserved"};
static timed_gate_t *gate;

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void check(int rc, const char *what)
{
    if (rc < 0) {
        (void) fprintf(stderr, "%s: %s\n", what, strerror(-rc));
        exit(EXIT_FAILURE);
    }
}

static void seen(int64_t length_ns)
{
    const int64_t end_ns = now_ns(CLOCK_MONOTONIC) + length_ns;
    unsigned mask = 0;

    do {
        mask |= 1U << timed_gate_state(gate) | 1U << timed_gate_look(gate)->state;
        usleep(200);
    } while (now_ns(CLOCK_MONOTONIC) < end_ns);
    for (int state = 0; state <= TIMED_RAIL_UNOBSERVED; state++) {
        if (0 != (mask >> state & 1)) {
            printf("%s%s", states[state], 1 == mask >> state ? "\n" : " ");
        }
    }
}

/* A datagram socket that is connected to the discard port. */
static int connected(const char *address, const char *device)
{
    struct addrinfo *found;

    if (0
        != getaddrinfo(address, "9",
                       &(struct addrinfo){.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM},
                       &found)) {
        check(-EINVAL, address);
    }
    const int fd = socket(found->ai_family, SOCK_DGRAM, 0);
    if (fd < 0
        || (NULL != device
            && 0 != setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, strlen(device)))
        || 0 != connect(fd, found->ai_addr, found->ai_addrlen)) {
        check(-errno, address);
    }
    freeaddrinfo(found);
    return fd;
}

static _Noreturn void watch(int fd, bool told)
{
    static const char datagram[1400];
    char lines[2][64] = {""};

    for (;; usleep(1000)) {
        const timed_gate_view_t *view = timed_gate_look(gate);
        (void) snprintf(lines[1], sizeof(lines[1]), "%s %d %s %s", states[view->state], view->jobs,
                        TIMED_ENDLESS_NS == view->promised_ns ? "endless"
                        : view->promised_ns > 0               ? "some"
                                                              : "none",
                        view->foreign_rate > HEAVY_BYTES_PER_S ? "foreign" : "quiet");
        if (0 != strcmp(lines[0], lines[1])) {
            puts(memcpy(lines[0], lines[1], sizeof(lines[0])));
        }
        for (int i = 0; fd >= 0 && i < 8; i++) {
            const ssize_t sent = send(fd, datagram, sizeof(datagram), 0);
            timed_gate_account(gate, told && sent > 0 ? (uint64_t) sent : 0);
        }
    }
}

/* The filter binds this thread alone, and not the gate's own. */
static _Noreturn void sealed(bool look)
{
    static struct sock_filter only_write[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    const struct sock_fprog program = {sizeof(only_write) / sizeof(only_write[0]), only_write};

    puts("sealed");
    if (0 != prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        || 0 != prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) {
        check(-errno, "seccomp");
    }
    for (int before = -1;;) {
        const int state = (int) (look ? timed_gate_look(gate)->state : timed_gate_state(gate));
        if (state != before) {
            puts(states[before = state]);
        }
    }
}

static void promises(void)
{
    bool promised = false;

    for (int32_t most_jobs = 0;; usleep(200)) {
        const timed_gate_view_t *view = timed_gate_look(gate);
        if (view->jobs < most_jobs) {
            return;
        }
        most_jobs = view->jobs;
        if (!promised && view->jobs > 0 && view->promised_ns > 0) {
            printf("%" PRId64 "\n", now_ns(CLOCK_REALTIME) + view->promised_ns);
        }
        promised = view->promised_ns > 0;
    }
}

/* The best of many short rounds, as others may take the core. */
static int64_t time_answers(bool look)
{
    int64_t best_ns = INT64_MAX;

    for (int round = 0; round < 200; round++) {
        const int64_t start_ns = now_ns(CLOCK_MONOTONIC);
        for (int i = 0; i < 1000; i++) {
            (void) (look ? timed_gate_look(gate)->state : timed_gate_state(gate));
        }
        const int64_t took_ns = (now_ns(CLOCK_MONOTONIC) - start_ns) / 1000;
        best_ns = took_ns < best_ns ? took_ns : best_ns;
    }
    return best_ns;
}

int main(int argc, char **argv)
{
    const char *command = argc > 3 ? argv[3] : "";
    const char *first = argc > 4 ? argv[4] : "0";
    const char *second = argc > 5 ? argv[5] : NULL;
    char rail[TIMED_RAIL_NAME_MAX];

    check(argc > 3 ? 0 : -EINVAL, "usage");
    (void) setvbuf(stdout, NULL, _IOLBF, 0);
    check(timed_gate_open(argv[1], 0 == strcmp("all", argv[2]) ? NULL : argv[2], &gate), "open");
    if (0 == strcmp("seen", command)) {
        seen(atoi(first) * MS);
    } else if (0 == strcmp("watch", command) || 0 == strcmp("flood", command)) {
        watch('f' == *command ? connected(first, NULL) : -1, NULL != second);
    } else if (0 == strcmp("sealed", command)) {
        sealed(argc > 4);
    } else if (0 == strcmp("promises", command)) {
        promises();
    } else if (0 == strcmp("wait", command) && NULL != second) {
        check(timed_gate_wait(gate, atoi(first) * MS, atoi(second) * MS), command);
    } else if (0 == strcmp("time", command)) {
        const int64_t state_ns = time_answers(false);
        printf("%" PRId64 " %" PRId64 "\n", state_ns, time_answers(true));
    } else {
        check(0 == strcmp("route", command) ? timed_rail_of_socket(connected(first, second), rail)
                                            : -EINVAL,
              command);
        puts(rail);
    }
    timed_gate_close(gate);
    return 0;
}
