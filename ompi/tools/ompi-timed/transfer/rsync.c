/* Runs rsync with `ompi-timed connect` as its only way to the other host. */
#include "copy.h"

#include "../tool.h"
#include "ssh.h"
#include "tally.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define DAEMON_PORT "873"

/* An unfinished file waits in this folder, so that none has its real name before it is whole. */
#define PARTIAL_OPTION "--partial-dir=.timed-partial"

/* Adds an argument to a shell's command by way of a variable, which no shell reads as code. */
static void add_argument(char **command, const char *prefix, const char *name, const char *value)
{
    if (NULL == value) {
        return;
    }
    char *variable = text_of("TIMED_COPY_%s", name);
    char *longer = text_of("%s%s\"$%s\"", *command, prefix, variable);
    setenv(variable, value, 1);
    free(variable);
    free(*command);
    *command = longer;
}

/* ssh and rsync both give it to a shell. */
static char *connect_command_line(const gated_t *gated, const destination_t *destination)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *rate = text_of("%" PRIu64 "B", gated->min_rate);
    char *command = text_of("%s", "");

    add_argument(&command, "", "PROGRAM", NULL == self ? "ompi-timed" : self);
    add_argument(&command, " connect --dir ", "DIR", gated->dir);
    add_argument(&command, " --min-rate ", "RATE", rate);
    add_argument(&command, " --rail ", "RAIL", gated->rail);
    add_argument(&command, " --bind ", "ADDRESS", destination->address);
    add_argument(&command, " ", "FAMILY", destination->family);
    add_argument(&command, " -- ", "HOST", destination->host);
    add_argument(&command, " ", "PORT", destination->port);
    free(rate);
    free(self);
    return command;
}

static const char *setting(const char *variable)
{
    const char *value = getenv(variable);
    return NULL == value || '\0' == *value ? NULL : value;
}

static void route_to_daemon(const arguments_t *arguments, destination_t *destination)
{
    static const char *const bypasses[] = {"RSYNC_CONNECT_PROG", "RSYNC_PROXY"};

    for (size_t i = 0; i < sizeof(bypasses) / sizeof(bypasses[0]); i++) {
        if (NULL != setting(bypasses[i])) {
            say("%s is set, which would bypass the gate. Unset it.", bypasses[i]);
            exit(EXIT_FAILURE);
        }
    }
    destination->host = arguments->remote.host;
    destination->port = NULL != arguments->remote.port ? arguments->remote.port
                        : NULL != arguments->port      ? arguments->port
                                                       : DAEMON_PORT;
    char *proxy = connect_command_line(&arguments->gated, destination);
    char *program = text_of("exec %s", proxy);
    setenv("RSYNC_CONNECT_PROG", program, 1);
    free(program);
    free(proxy);
}

static void route_by_ssh(const arguments_t *arguments, destination_t *destination, words_t *command)
{
    const char *text = NULL != arguments->shell ? arguments->shell : setting("RSYNC_RSH");
    words_t shell = {0};

    words_split(&shell, NULL == text ? "ssh" : text);
    if (0 == shell.count) {
        refuse("the remote shell cannot be empty.");
    }
    ssh_find_destination(&shell, &arguments->remote, destination);
    char *proxy = connect_command_line(&arguments->gated, destination);
    char *through = ssh_through(&shell, destination, proxy);
    /* With -s, names go in rsync's protocol and not by way of the remote shell. */
    WORDS_ADD(command, "-s", "-e", through);
    unsetenv("RSYNC_OLD_ARGS");
    free(through);
    free(proxy);
    words_clear(&shell);
}

static void build(const arguments_t *arguments, bool shows_progress, words_t *command)
{
    destination_t destination = {.address = arguments->address, .family = arguments->family};

    WORDS_ADD(command, "rsync", "-rlpt", arguments->sets_partial ? NULL : PARTIAL_OPTION);
    if (shows_progress && !arguments->progress) {
        WORDS_ADD(command, "--info=progress2");
    }
    if (arguments->remote.is_daemon && NULL == arguments->shell) {
        route_to_daemon(arguments, &destination);
    } else {
        route_by_ssh(arguments, &destination, command);
    }
    words_append(command, &arguments->options, 0);
    WORDS_ADD(command, "--");
    words_append(command, &arguments->operands, 0);
}

static void wake(int number)
{
    (void) number;
}

/* Returns rsync's status as waitpid() gives it. */
static int run(const words_t *command, const tally_t *tally, int64_t start_ns, bool reports)
{
    const pid_t parent = getpid();
    sigset_t all;
    sigset_t before;
    int status;

    /* Signals are taken only while we sleep, so none comes between a look and the sleep. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    const pid_t child = fork();
    if (child < 0) {
        say("cannot run rsync: %s.", strerror(errno));
        exit(EXIT_FAILURE);
    }
    if (0 == child) {
        /* If we are killed, rsync puts away what it has for the next time, and ends too. */
        if (0 != prctl(PR_SET_PDEATHSIG, SIGTERM) || parent != getppid()) {
            _exit(EXIT_FAILURE);
        }
        sigprocmask(SIG_SETMASK, &before, NULL);
        words_exec(command);
    }
    gated_catch_signals();
    (void) signal(SIGCHLD, wake);
    while (child != waitpid(child, &status, WNOHANG)) {
        const struct timespec period = {.tv_sec = TALLY_EVERY_NS / 1000000000};
        if (0 == ppoll(NULL, 0, &period, &before) && reports && tally->begun) {
            tally_say(tally, start_ns, false);
        }
        if (0 != gated_signal) {
            kill(child, SIGTERM);
        }
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

int copy_with_rsync(const arguments_t *arguments)
{
    const bool shows_progress = !arguments->quiet && isatty(STDOUT_FILENO);
    words_t command = {0};

    /* A wrong --rail or --dir is better found now than by a proxy that ssh has started. */
    timed_gate_close(gated_open_gate(&arguments->gated));
    (void) signal(SIGCHLD, SIG_DFL);
    build(arguments, shows_progress, &command);

    const tally_t *tally = tally_share();
    const int64_t start_ns = monotonic_ns();
    const int status = run(&command, tally, start_ns, !arguments->quiet && !shows_progress);
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    words_clear(&command);

    if (tally->begun && !arguments->quiet) {
        tally_say(tally, start_ns, true);
    }
    if (0 == code && !tally->begun) {
        say("rsync did not connect through the gate, so whatever it moved did not yield to MPI.");
        return EXIT_FAILURE;
    }
    if (0 != code && WORDS_NOT_RUN != code) {
        say("rsync ended with status %d.%s", code,
            tally->bytes > 0 ? " The same command resumes the copy." : "");
    }
    /* These are rsync's codes for a wrong call and for its two time-outs. */
    return 0 == code                    ? EXIT_SUCCESS
           : 1 == code && !tally->begun ? EXIT_USAGE
           : 30 == code || 35 == code   ? EXIT_TIMEOUT
                                        : EXIT_FAILURE;
}
