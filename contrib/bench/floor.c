/*
 * Only the work that no recorder can avoid, for contrib/bench/overhead to preload into a job of two
 * ranks, each of one thread, under ob1.
 *
 *   -DCALLS     reads the cycle counter where a call begins and ends and where a message arrives,
 *               and stores that in a ring. A test is only counted.
 *   -DSTAMPS    has the kernel stamp what tcp writes, and reads each stamp into the ring.
 *
 * With neither, it does both.
 */
#ifndef _GNU_SOURCE
#    define _GNU_SOURCE
#endif

#include <mpi.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <linux/net_tstamp.h>

#if !defined(CALLS) && !defined(STAMPS)
#    define CALLS
#    define STAMPS
#endif

enum {
    RING_WORDS = (4 << 20) / sizeof(uint64_t),
    PAGE_WORDS = 4096 / sizeof(uint64_t),
    AHEAD_WORDS = 128,
};

static _Alignas(64) volatile uint64_t ring[RING_WORDS + AHEAD_WORDS];
static size_t head;

static inline void store(uint64_t first, uint64_t second)
{
    volatile uint64_t *slot = &ring[head];

    head = (head + 2) % RING_WORDS;
    __builtin_prefetch((const void *) &slot[AHEAD_WORDS], 1);
    slot[0] = first;
    slot[1] = second;
}

#ifdef CALLS
static volatile uint64_t tests;

static inline uint64_t cycles(void)
{
#    ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#    else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
#    endif
}

/* A call takes 16 bytes: when it began, how long it took, and a word that stands for the rest. */
#    define TIMED(name, parameters, ...)                                                           \
        int MPI_##name parameters                                                                  \
        {                                                                                          \
            const uint64_t begin = cycles();                                                       \
            const int result = PMPI_##name(__VA_ARGS__);                                           \
            store(begin, (cycles() - begin) << 32 | result);                                       \
            return result;                                                                         \
        }
#    define ENVELOPE int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm

TIMED(Send, (const void *data, ENVELOPE), data, count, type, peer, tag, comm)
TIMED(Recv, (void *data, ENVELOPE, MPI_Status *status), data, count, type, peer, tag, comm, status)
TIMED(Isend, (const void *data, ENVELOPE, MPI_Request *request), data, count, type, peer, tag, comm,
      request)
TIMED(Irecv, (void *data, ENVELOPE, MPI_Request *request), data, count, type, peer, tag, comm,
      request)
TIMED(Wait, (MPI_Request * request, MPI_Status *status), request, status)
TIMED(Waitall, (int count, MPI_Request *requests, MPI_Status *statuses), count, requests, statuses)

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    tests++;
    return PMPI_Test(request, flag, status);
}

int MPI_Testany(int count, MPI_Request *requests, int *index, int *flag, MPI_Status *status)
{
    tests++;
    return PMPI_Testany(count, requests, index, flag, status);
}

/* The BTLs' table of receivers. Open MPI 5 passes only two of the arguments. */
typedef void receiver_t(void *btl, uintptr_t tag, void *fragment, void *data);
extern struct {
    receiver_t *receiver;
    void *data;
} mca_btl_base_active_message_trigger[];

enum {
    OB1_MATCH_TAG = 65
};

static receiver_t *ob1_receiver;

/* An arrival's reading also serves as its request's completion. */
static void arrive(void *btl, uintptr_t tag, void *fragment, void *data)
{
    store(cycles(), tag);
    ob1_receiver(btl, tag, fragment, data);
}
#endif

#ifdef STAMPS
enum {
    BATCH = 64,
    LONG_BYTES = 32 << 10, /* A shorter fragment may share a packet, and so its stamp. */
};

/* PMIx has a connection too, which another thread writes. */
static __thread __attribute__((tls_model("initial-exec"))) bool is_rank;
static int stamped_fd = -1;
static unsigned unread; /* Writes since the last reading. */
static uint32_t written_end;
static uint32_t stamped_end;

static void read_stamps(unsigned most)
{
    static struct mmsghdr messages[BATCH];
    static _Alignas(struct cmsghdr) char controls[BATCH][128];

    for (unsigned i = 0; i < most; i++) {
        messages[i].msg_hdr.msg_control = controls[i];
        messages[i].msg_hdr.msg_controllen = sizeof(controls[i]);
    }
    const int count = recvmmsg(stamped_fd, messages, most, MSG_ERRQUEUE | MSG_DONTWAIT, NULL);
    for (int i = 0; i < count; i++) {
        const char *data = (const char *) CMSG_DATA((struct cmsghdr *) controls[i]);
        const struct timespec *time = (const void *) data;
        const struct sock_extended_err *error
            = (const void *) (data + CMSG_SPACE(sizeof(struct scm_timestamping)));
        stamped_end = error->ee_data + 1;
        store(time->tv_sec << 32 | time->tv_nsec, stamped_end);
    }
    unread = 0;
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    const int flags = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE
                      | SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY;

    if (is_rank && stamped_fd < 0
        && 0 == setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof(flags))) {
        stamped_fd = fd;
    }
    if (!is_rank || fd != stamped_fd) {
        return syscall(SYS_writev, fd, iovec, count);
    }
    const struct msghdr message = {.msg_iov = (struct iovec *) iovec, .msg_iovlen = count};
    const ssize_t sent = sendmsg(fd, &message, iovec[count - 1].iov_len < LONG_BYTES ? 0 : MSG_EOR);
    written_end += sent > 0 ? sent : 0;
    if (sent > 0 && ++unread == BATCH) {
        read_stamps(unread);
    }
    return sent;
}

extern int __poll(struct pollfd *fds, nfds_t nfds, int timeout);

/* Stamps are read when the rank only waits. The event loop never hears of them. */
int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    int ready = __poll(fds, nfds, timeout);

    for (nfds_t i = 0; is_rank && ready > 0 && i < nfds; i++) {
        if (fds[i].fd == stamped_fd && 0 != (fds[i].revents & POLLERR)) {
            fds[i].revents &= ~POLLERR;
            if (0 == fds[i].revents) {
                read_stamps(0 == unread ? BATCH : unread);
                ready--;
            }
        }
    }
    return ready;
}

/* A floor that had left stamps unread would be too low. */
int MPI_Finalize(void)
{
    read_stamps(BATCH);
    if (stamped_fd < 0 || (int32_t) (written_end - stamped_end) > 0) {
        (void) fputs("floor: the last bytes have no stamp\n", stderr);
        PMPI_Abort(MPI_COMM_WORLD, 1);
    }
    return PMPI_Finalize();
}
#endif

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    const int result = PMPI_Init_thread(argc, argv, required, provided);

    for (size_t i = 0; i < RING_WORDS; i += PAGE_WORDS) {
        ring[i] = 0;
    }
#ifdef CALLS
    ob1_receiver = mca_btl_base_active_message_trigger[OB1_MATCH_TAG].receiver;
    mca_btl_base_active_message_trigger[OB1_MATCH_TAG].receiver = arrive;
#endif
#ifdef STAMPS
    is_rank = true;
#endif
    return result;
}

int MPI_Init(int *argc, char ***argv)
{
    int provided;
    return MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}
