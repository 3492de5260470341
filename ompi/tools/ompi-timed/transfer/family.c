#include "family.h"

#include "../tool.h"
#include "child.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* rsync forks soon after it starts. Reading all of /proc is slow, so the looks grow ever rarer. */
#define FIRST_LOOK_NS INT64_C(5000000)
#define LAST_LOOK_NS INT64_C(5000000000)

#define MAX_MEMBERS 32

typedef struct {
    pid_t pid;
    pid_t parent;
    bool is_rsync;
    int fd; /* Its directory, which stays its own when the id goes to another. */
} member_t;

static member_t members[MAX_MEMBERS];
static size_t count;
static bool are_stopped;
static bool are_idle;

/* To a shell, which outlives us and continues the last processes that it was told of. */
static FILE *to_waker;
static bool is_told;

static bool read_process(int proc, const char *name, member_t *process)
{
    char *path = text_of("%s/stat", name);
    const int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    char text[128] = "";

    free(path);
    if (fd < 0) {
        return false;
    }
    /* It starts "PID (NAME) S PARENT", and the name may hold anything. */
    const char *end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    if (NULL == end || strlen(end) < sizeof(") S ")) {
        return false;
    }
    *process = (member_t){.pid = (pid_t) strtol(text, NULL, 10),
                          .parent = (pid_t) strtol(end + strlen(") S "), NULL, 10),
                          .is_rsync = NULL != strstr(text, " (rsync) ")};
    return true;
}

static bool lives(const member_t *member)
{
    return 0 == faccessat(member->fd, "stat", F_OK, 0);
}

/* One that is known may have become another program since. */
static void add_member(int proc, member_t process)
{
    for (member_t *member = members; member < members + count; member++) {
        if (process.pid == member->pid) {
            member->is_rsync = process.is_rsync;
            return;
        }
    }
    char *name = text_of("%d", (int) process.pid);
    if (count < MAX_MEMBERS
        && (process.fd = openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0) {
        members[count++] = process;
    }
    free(name);
}

static void add_children(int proc, const member_t *all, size_t processes, pid_t parent)
{
    for (size_t i = 0; i < processes; i++) {
        if (parent == all[i].parent) {
            add_member(proc, all[i]);
        }
    }
}

static void find_members(pid_t root)
{
    DIR *proc = opendir("/proc");
    member_t *all = NULL;
    size_t processes = 0;

    if (NULL == proc) {
        return;
    }
    for (const struct dirent *entry; NULL != (entry = readdir(proc));) {
        all = must(reallocarray(all, processes + 1, sizeof(*all)));
        processes += strtol(entry->d_name, NULL, 10) > 0
                     && read_process(dirfd(proc), entry->d_name, &all[processes]);
    }
    /* One that has lost its parent stays, as it may be stopped. */
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (lives(&members[i])) {
            members[kept++] = members[i];
        } else {
            close(members[i].fd);
        }
    }
    count = kept;
    add_children(dirfd(proc), all, processes, root);
    for (size_t i = 0; i < count; i++) {
        add_children(dirfd(proc), all, processes, members[i].pid);
    }
    free(all);
    closedir(proc);
}

static void set_class(void)
{
    for (const member_t *member = members; member < members + count; member++) {
        const int policy = lives(member) ? sched_getscheduler(member->pid) : -1;
        /* The pace looks after this process. */
        if (getpid() != member->pid && policy == (are_idle ? SCHED_OTHER : SCHED_IDLE)) {
            (void) sched_setscheduler(member->pid, are_idle ? SCHED_IDLE : SCHED_OTHER,
                                      &(struct sched_param){0});
        }
    }
}

/*
 * When a shell ends, the kernel hangs up on any group of its that has a stopped member. So none is
 * stopped that shares the copy's group, which may also hold the job. A fork of rsync may have been
 * stopped as it became ssh, so all are continued.
 */
static void signal_rsyncs(int number, pid_t spared_group)
{
    for (const member_t *member = members; member < members + count; member++) {
        if ((SIGCONT == number || (member->is_rsync && spared_group != getpgid(member->pid)))
            && getpid() != member->pid && lives(member)) {
            kill(member->pid, number);
        }
    }
}

static void start_waker(void)
{
    words_t command = {0};
    int ends[2];

    if (0 != pipe2(ends, O_CLOEXEC)) {
        return;
    }
    WORDS_ADD(
        &command, "/bin/sh", "-c",
        "trap '' HUP INT QUIT TERM; while read -r line; do last=$line; done; kill -CONT $last");
    (void) child_start(&command, (child_setup_t){.input = ends[0],
                                                 .output = CHILD_NOTHING,
                                                 .hides_errors = true,
                                                 .outlives = true});
    words_clear(&command);
    close(ends[0]);
    to_waker = must(fdopen(ends[1], "w"));
}

/* Nothing is stopped unless the waker knows of it. */
static bool tell_waker(void)
{
    if (NULL == to_waker) {
        start_waker();
    }
    for (size_t i = 0; NULL != to_waker && i < count; i++) {
        (void) fprintf(to_waker, "%d ", (int) members[i].pid);
    }
    return NULL != to_waker && EOF != fputc('\n', to_waker) && 0 == fflush(to_waker);
}

void family_release(void)
{
    if (are_stopped) {
        signal_rsyncs(SIGCONT, 0);
        are_stopped = false;
    }
}

static void refresh(const tally_t *tally)
{
    static unsigned children;
    static int64_t pause_ns;
    static int64_t due_ns;

    if (children != tally->children) {
        children = tally->children;
        pause_ns = FIRST_LOOK_NS;
        due_ns = 0;
    }
    if (0 != tally->copy && monotonic_ns() >= due_ns) {
        find_members(tally->copy);
        is_told = false;
        if (are_idle) {
            set_class();
        }
        due_ns = monotonic_ns() + pause_ns;
        pause_ns = MIN(2 * pause_ns, LAST_LOOK_NS);
    }
}

void family_follow(const tally_t *tally, const timed_pace_status_t *status, bool stops)
{
    /* One that is stopped cannot take the signal by which the copy, or its death, ends it. */
    stops = stops && 0 != tally->copy && !tally->is_ending && 0 == kill(tally->copy, 0);
    if (!stops) {
        family_release();
    }
    if (stops || status->is_idle || are_idle) {
        refresh(tally);
    }
    if (are_idle != status->is_idle) {
        are_idle = status->is_idle;
        set_class();
    }
    if (stops && !(are_stopped && is_told) && (is_told = is_told || tell_waker())) {
        signal_rsyncs(SIGSTOP, getpgid(tally->copy));
        are_stopped = true;
    }
}

pid_t family_child_of(const tally_t *tally, pid_t parent)
{
    refresh(tally);
    for (size_t i = 0; i < count; i++) {
        if (parent == members[i].parent) {
            return members[i].pid;
        }
    }
    return 0;
}
