#include "source/hosts/channel.h"

#include "opal/timed/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

int timed_channel_init(timed_channel_t *channel, const char *const *command)
{
    size_t count = 0;

    while (NULL != command[count]) {
        count++;
    }
    *channel
        = (timed_channel_t){.command = calloc(count + 1, sizeof(char *)), .fd = -1, .errors = -1};
    for (size_t i = 0; NULL != channel->command && i < count; i++) {
        if (NULL == (channel->command[i] = strdup(command[i]))) {
            return -ENOMEM;
        }
    }
    return NULL == channel->command ? -ENOMEM : 0;
}

/* In a session of its own it has no terminal to prompt on, and Ctrl-C leaves us a last look. */
static _Noreturn void become(char **command, int fd, int errors, pid_t parent)
{
    sigset_t none;

    for (int number = 1; number < NSIG; number++) {
        (void) signal(number, SIG_DFL);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (setsid() >= 0 && 0 == prctl(PR_SET_PDEATHSIG, SIGTERM) && parent == getppid()
        && dup2(fd, STDIN_FILENO) >= 0 && dup2(fd, STDOUT_FILENO) >= 0
        && dup2(errors, STDERR_FILENO) >= 0) {
        execvp(command[0], command);
    }
    const char *parts[] = {"cannot run ", command[0], ": ", strerror(errno)};
    for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++) {
        (void) !write(errors, parts[i], strlen(parts[i]));
    }
    _exit(EXIT_FAILURE);
}

static void close_end(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
    }
    *fd = -1;
}

int timed_channel_start(timed_channel_t *channel)
{
    const pid_t parent = getpid();
    int ends[2] = {-1, -1};
    int errors[2] = {-1, -1};
    pid_t pid = -1;

    if (0 == socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
        && 0 == socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, errors) && 0 == (pid = fork())) {
        become(channel->command, ends[1], errors[1], parent);
    }
    const int rc = pid < 0 ? -errno : 0;
    close_end(&ends[1]);
    close_end(&errors[1]);
    if (0 != rc) {
        close_end(&ends[0]);
        close_end(&errors[0]);
        return rc;
    }
    channel->pid = pid;
    channel->fd = ends[0];
    channel->errors = errors[0];
    return 0;
}

/* Returns 0 if nothing has come, and -1 at the end. */
static ssize_t receive(int fd, char *bytes, size_t room)
{
    const ssize_t count = recv(fd, bytes, room, MSG_DONTWAIT);

    return count > 0 ? count : count < 0 && (EAGAIN == errno || EINTR == errno) ? 0 : -1;
}

bool timed_channel_read(timed_channel_t *channel, timed_line_taker_t *take, void *context)
{
    char bytes[64 << 10];
    const ssize_t count = receive(channel->fd, mempcpy(bytes, channel->line, channel->held),
                                  sizeof(bytes) - channel->held);
    if (count < 0) {
        return false;
    }
    char *const end = bytes + channel->held + count;
    char *line = bytes;
    for (char *next; NULL != (next = memchr(line, '\n', (size_t) (end - line))); line = next + 1) {
        *next = '\0';
        take(context, line, (size_t) (next - line));
    }
    /* No line of an agent's is too long to hold. */
    channel->held = (size_t) (end - line) <= sizeof(channel->line) ? (size_t) (end - line) : 0;
    memcpy(channel->line, line, channel->held);
    return true;
}

void timed_channel_read_errors(timed_channel_t *channel)
{
    char bytes[16 << 10];
    const ssize_t count = channel->errors < 0 ? 0 : receive(channel->errors, bytes, sizeof(bytes));
    size_t length = strlen(channel->last_words);

    for (ssize_t i = 0; i < count; i++) {
        const bool ends = '\n' == bytes[i] || '\r' == bytes[i];

        length = channel->has_said_all && !ends ? 0 : length;
        channel->has_said_all = ends;
        if (!ends && length + 1 < sizeof(channel->last_words)) {
            channel->last_words[length++] = bytes[i];
            channel->last_words[length] = '\0';
        }
    }
    if (count < 0) {
        close_end(&channel->errors);
    }
}

void timed_channel_hang_up(timed_channel_t *channel, bool told)
{
    /* It may not have made its group yet. Until it is reaped, no other process has its number. */
    if (told && channel->fd >= 0 && 0 != kill(-channel->pid, SIGTERM)) {
        kill(channel->pid, SIGKILL);
    }
    close_end(&channel->fd);
}

void timed_channel_clear(timed_channel_t *channel, int64_t deadline_ns)
{
    timed_channel_hang_up(channel, true);
    while (0 != channel->pid && 0 == waitpid(channel->pid, NULL, WNOHANG)) {
        if (timed_monotonic_ns() >= deadline_ns) {
            kill(-channel->pid, SIGKILL);
            kill(channel->pid, SIGKILL);
            waitpid(channel->pid, NULL, 0);
            break;
        }
        usleep(1000);
    }
    close_end(&channel->errors);
    for (char **word = channel->command; NULL != word && NULL != *word; word++) {
        free(*word);
    }
    free(channel->command);
}
