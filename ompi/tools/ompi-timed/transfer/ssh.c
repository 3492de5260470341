#include "ssh.h"

#include "../tool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns what a program prints, or NULL if it fails. */
static char *output_of(const words_t *command)
{
    int ends[2];
    const pid_t child = 0 == pipe2(ends, O_CLOEXEC) ? fork() : -1;

    if (child < 0) {
        say("cannot run %s: %s.", command->at[0], strerror(errno));
        exit(EXIT_FAILURE);
    }
    if (0 == child) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        words_exec(command);
    }
    close(ends[1]);
    FILE *in = must(fdopen(ends[0], "r"));
    char *text = NULL;
    const bool printed = getdelim(&text, &(size_t){0}, '\0', in) > 0;
    int status = -1;
    (void) fclose(in);
    waitpid(child, &status, 0);
    if (!printed || 0 != status) {
        free(text);
        return NULL;
    }
    return text;
}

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

void ssh_find_destination(const words_t *shell, const remote_t *remote, destination_t *destination)
{
    words_t command = {0};

    words_append(&command, shell, 0);
    if (NULL != remote->user) {
        WORDS_ADD(&command, "-l", remote->user);
    }
    WORDS_ADD(&command, "-G", "-T", remote->host);
    char *settings = output_of(&command);
    destination->host = destination->port = NULL;
    for (char *rest = settings, *value; NULL != (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, " ");
        if (NULL != value) {
            take_setting(remote, name, value, destination);
        }
    }
    free(settings);
    words_clear(&command);
    if (NULL == destination->host || NULL == destination->port) {
        say("'%s -G' did not say how it reaches %s. The remote shell must be OpenSSH's ssh, to be "
            "led through the gate.",
            shell->at[0], remote->host);
        exit(EXIT_FAILURE);
    }
}

char *ssh_through(const words_t *shell, const destination_t *destination, const char *proxy)
{
    char *option = text_of("ProxyCommand=%s", proxy);
    words_t command = {0};

    /* The first -o counts, and the last -S. Without a socket there is no master to borrow. */
    WORDS_ADD(&command, shell->at[0], "-o", option, "-o", "ProxyUseFdpass=no");
    if (destination->is_canonical) {
        WORDS_ADD(&command, "-o", "CanonicalizeHostname=always");
    }
    words_append(&command, shell, 1);
    WORDS_ADD(&command, "-S", "none");
    char *text = words_join(&command);
    words_clear(&command);
    free(option);
    return text;
}
