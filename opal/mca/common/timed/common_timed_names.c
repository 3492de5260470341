/*
 * Debug information can be large or damaged, so another process reads it. posix_spawn() copies none
 * of the rank's memory and runs none of its fork handlers.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_names.h"

#include "opal/timed/clock.h"
#include "opal/util/argv.h"
#include "opal/util/proc.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_NS (5 * TIMED_NS_PER_S)

/* No host's list is longer. */
#define MOST_LIST_BYTES (16 << 20)

/*
 * The paths of the host's closed recordings, each ended by a null, in the job's session directory.
 * A rank holds a read lock on it until it has added its own.
 */
static FILE *list;
static char list_path[PATH_MAX];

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
static pid_t start(char **arguments)
{
    char *variables[3] = {find_variable("LD_LIBRARY_PATH=")};
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;

    variables[NULL != variables[0]] = find_variable("TIMED_DEBUG_PATH=");
    int rc = posix_spawn_file_actions_init(&actions);
    if (0 != rc) {
        return 0;
    }
    for (int fd = STDIN_FILENO; 0 == rc && fd <= STDERR_FILENO; fd++) {
        rc = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    }
    rc = 0 != rc ? rc : posix_spawn(&pid, arguments[0], &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    return 0 == rc ? pid : 0;
}

static void run(char **arguments)
{
    const int64_t deadline_ns = timed_clock_read_ns(CLOCK_MONOTONIC) + MOST_NS;
    const pid_t pid = start(arguments);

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

/* A program that handles SIGCHLD would hear of a child that is not its own. */
static bool may_have_child(void)
{
    struct sigaction on_child;

    return 0 == sigaction(SIGCHLD, NULL, &on_child)
           && (SIG_DFL == on_child.sa_handler || SIG_IGN == on_child.sa_handler);
}

static bool lock_list(short type)
{
    return 0 == fcntl(fileno(list), F_SETLK, &(struct flock){.l_type = type});
}

static void close_list(void)
{
    if (NULL != list) {
        (void) fclose(list);
        list = NULL;
    }
}

void opal_common_timed_names_expect(void)
{
    const char *dir = opal_process_info.job_session_dir;
    struct rlimit limit;

    /* Writing past this limit raises SIGXFSZ, which would end the job. */
    if (NULL == list && NULL != dir && may_have_child() && 0 == getrlimit(RLIMIT_FSIZE, &limit)
        && limit.rlim_cur >= MOST_LIST_BYTES
        && snprintf(list_path, sizeof(list_path), "%s/timed-closed", dir) < (int) sizeof(list_path)
        && NULL != (list = fopen(list_path, "a+e")) && !lock_list(F_RDLCK)) {
        close_list();
    }
}

/* One write keeps the path in one piece. */
static bool add_to_list(const char *path)
{
    char whole[PATH_MAX];

    return NULL != list && NULL != realpath(path, whole)
           && (ssize_t) strlen(whole) + 1 == write(fileno(list), whole, strlen(whole) + 1);
}

/* Appends the listed paths to the arguments, unless another rank will still come to them. */
static void take_list(char ***arguments)
{
    size_t capacity = 0;
    char *path = NULL;

    if (NULL == list || !lock_list(F_UNLCK) || !lock_list(F_WRLCK)) {
        return;
    }
    rewind(list);
    while (getdelim(&path, &capacity, '\0', list) > 0) {
        opal_argv_append_nosize(arguments, path);
    }
    free(path);
    /* A rank that let go at the same time may be next, and must find nothing. */
    if (0 == ftruncate(fileno(list), 0)) {
        unlink(list_path);
    }
}

void opal_common_timed_names_save(const char *path)
{
    char tool[PATH_MAX];
    char **arguments = NULL;

    find_tool(tool);
    opal_argv_append_nosize(&arguments, tool);
    opal_argv_append_nosize(&arguments, "names");
    opal_argv_append_nosize(&arguments, "--");
    if (!add_to_list(path)) {
        opal_argv_append_nosize(&arguments, path);
    }
    take_list(&arguments);
    close_list();
    if (opal_argv_count(arguments) > 3 && may_have_child()) {
        run(arguments);
    }
    opal_argv_free(arguments);
}
