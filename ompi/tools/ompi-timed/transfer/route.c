#include "route.h"

#include "../tool.h"
#include "mounted.h"
#include "remote_names.h"
#include "ssh.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define DAEMON_PORT "873"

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

static const char *self(void)
{
    static char *path;

    path = NULL == path ? realpath("/proc/self/exe", NULL) : path;
    return NULL == path ? "ompi-timed" : path;
}

/* ssh and rsync both give it to a shell. */
static char *connect_command_line(const gated_t *gated, const destination_t *destination)
{
    char *rate = text_of("%" PRIu64 "B", gated->min_rate);
    char *command = text_of("%s", "");

    add_argument(&command, "", "PROGRAM", self());
    add_argument(&command, " connect --dir ", "DIR", gated->dir);
    add_argument(&command, " --min-rate ", "RATE", rate);
    add_argument(&command, " --rail ", "RAIL", gated->rail);
    add_argument(&command, " --bind ", "ADDRESS", destination->address);
    add_argument(&command, " ", "FAMILY", destination->family);
    add_argument(&command, " -- ", "HOST", destination->host);
    add_argument(&command, " ", "PORT", destination->port);
    free(rate);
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

/* Each run of rsync would ask again. Without a user's name, few daemons want one. */
static void ask_for_password(arguments_t *arguments)
{
    const int terminal = arguments->has_password_file || NULL != getenv("RSYNC_PASSWORD")
                             ? -1
                             : open("/dev/tty", O_RDWR | O_CLOEXEC);

    if (terminal >= 0 && NULL != arguments->remote.user && getpgrp() == tcgetpgrp(terminal)) {
        const char *password = getpass("Password: ");
        setenv("RSYNC_PASSWORD", NULL == password ? "" : password, 1);
    }
    arguments->may_prompt = terminal >= 0 && NULL == getenv("RSYNC_PASSWORD");
    if (terminal >= 0) {
        close(terminal);
    }
}

static bool route_by_ssh(const arguments_t *arguments, destination_t *destination, tally_t *tally,
                         words_t *options)
{
    const char *text = NULL != arguments->shell ? arguments->shell : setting("RSYNC_RSH");
    words_t shell = {0};

    words_split(&shell, NULL == text ? "ssh" : text);
    if (0 == shell.count) {
        refuse("the remote shell cannot be empty.");
    }
    ssh_find_destination(&shell, &arguments->remote, destination);
    tally->patience_ms = destination->patience_ms;
    char *proxy = connect_command_line(&arguments->gated, destination);
    const bool is_open = ssh_open_master(&shell, &arguments->remote, destination, proxy);
    char *through = ssh_through(&shell, destination, proxy);
    WORDS_ADD(options, "-e", through);
    free(through);
    free(proxy);
    words_clear(&shell);
    return is_open;
}

bool route_open(arguments_t *arguments, tally_t *tally, words_t *options)
{
    destination_t destination = {.address = arguments->address, .family = arguments->family};

    if (NULL == arguments->remote.host) {
        mounted_route(&arguments->gated, self(), options);
        /* The stream must be as large as what crosses the link, and its arguments be plain. */
        WORDS_ADD(&arguments->options, "--no-z", "--no-s");
        /* -P must not give an unfinished file its name, and one option is for both halves. */
        WORDS_ADD(&arguments->options, arguments->sets_partial ? NULL : "--no-partial");
        WORDS_ADD(&arguments->options, arguments->fakes_root ? "-M--fake-super" : NULL);
        return true;
    }
    if (!arguments->remote.is_daemon) {
        remote_names_protect(arguments, options);
    } else {
        ask_for_password(arguments);
    }
    WORDS_ADD(options, "--rsync-path", arguments->program);
    if (arguments->remote.is_daemon && NULL == arguments->shell) {
        route_to_daemon(arguments, &destination);
        return true;
    }
    return route_by_ssh(arguments, &destination, tally, options);
}

void route_close(void)
{
    ssh_close_master();
}
