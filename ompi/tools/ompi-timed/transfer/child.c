#include "child.h"

#include "../tool.h"
#include "gated.h"
#include "tally.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NS_PER_S 1000000000

static _Noreturn void fail(const char *action)
{
    say("cannot %s: %s.", action, strerror(errno));
    exit(EXIT_FAILURE);
}

static void redirect(int from, int to)
{
    if (0 != from) {
        dup2(CHILD_NOTHING == from ? open("/dev/null", O_RDWR | O_CLOEXEC) : from, to);
    }
}

static _Noreturn void become(const words_t *command, child_setup_t setup, const sigset_t *mask)
{
    const int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);

    redirect(setup.input, STDIN_FILENO);
    redirect(setup.output, STDOUT_FILENO);
    redirect(setup.hides_errors ? CHILD_NOTHING : 0, STDERR_FILENO);
    if (setup.has_own_group) {
        setpgid(0, 0);
        (void) signal(SIGTTIN, SIG_IGN);
        (void) signal(SIGTTOU, SIG_IGN);
    }
    if (setup.is_idle) {
        (void) sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    }
    (void) signal(SIGPIPE, SIG_DFL);
    (void) signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (0 == gated_signal) {
        execvp(command->at[0], command->at);
        dup2(errors, STDERR_FILENO);
        say("cannot run %s: %s.", command->at[0], strerror(errno));
    }
    _exit(CHILD_NOT_RUN);
}

static void wake(int number)
{
    (void) number;
}

static volatile sig_atomic_t is_suspended;

static void note_suspension(int number)
{
    is_suspended = SIGTSTP == number;
}

/* Ctrl-Z reaches only our own group. */
static void suspend(pid_t group)
{
    is_suspended = false;
    kill(-group, SIGSTOP);
    (void) raise(SIGSTOP);
    kill(-group, SIGCONT);
}

pid_t child_start(const words_t *command, child_setup_t setup)
{
    const pid_t parent = getpid();
    sigset_t all;
    sigset_t before;

    (void) signal(SIGCHLD, wake);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    const pid_t child = fork();
    if (child < 0) {
        fail("start a program");
    }
    if (0 == child) {
        /* If we are killed, rsync puts away what it has for the next time, and ends too. */
        if (!setup.outlives && (0 != prctl(PR_SET_PDEATHSIG, SIGTERM) || parent != getppid())) {
            _exit(EXIT_FAILURE);
        }
        become(command, setup, &before);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    tally_note_child();
    return child;
}

int child_wait(pid_t child, int64_t timeout_ns)
{
    const int64_t end_ns = timeout_ns < 0 ? INT64_MAX : monotonic_ns() + timeout_ns;
    sigset_t all;
    sigset_t before;
    int status;
    pid_t ended;

    /* Signals are taken only while we sleep, so none comes between a look and the sleep. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    const sighandler_t on_suspension = signal(SIGTSTP, note_suspension);
    (void) signal(SIGTSTP, SIG_IGN == on_suspension ? SIG_IGN : note_suspension);
    while (0 == (ended = waitpid(child, &status, WNOHANG)) && monotonic_ns() < end_ns) {
        const int64_t sleep_ns = MAX(MIN(end_ns, tally_report()) - monotonic_ns(), 0);
        if (0 != gated_signal) {
            kill(child, SIGTERM);
            tally_end();
        }
        if (is_suspended) {
            suspend(child);
        }
        (void) ppoll(NULL, 0, &(struct timespec){sleep_ns / NS_PER_S, sleep_ns % NS_PER_S},
                     &before);
    }
    (void) signal(SIGTSTP, on_suspension);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child != ended ? -1 : WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

FILE *child_file(void)
{
    const int fd = memfd_create("ompi-timed", MFD_CLOEXEC);

    if (fd < 0) {
        fail("make a file in memory");
    }
    return must(fdopen(fd, "r+"));
}

/* The path of ssh's socket must be short, and is ssh's to expand, so this does not follow TMPDIR.
 */
static char scratch[] = "/tmp/ompi-timed.XXXXXX";
static words_t scratch_paths;

const char *child_scratch_path(void)
{
    if (0 == scratch_paths.count
        && (NULL == mkdtemp(scratch) || 0 != atexit(child_clear_scratch))) {
        fail("make a folder in /tmp");
    }
    char *path = text_of("%s/%zu", scratch, scratch_paths.count);
    WORDS_ADD(&scratch_paths, path);
    free(path);
    return scratch_paths.at[scratch_paths.count - 1];
}

void child_clear_scratch(void)
{
    for (size_t i = 0; i < scratch_paths.count; i++) {
        unlink(scratch_paths.at[i]);
    }
    if (scratch_paths.count > 0) {
        rmdir(scratch);
    }
    words_clear(&scratch_paths);
}

FILE *child_output(const words_t *command, child_setup_t setup, int *status)
{
    FILE *output = child_file();

    setup.input = CHILD_NOTHING;
    setup.output = fileno(output);
    *status = child_wait(child_start(command, setup), -1);
    rewind(output);
    return output;
}
