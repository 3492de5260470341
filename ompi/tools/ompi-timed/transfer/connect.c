/* ompi-timed connect */
#include "../tool.h"
#include "../values.h"
#include "family.h"
#include "gated.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define BUFFER_BYTES (256 << 10)

/* ssh may not be run for milliseconds on a busy host. Its usual pipe holds half of one. */
#define PIPE_BYTES (1 << 20)

static const char reading[] = "read the input";
static const char writing[] = "write the output";

typedef struct {
    const char *host;
    const char *port;
    const char *local; /* The address to connect from, or NULL. */
    int family;
} peer_t;

/* One direction: it is filled when it is empty. */
typedef struct {
    char data[BUFFER_BYTES];
    size_t start;
    size_t end;
    bool ended;
} stream_t;

typedef struct {
    timed_pace_t *pace;
    int fd;
    int output_flags;
    bool has_min_rate;
    stream_t up;
    stream_t down;
} relay_t;

static struct addrinfo *resolve(const char *host, const char *port, int family)
{
    const struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    const int rc = getaddrinfo(host, port, &hints, &found);

    if (EAI_SERVICE == rc) {
        refuse("PORT is a number from 1 to 65535 or a service's name, not '%s'.", port);
    }
    if (0 != rc) {
        say("cannot find the address of '%s': %s.", host,
            EAI_SYSTEM == rc ? strerror(errno) : gai_strerror(rc));
        exit(EXIT_FAILURE);
    }
    return found;
}

static int open_socket(const peer_t *peer)
{
    struct addrinfo *local = NULL == peer->local ? NULL : resolve(peer->local, NULL, peer->family);
    struct addrinfo *all
        = resolve(peer->host, peer->port, NULL == local ? peer->family : local->ai_family);
    int fd = -1;
    int error = 0;

    for (const struct addrinfo *one = all; NULL != one && fd < 0; one = one->ai_next) {
        fd = socket(one->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0 || (NULL != local && 0 != bind(fd, local->ai_addr, local->ai_addrlen))
            || 0 != connect(fd, one->ai_addr, one->ai_addrlen)) {
            error = errno;
            close(fd);
            fd = -1;
        }
    }
    freeaddrinfo(all);
    if (NULL != local) {
        freeaddrinfo(local);
    }
    if (fd < 0) {
        say("cannot connect to %s port %s: %s.", peer->host, peer->port, strerror(error));
        exit(EXIT_FAILURE);
    }
    /* ssh cannot ask for this on a socket that it does not have. */
    (void) setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    return fd;
}

static bool is_empty(const stream_t *stream)
{
    return stream->start == stream->end;
}

/* These take the result of a read or a write, with errors negative, and return a lasting error. */
static int fill(stream_t *stream, ssize_t bytes)
{
    stream->start = 0;
    stream->end = bytes > 0 ? (size_t) bytes : 0;
    stream->ended = 0 == bytes;
    return bytes >= 0 || -EAGAIN == bytes || -EINTR == bytes ? 0 : (int) bytes;
}

static int drain(stream_t *stream, ssize_t bytes)
{
    stream->start += bytes > 0 ? (size_t) bytes : 0;
    return bytes >= 0 || -EAGAIN == bytes || -EINTR == bytes ? 0 : (int) bytes;
}

static ssize_t with_errno(ssize_t result)
{
    return result < 0 ? -errno : result;
}

/* The reader must see the end, also where the output is one socket with the input. */
static void end_output(relay_t *relay)
{
    (void) fcntl(STDOUT_FILENO, F_SETFL, relay->output_flags);
    (void) shutdown(STDOUT_FILENO, SHUT_WR);
    const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDOUT_FILENO);
    close(null);
    relay->up.ended = relay->up.ended || isatty(STDIN_FILENO);
}

/* These return what failed, with the error in `rc`, or NULL. */
static const char *move_up(relay_t *relay, bool readable, int *rc)
{
    stream_t *up = &relay->up;

    if (readable) {
        if (0 != (*rc = fill(up, with_errno(read(STDIN_FILENO, up->data, sizeof(up->data)))))) {
            return reading;
        }
        if (up->ended) {
            (void) shutdown(relay->fd, SHUT_WR);
        }
    }
    *rc = drain(up, timed_pace_send(relay->pace, up->data + up->start, up->end - up->start, 0));
    return 0 == *rc ? NULL : "send";
}

static const char *move_down(relay_t *relay, int *rc)
{
    stream_t *down = &relay->down;

    if (is_empty(down) && !down->ended) {
        if (0 != (*rc = fill(down, timed_pace_recv(relay->pace, down->data, BUFFER_BYTES, 0)))) {
            return "receive";
        }
        if (down->ended) {
            end_output(relay);
        }
    }
    if (!is_empty(down)) {
        *rc = drain(down, with_errno(write(STDOUT_FILENO, down->data + down->start,
                                           down->end - down->start)));
    }
    return 0 == *rc ? NULL : writing;
}

/* Returns whether there is input to read. */
static bool wait_for_work(const relay_t *relay)
{
    short events = (is_empty(&relay->up) ? 0 : POLLOUT)
                   | (is_empty(&relay->down) && !relay->down.ended ? POLLIN : 0);
    const struct timespec timeout = {.tv_nsec = timed_pace_poll(relay->pace, &events)};
    struct pollfd ready[] = {
        {.fd = is_empty(&relay->up) && !relay->up.ended ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = is_empty(&relay->down) ? -1 : STDOUT_FILENO, .events = POLLOUT},
        {.fd = 0 == events ? -1 : relay->fd, .events = events},
    };

    return ppoll(ready, sizeof(ready) / sizeof(ready[0]), &timeout, NULL) > 0
           && 0 != ready[0].revents;
}

static int relay_all(relay_t *relay)
{
    const timed_pace_status_t *status = timed_pace_status(relay->pace);
    tally_t *tally = tally_find();
    const char *failed = NULL;
    int rc = 0;

    /* It takes the place of ssh's own keep-alive, which cannot tell a held peer from a dead one. */
    (void) setsockopt(relay->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &tally->patience_ms,
                      sizeof(tally->patience_ms));
    (void) fcntl(STDIN_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
    (void) fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
    /* A full output must not hold up the other direction, on which its reader may be waiting. */
    relay->output_flags = fcntl(STDOUT_FILENO, F_GETFL);
    (void) fcntl(STDOUT_FILENO, F_SETFL, relay->output_flags | O_NONBLOCK);
    while (NULL == failed && 0 == gated_signal && !(relay->up.ended && relay->down.ended)) {
        failed = move_up(relay, wait_for_work(relay), &rc);
        failed = NULL != failed ? failed : move_down(relay, &rc);
        gated_explain(tally, status);
        tally_update(tally, status);
        family_follow(tally, status, status->rests && !relay->has_min_rate);
    }
    family_release();
    (void) fcntl(STDOUT_FILENO, F_SETFL, relay->output_flags);
    /* That our caller has left is no failure, as for the other commands. */
    if (NULL == failed
        || ((-EPIPE == rc || -ECONNRESET == rc) && (reading == failed || writing == failed))) {
        return EXIT_SUCCESS;
    }
    say("cannot %s: %s.", failed, strerror(-rc));
    return EXIT_FAILURE;
}

/* getaddrinfo() would take a number that is too large modulo 65536. */
static const char *value_port(char *text)
{
    char *end;
    const long number = strtol(text = value_name("PORT", text), &end, 10);
    if ('\0' == *end && (number < 1 || number > UINT16_MAX)) {
        refuse("PORT is a number from 1 to 65535 or a service's name, not '%s'.", text);
    }
    return text;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"bind", required_argument, NULL, 'b'},
        {"ipv4", no_argument, NULL, '4'},
        {"ipv6", no_argument, NULL, '6'},
        PACE_OPTIONS,
        HELP_OPTION,
        {0},
    };
    static relay_t relay;
    gated_t gated = {.dir = source_default_dir()};
    peer_t peer = {.family = AF_UNSPEC};
    int operands = 0;

    for (int option; 0 < (option = next_argument(argc, argv, "46", options));) {
        if (OPERAND == option && 0 == operands++) {
            peer.host = value_name("HOST", optarg);
        } else if (OPERAND == option) {
            peer.port = value_port(optarg);
        } else if ('b' == option) {
            peer.local = value_name("--bind", optarg);
        } else if (!gated_take_option(&gated, option, optarg)) {
            peer.family = '4' == option ? AF_INET : AF_INET6;
        }
    }
    if (2 != operands) {
        refuse("connect takes a HOST and a PORT.");
    }
    if (fcntl(STDIN_FILENO, F_GETFD) < 0 || fcntl(STDOUT_FILENO, F_GETFD) < 0) {
        refuse("connect needs its standard input and output to be open.");
    }
    relay.fd = open_socket(&peer);
    gated_catch_signals();
    relay.pace = gated_open_pace(&gated, relay.fd);
    relay.has_min_rate = 0 != gated.min_rate;
    const int status = relay_all(&relay);
    timed_pace_close(relay.pace);
    close(relay.fd);
    return gated_finish(status);
}

const command_t connect_command = {
    .name = "connect",
    .summary = "join standard input and output to a TCP port, in MPI's gaps",
    .help = "Usage: ompi-timed connect [OPTION...] HOST PORT\n"
            "Carries standard input and output over TCP while MPI leaves the connection's rail\n"
            "free. It ends when both directions have.\n\n" MIN_RATE_HELP
            "  --rail NAME      yield on this rail instead, as for a tunnel that runs over it\n"
            "  --bind ADDRESS   connect from this address\n"
            "  -4, --ipv4; -6, --ipv6\n"
            "                   use only such addresses\n" DIR_HELP "\nExample:\n"
            "  tar c ckpt | ssh -S none -o ProxyCommand='ompi-timed connect %h %p' io1 tar x\n",
    .run = run,
};
