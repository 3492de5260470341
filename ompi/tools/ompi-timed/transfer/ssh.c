#include "ssh.h"

#include "../tool.h"
#include "child.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define MASTER_LOOK_NS 2000000

static const char *master_socket;
static pid_t master;

/* A setting that would take the connection where the gate is not. */
static _Noreturn void refuse_setting(const char *host, const char *name, const char *value)
{
    say("ssh reaches %s with %s %s, which would bypass the gate. If it can be reached without, add "
        "-e 'ssh -o %s=none'. Else see \"Jump hosts\" in the manual.",
        host, name, value, name);
    exit(EXIT_FAILURE);
}

static void take_setting(const remote_t *remote, const char *name, const char *value,
                         destination_t *destination)
{
    if (0 == strcmp(name, "hostname")) {
        destination->host = must(strdup(value));
    } else if (0 == strcmp(name, "port")) {
        destination->port = must(strdup(value));
    } else if (0 == strcmp(name, "bindaddress") && NULL == destination->address) {
        destination->address = must(strdup(value));
    } else if (0 == strcmp(name, "addressfamily") && NULL == destination->family
               && 0 != strcmp(value, "any")) {
        destination->family = 0 == strcmp(value, "inet") ? "-4" : "-6";
    } else if (0 == strcmp(name, "canonicalizehostname")) {
        destination->is_canonical = 0 == strcmp(value, "true");
    } else if (0 == strcmp(name, "serveraliveinterval")
               || 0 == strcmp(name, "serveralivecountmax")) {
        destination->patience_ms
            = MIN(destination->patience_ms * strtoull(value, NULL, 10), INT_MAX);
    } else if (0 == strcmp(name, "bindinterface")) {
        say("copy cannot honour ssh's BindInterface %s. Use BindAddress instead.", value);
        exit(EXIT_FAILURE);
    } else if (0 == strcmp(name, "proxyjump") && 0 != strcmp(value, "none")) {
        refuse_setting(remote->host, "ProxyJump", value);
    } else if (0 == strcmp(name, "proxycommand") && 0 != strcmp(value, "none")
               && NULL == strstr(value, "ompi-timed connect")) {
        refuse_setting(remote->host, "ProxyCommand", value);
    }
}

static void add_host(words_t *command, const remote_t *remote)
{
    if (NULL != remote->user) {
        WORDS_ADD(command, "-l", remote->user);
    }
    WORDS_ADD(command, "-T", remote->host);
}

void ssh_find_destination(const words_t *shell, const remote_t *remote, destination_t *destination)
{
    words_t command = {0};
    char *line = NULL;
    size_t room = 0;
    int status;

    words_append(&command, shell, 0);
    WORDS_ADD(&command, "-G");
    add_host(&command, remote);
    FILE *settings = child_output(&command, (child_setup_t){0}, &status);
    destination->host = destination->port = NULL;
    destination->patience_ms = 1000;
    while (0 == status && getline(&line, &room, settings) > 0) {
        char *rest = line;
        const char *name = strsep(&rest, " ");
        if (NULL != rest) {
            take_setting(remote, name, strsep(&rest, "\n"), destination);
        }
    }
    free(line);
    (void) fclose(settings);
    words_clear(&command);
    if (NULL == destination->host || NULL == destination->port) {
        say("'%s -G' did not say how it reaches %s. The remote shell must be OpenSSH's ssh, to be "
            "led through the gate.",
            shell->at[0], remote->host);
        exit(EXIT_FAILURE);
    }
}

/*
 * The answers to ssh's probes are held like all else, so it must not count them. But it probes each
 * second, as the trickle that the gate lets out is what keeps the server from giving up.
 */
static void lead_through(words_t *command, const words_t *shell, const destination_t *destination,
                         const char *proxy, const char *role)
{
    char *option = text_of("ProxyCommand=%s", proxy);

    /* The first -o counts, and the last -S. The user's master would pass the gate by. */
    WORDS_ADD(command, shell->at[0], "-o", option, "-o", "ProxyUseFdpass=no", "-o", role, "-o",
              "ControlPersist=no", "-o", "ServerAliveInterval=1", "-o",
              "ServerAliveCountMax=1000000000");
    if (destination->is_canonical) {
        WORDS_ADD(command, "-o", "CanonicalizeHostname=always");
    }
    words_append(command, shell, 1);
    WORDS_ADD(command, "-S", NULL == master_socket ? "none" : master_socket);
    free(option);
}

char *ssh_through(const words_t *shell, const destination_t *destination, const char *proxy)
{
    words_t command = {0};

    lead_through(&command, shell, destination, proxy, "ControlMaster=no");
    /* Should the master have gone, it has no terminal to ask on. */
    WORDS_ADD(&command, "-o", "BatchMode=yes");
    char *text = words_join(&command);
    words_clear(&command);
    return text;
}

bool ssh_open_master(const words_t *shell, const remote_t *remote, const destination_t *destination,
                     const char *proxy)
{
    words_t command = {0};

    master_socket = child_scratch_path();
    lead_through(&command, shell, destination, proxy, "ControlMaster=yes");
    WORDS_ADD(&command, "-N");
    add_host(&command, remote);
    master = child_start(&command, (child_setup_t){.input = CHILD_NOTHING});
    words_clear(&command);
    /* It makes the socket once it has logged in. */
    while (0 != master && 0 != access(master_socket, F_OK)) {
        master = child_wait(master, MASTER_LOOK_NS) < 0 ? master : 0;
    }
    return 0 != master;
}

void ssh_close_master(void)
{
    if (0 != master) {
        kill(master, SIGTERM);
        (void) child_wait(master, -1);
    }
}
