/*
 * A cable with a delay, for kernels without netem.
 *
 *   relay DEVICE DEVICE MICROSECONDS
 *
 * It makes two TAP devices and goes into the background, where it passes each packet from one to
 * the other that much later. Large packets pass whole and without checksums, as on veth.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S 1000000000

struct packet {
    STAILQ_ENTRY(packet) link;
    int64_t due_ns;
    int device;
    size_t length;
    char bytes[];
};

/* All have the same delay, so both directions can wait in one queue. */
static STAILQ_HEAD(, packet) cable = STAILQ_HEAD_INITIALIZER(cable);

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t) now.tv_sec * NS_PER_S + now.tv_nsec;
}

static int make_device(const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
    const int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);

    (void) snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    if (device < 0 || 0 != ioctl(device, TUNSETIFF, &request)
        || 0 != ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6)) {
        err(1, "cannot make %s through /dev/net/tun", name);
    }
    return device;
}

static void take(int from, int to, int64_t due_ns)
{
    static char buffer[1 << 17];
    const ssize_t length = read(from, buffer, sizeof(buffer));

    if (length < 0 && EAGAIN == errno) {
        return;
    }
    struct packet *packet = length < 0 ? NULL : malloc(sizeof(*packet) + length);
    if (NULL == packet) {
        err(1, "cannot take a packet");
    }
    *packet = (struct packet){.due_ns = due_ns, .device = to, .length = length};
    memcpy(packet->bytes, buffer, length);
    STAILQ_INSERT_TAIL(&cable, packet, link);
}

/* Returns the time until the next packet is due, or -1 if there is none. */
static int64_t deliver(void)
{
    for (struct packet *packet; NULL != (packet = STAILQ_FIRST(&cable));) {
        const int64_t wait_ns = packet->due_ns - now_ns();
        if (wait_ns > 0) {
            return wait_ns;
        }
        /* A device that is still down refuses it with EIO. */
        if (write(packet->device, packet->bytes, packet->length) < 0 && EIO != errno) {
            err(1, "cannot deliver a packet");
        }
        STAILQ_REMOVE_HEAD(&cable, link);
        free(packet);
    }
    return -1;
}

int main(int argc, char **argv)
{
    if (4 != argc || '\0' == *argv[3] || '\0' != argv[3][strspn(argv[3], "0123456789")]) {
        errx(2, "takes two devices and a whole number of microseconds");
    }
    const int64_t delay_ns = atoll(argv[3]) * 1000;
    struct pollfd ends[2] = {{.fd = make_device(argv[1]), .events = POLLIN},
                             {.fd = make_device(argv[2]), .events = POLLIN}};

    /* daemon() would leave the session, and with it the ranks' scheduling group. */
    const pid_t child = fork();
    if (child < 0) {
        err(1, "fork");
    }
    if (child > 0) {
        return 0;
    }
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        const int64_t wait_ns = deliver();
        const struct timespec wait = {wait_ns / NS_PER_S, wait_ns % NS_PER_S};

        if (ppoll(ends, 2, wait_ns < 0 ? NULL : &wait, NULL) < 0) {
            err(1, "ppoll");
        }
        for (int i = 0; i < 2; i++) {
            if (0 != ends[i].revents) {
                take(ends[i].fd, ends[!i].fd, now_ns() + delay_ns);
            }
        }
    }
}
