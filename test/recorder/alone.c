/*
 * Drives the recorder with neither the BTL nor the hook, as a component named btl_alone. MPI only
 * sets OPAL up.
 *
 *   alone socket    writes to a socket of its own, and prints the wall clock around each write
 *   alone neglect   leaves a stamp in one socket, and keeps coming back to another
 *   alone sources   prints which wire sources claim each kind of message from the error queue
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed.h"
#include "opal/mca/common/timed/wire/sources.h"

#include <arpa/inet.h>
#include <mpi.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    WRITES = 20,
    WRITE_BYTES = 100,
};

static opal_common_timed_route_t route;

/* The helper's timer never ends here, as if the rank were never away. */
int timerfd_settime(int fd, int flags, const struct itimerspec *utmr, struct itimerspec *otmr)
{
    (void) fd, (void) flags, (void) utmr, (void) otmr;
    return 0;
}

static void describe(timed_status_page_t *page)
{
    timed_route_t description = {.btl = "own"};

    (void) page;
    opal_common_timed_route_set_rail("lo", &description);
    opal_common_timed_route_add(&route, &description, true);
}

static int world_size(void)
{
    return 1;
}

static bool never(void)
{
    return false;
}

/* Returns the sending end, or -1. The other end waits in the listener's queue. */
static int connect_to_self(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);

    return listener >= 0 && fd >= 0 && 0 == bind(listener, (struct sockaddr *) &address, length)
                   && 0 == listen(listener, 1)
                   && 0 == getsockname(listener, (struct sockaddr *) &address, &length)
                   && 0 == connect(fd, (struct sockaddr *) &address, length)
                   && 0 == setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int))
               ? fd
               : -1;
}

static const char zeroes[WRITE_BYTES];

static void post(opal_common_timed_socket_t *stream)
{
    timed_record_t record = {.type = TIMED_RECORD_FRAGMENT,
                             .route = route.index,
                             .flags = TIMED_FLAG_COMPLETE,
                             .peer = stream->peer,
                             .time_ns = opal_common_timed_route_now_ns(&route),
                             .fragment = {.bytes = WRITE_BYTES, .op = TIMED_OP_SEND}};

    opal_common_timed_socket_post(stream, &record, WRITE_BYTES);
    opal_common_timed_publish(&record, 1);
}

static bool write_one(opal_common_timed_socket_t *stream, int fd)
{
    _Atomic int64_t patience_ns = 10 * TIMED_NS_PER_S;

    post(stream);
    const long long before_ns = timed_clock_read_ns(CLOCK_REALTIME);
    const bool written = WRITE_BYTES == write(fd, zeroes, WRITE_BYTES);
    opal_common_timed_socket_written(stream, true);
    opal_common_timed_socket_flush(stream, &patience_ns);
    printf("%lld %lld\n", before_ns, (long long) timed_clock_read_ns(CLOCK_REALTIME));
    usleep(1000);
    return written;
}

static bool write_all(opal_common_timed_socket_t *stream, int fd)
{
    bool good = true;

    for (int i = 0; good && i < WRITES; i++) {
        good = write_one(stream, fd);
    }
    return good;
}

static bool neglect(opal_common_timed_socket_t *stream, int fd)
{
    static opal_common_timed_socket_t other = {.route = &route, .peer = 8};
    const int64_t deadline_ns = timed_monotonic_ns() + 20 * TIMED_NS_PER_S;
    bool good = 0 == opal_common_timed_socket_enable(&other, connect_to_self(), 0);

    post(stream);
    good = good && WRITE_BYTES == write(fd, zeroes, WRITE_BYTES);
    opal_common_timed_socket_written(stream, false);
    opal_common_timed_socket_watch(stream);
    while (good && opal_common_timed_socket_is_due(stream)) {
        opal_common_timed_socket_read(&other);
        good = timed_monotonic_ns() < deadline_ns;
    }
    opal_common_timed_socket_end(&other, OPAL_COMMON_TIMED_SOCKET_NONE);
    return good;
}

static bool observe_a_socket(bool (*use)(opal_common_timed_socket_t *stream, int fd))
{
    static const mca_base_component_t component
        = {.mca_project_name = "opal", .mca_type_name = "btl", .mca_component_name = "alone"};
    static const opal_common_timed_runtime_t runtime = {.observer.describe = describe,
                                                        .world_size = world_size,
                                                        .is_spawned = never,
                                                        .is_singleton = never,
                                                        .is_ending = never};
    static opal_common_timed_socket_t stream = {.route = &route, .peer = 7};

    opal_common_timed_register(&component, &runtime);
    if (!opal_common_timed_open(true)) {
        return false;
    }
    opal_common_timed_enable(NULL);
    opal_common_timed_start();
    const int fd = connect_to_self();
    const bool good
        = fd >= 0 && 0 == opal_common_timed_socket_enable(&stream, fd, 0) && use(&stream, fd);
    opal_common_timed_socket_end(&stream, OPAL_COMMON_TIMED_SOCKET_NONE);
    opal_common_timed_close();
    return good;
}

/* Each claim is printed as the number of its stamp and the time that it took. */
static void offer(const char *name, uint32_t type, long software_ns, long hardware_ns)
{
    const struct sock_extended_err error = {.ee_info = type};
    const struct scm_timestamping times
        = {{{.tv_nsec = software_ns}, {0}, {.tv_nsec = hardware_ns}}};

    printf("%s:", name);
    for (int i = 0; NULL != opal_common_timed_wire_sources[i]; i++) {
        const opal_common_timed_wire_source_t *source = opal_common_timed_wire_sources[i];
        if (NULL != source->time_of && 0 != source->time_of(&error, &times)) {
            printf(" %d=%d", source->stamp, (int) source->time_of(&error, &times));
        }
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    if (2 == argc && 0 == strcmp("sources", argv[1])) {
        offer("driver", SCM_TSTAMP_SND, 11, 0);
        offer("acknowledgement", SCM_TSTAMP_ACK, 22, 0);
        offer("hardware", SCM_TSTAMP_SND, 0, 33);
        offer("both", SCM_TSTAMP_SND, 11, 33);
        return 0;
    }
    MPI_Init(&argc, &argv);
    const bool passed
        = observe_a_socket(0 == strcmp("neglect", argv[argc - 1]) ? neglect : write_all);
    MPI_Finalize();
    return !passed;
}
