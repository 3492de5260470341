/*
 * Debug information can be large or damaged, so another process reads it. posix_spawn() copies none
 * of the rank's memory and runs none of its fork handlers.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_names.h"

#include "opal/timed/clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_NS (5 * TIMED_NS_PER_S)

/* An installation that was staged or mounted under another root has the tool under that too. */
static void find_tool(char path[PATH_MAX])
{
    const int length = (int) strlen(TIMED_COMPONENT_DIR);
    const char *slash = NULL;
    Dl_info self = {0};

    if (0 != dladdr((void *) find_tool, &self)) {
        slash = strrchr(self.dli_fname, '/');
    }
    const int root = NULL == slash ? 0 : (int) (slash - self.dli_fname) - length;
    if (root <= 0 || 0 != strncmp(self.dli_fname + root, TIMED_COMPONENT_DIR, length)
        || snprintf(path, PATH_MAX, "%.*s%s/ompi-timed", root, self.dli_fname, TIMED_BINDIR)
               >= PATH_MAX
        || 0 != access(path, X_OK)) {
        (void) snprintf(path, PATH_MAX, "%s/ompi-timed", TIMED_BINDIR);
    }
}

/* Returns NAME=VALUE, or NULL. */
static char *find_variable(const char *prefix)
{
    char **variable = environ;

    while (NULL != variable && NULL != *variable
           && 0 != strncmp(*variable, prefix, strlen(prefix))) {
        variable++;
    }
    return NULL == variable ? NULL : *variable;
}

/* Returns the process, or 0. It gets none of the tools that are preloaded into the rank. */
static pid_t start(const char *path)
{
    char tool[PATH_MAX];
    char *arguments[] = {tool, "names", "--", (char *) path, NULL};
    char *variables[3] = {find_variable("LD_LIBRARY_PATH=")};
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;

    variables[NULL != variables[0]] = find_variable("TIMED_DEBUG_PATH=");
    find_tool(tool);
    int rc = posix_spawn_file_actions_init(&actions);
    if (0 != rc) {
        return 0;
    }
    for (int fd = STDIN_FILENO; 0 == rc && fd <= STDERR_FILENO; fd++) {
        rc = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    }
    rc = 0 != rc ? rc : posix_spawn(&pid, tool, &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    return 0 == rc ? pid : 0;
}

void opal_common_timed_names_save(const char *path)
{
    const int64_t deadline_ns = timed_clock_read_ns(CLOCK_MONOTONIC) + MOST_NS;
    struct sigaction on_child;

    /* A program that handles SIGCHLD would hear of a child that is not its own. */
    if (0 != sigaction(SIGCHLD, NULL, &on_child)
        || (SIG_DFL != on_child.sa_handler && SIG_IGN != on_child.sa_handler)) {
        return;
    }
    const pid_t pid = start(path);
    for (bool killed = false; 0 != pid && 0 == waitpid(pid, NULL, WNOHANG);) {
        const int64_t late_ns = timed_clock_read_ns(CLOCK_MONOTONIC) - deadline_ns;
        if (late_ns > 0 && !killed) {
            killed = true;
            kill(pid, SIGKILL);
        } else if (late_ns > TIMED_NS_PER_S) {
            return; /* It is stuck in a file system. */
        }
        nanosleep(&(struct timespec){.tv_nsec = TIMED_NS_PER_MS}, NULL);
    }
}
