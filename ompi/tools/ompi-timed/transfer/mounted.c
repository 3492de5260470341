/*
 * rsync's two halves run here, and the stream between them goes through us in pieces. The page
 * cache of Lustre or NFS would send whenever it liked, so each piece is flushed before the next.
 */
#include "mounted.h"

#include "../tool.h"
#include "child.h"
#include "family.h"
#include "rsync.h"
#include "writers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_NS 100000000

/* Where rsync is slower than the link, as with small files, the gate is still asked this often. */
#define MIN_PIECE_NS 500000
#define MAX_PIECE_NS 4000000

#define BUFFER_BYTES (64 << 10)

typedef struct {
    timed_pace_t *pace;
    tally_t *tally;
    pid_t server; /* It forks the process that writes the files. */
    int to_server;
    char buffer[BUFFER_BYTES];
    size_t start;
    size_t end;
    bool ended;
    /* The file that is being written, under its name at the time. */
    int file;
    char name[PATH_MAX];
} relay_t;

void mounted_route(const gated_t *gated, const char *self, words_t *options)
{
    char *rate = text_of("%" PRIu64, gated->min_rate);
    words_t shell = {0};

    WORDS_ADD(&shell, self, "copy", MOUNTED_SHELL_OPTION, gated->dir,
              NULL == gated->rail ? "" : gated->rail, rate);
    char *text = words_join(&shell);
    /* As between any two paths, the old file is not read. Its blocks would cross the link too. */
    WORDS_ADD(options, "-e", text, "--whole-file");
    if (rsync_has_option("--fsync")) {
        WORDS_ADD(options, "--fsync");
    } else {
        say("this rsync is older than 3.2.4, so the end of each file stays in the page cache, "
            "which Lustre may send in MPI's time.");
    }
    /* No shell reads the arguments, so rsync must leave them as they are. */
    setenv("RSYNC_OLD_ARGS", "2", 1);
    setenv("RSYNC_PROTECT_ARGS", "0", 1);
    free(text);
    free(rate);
    words_clear(&shell);
}

/* Returns false if that end is not ready by the deadline. The receiver's end is the last to close.
 */
static bool await(relay_t *relay, bool reads, int64_t end_ns)
{
    const int64_t left_ns = end_ns - monotonic_ns();
    struct pollfd ends[] = {{.fd = relay->to_server, .events = reads ? 0 : POLLOUT},
                            {.fd = reads ? STDIN_FILENO : -1, .events = POLLIN}};

    if (left_ns <= 0 || ppoll(ends, 2, &(struct timespec){.tv_nsec = left_ns}, NULL) <= 0) {
        return false;
    }
    relay->ended = 0 != (ends[0].revents & POLLERR);
    return !relay->ended;
}

static size_t forward(relay_t *relay, size_t piece, int64_t end_ns)
{
    size_t moved = 0;

    while (moved < piece && !relay->ended) {
        const bool reads = relay->start == relay->end;
        if (!await(relay, reads, end_ns)) {
            break;
        }
        const ssize_t bytes = reads ? read(STDIN_FILENO, relay->buffer, BUFFER_BYTES)
                                    : write(relay->to_server, relay->buffer + relay->start,
                                            MIN(relay->end - relay->start, piece - moved));
        if (bytes <= 0) {
            /* Whichever half has failed says why. */
            relay->ended = 0 == bytes || (EAGAIN != errno && EINTR != errno);
        } else if (reads) {
            relay->start = 0;
            relay->end = (size_t) bytes;
        } else {
            relay->start += (size_t) bytes;
            moved += (size_t) bytes;
        }
    }
    return moved;
}

/* Opening it anew for each piece would cost a request to the server. */
static void take_file(void *context, int fds, const char *fd)
{
    relay_t *relay = context;
    char name[PATH_MAX] = "";
    struct stat file;

    if (strtol(fd, NULL, 10) <= STDERR_FILENO || readlinkat(fds, fd, name, sizeof(name) - 1) < 0
        || '/' != *name || 0 == strcmp(name, relay->name) || 0 != fstatat(fds, fd, &file, 0)
        || !S_ISREG(file.st_mode)) {
        return;
    }
    close(relay->file);
    relay->file = openat(fds, fd, O_RDONLY | O_CLOEXEC);
    memcpy(relay->name, name, sizeof(name));
}

static bool flush(relay_t *relay)
{
    const pid_t receiver = family_child_of(relay->tally, relay->server);

    if (0 != receiver) {
        writers_visit(receiver, take_file, relay);
    }
    if (relay->file < 0) {
        return true;
    }
    if (0 != fdatasync(relay->file) && EINVAL != errno && ESTALE != errno) {
        say("cannot write %s: %s.", relay->name, strerror(errno));
        return false;
    }
    /* The job has better uses for this host's memory. */
    (void) posix_fadvise(relay->file, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

/* A half that is stopped does not see that the other has gone. */
static bool has_lost_a_half(const relay_t *relay)
{
    struct pollfd ends[] = {{.fd = STDIN_FILENO}, {.fd = relay->to_server}};
    return poll(ends, 2, 0) > 0;
}

/* Returns the size of the next piece, or 0 if there is none yet. */
static size_t begin_piece(relay_t *relay)
{
    const timed_pace_status_t *status = timed_pace_status(relay->pace);
    ssize_t piece = timed_pace_begin(relay->pace, TIMED_PACE_MAX_PIECE_BYTES, 0);

    if (piece < 0) {
        family_follow(relay->tally, status, true);
        piece = timed_pace_begin(relay->pace, TIMED_PACE_MAX_PIECE_BYTES, PATIENCE_NS);
    }
    family_follow(relay->tally, status, piece < 0);
    gated_explain(relay->tally, status);
    tally_update(relay->tally, status);
    relay->ended = piece < 0 && has_lost_a_half(relay);
    return piece < 0 ? 0 : (size_t) piece;
}

static bool relay_all(relay_t *relay)
{
    bool is_flushed = true;

    while (is_flushed && !relay->ended && 0 == gated_signal) {
        const size_t piece = begin_piece(relay);
        if (0 == piece) {
            continue;
        }
        const int64_t promised_ns = timed_pace_status(relay->pace)->view->promised_ns;
        const int64_t length_ns = TIMED_ENDLESS_NS == promised_ns
                                      ? PATIENCE_NS
                                      : MAX(MIN(promised_ns, MAX_PIECE_NS), MIN_PIECE_NS);
        const size_t moved = forward(relay, piece, monotonic_ns() + length_ns);
        is_flushed = 0 == moved || flush(relay);
        timed_pace_end(relay->pace, moved);
    }
    tally_update(relay->tally, timed_pace_status(relay->pace));
    return is_flushed;
}

static void close_on_exec(void *unused, int fds, const char *name)
{
    const long fd = strtol(name, NULL, 10);

    (void) unused;
    (void) fds;
    if (fd > STDERR_FILENO) {
        (void) fcntl((int) fd, F_SETFD, FD_CLOEXEC);
    }
}

/* After ours, the arguments are those of any remote shell: a host and a command. */
int mounted_run_shell(int argc, char **argv)
{
    enum {
        DIR_AT = 2,
        RAIL_AT,
        RATE_AT,
        HOST_AT,
        COMMAND_AT
    };
    static relay_t relay = {.file = -1};
    words_t command = {0};
    int ends[2];

    if (argc <= COMMAND_AT || 0 != pipe2(ends, O_CLOEXEC)) {
        refuse("%s is for rsync to call.", MOUNTED_SHELL_OPTION);
    }
    const gated_t gated = {.dir = argv[DIR_AT],
                           .rail = '\0' == *argv[RAIL_AT] ? NULL : argv[RAIL_AT],
                           .min_rate = strtoull(argv[RATE_AT], NULL, 10)};

    /* What rsync was left by our caller is none of the receiver's files. */
    writers_visit(getpid(), close_on_exec, NULL);
    gated_catch_signals();
    words_add_all(&command, (const char *const *) argv + COMMAND_AT);
    /* It answers its other half directly, and ends at the end of its input. */
    relay.server = child_start(&command, (child_setup_t){.input = ends[0], .outlives = true});
    words_clear(&command);
    close(ends[0]);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    relay.to_server = ends[1];
    (void) fcntl(relay.to_server, F_SETFL, O_NONBLOCK);
    relay.tally = tally_find();
    relay.pace = gated_open_pace(&gated, -1);

    const bool is_flushed = relay_all(&relay);
    family_release();
    timed_pace_close(relay.pace);
    close(relay.file);
    close(relay.to_server);
    close(STDIN_FILENO);
    const int status = child_wait(relay.server, -1);
    return gated_finish(0 == status && !is_flushed ? EXIT_FAILURE : status);
}

bool mounted_keeps_nanoseconds(const char *path)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {1000000001, 123456789}};
    char *copy = text_of("%s", path);
    struct stat about;
    const bool is_folder = 0 == stat(path, &about) && S_ISDIR(about.st_mode);
    char *probe = text_of("%s/.ompi-timed.XXXXXX", is_folder ? path : dirname(copy));
    const int fd = mkostemp(probe, O_CLOEXEC);
    bool keeps = true;

    if (fd >= 0) {
        keeps = 0 != futimens(fd, times) || 0 != fstat(fd, &about)
                || times[1].tv_nsec == about.st_mtim.tv_nsec;
        close(fd);
        unlink(probe);
    }
    free(probe);
    free(copy);
    return keeps;
}
