#include "tally.h"

#include "../tool.h"
#include "../units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* It holds a path, because ssh closes the descriptors that it inherits. */
#define VARIABLE "TIMED_COPY_TALLY"
#define SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW)

/* Where no terminal shows progress, a line does this often. */
#define REPORT_EVERY_NS INT64_C(30000000000)

/* These are the copy's. */
static tally_t *shared;
static int64_t start_ns;
static int64_t report_ns = INT64_MAX;

static tally_t *map(int fd)
{
    void *memory = mmap(NULL, sizeof(tally_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return MAP_FAILED == memory ? NULL : memory;
}

tally_t *tally_share(void)
{
    const int fd = memfd_create("tally", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    char self[32] = "";

    /* Unlike getpid(), the link is right where /proc is that of another namespace. */
    if (fd < 0 || 0 != ftruncate(fd, sizeof(tally_t)) || 0 != fcntl(fd, F_ADD_SEALS, SEALS)
        || readlink("/proc/self", self, sizeof(self) - 1) < 0) {
        say("cannot share memory with the connection: %s.", strerror(errno));
        exit(EXIT_FAILURE);
    }
    char *path = text_of("/proc/%s/fd/%d", self, fd);
    setenv(VARIABLE, path, 1);
    free(path);
    shared = must(map(fd));
    shared->copy = getpid() == strtol(self, NULL, 10) ? getpid() : 0;
    start_ns = monotonic_ns();
    return shared;
}

void tally_note_child(void)
{
    if (NULL != shared) {
        shared->children++;
    }
}

void tally_end(void)
{
    if (NULL != shared) {
        shared->is_ending = true;
    }
}

tally_t *tally_find(void)
{
    static tally_t own;
    const char *path = getenv(VARIABLE);
    const int fd = NULL == path ? -1 : open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        return &own;
    }
    /* The seals tell it from a file of some later process that has the same id. */
    const bool is_tally
        = SEALS == fcntl(fd, F_GET_SEALS) && (off_t) sizeof(tally_t) == lseek(fd, 0, SEEK_END);
    tally_t *tally = is_tally ? map(fd) : NULL;
    close(fd);
    return NULL == tally ? &own : tally;
}

void tally_update(tally_t *tally, const timed_pace_status_t *status)
{
    static uint64_t bytes;
    static int64_t yielded_ns;

    if (!tally->begun) {
        (void) snprintf(tally->rail, sizeof(tally->rail), "%s", status->rail);
        tally->begun = true;
    }
    tally->bytes += status->sent_bytes + status->received_bytes - bytes;
    tally->yielded_ns += status->yielded_ns - yielded_ns;
    bytes = status->sent_bytes + status->received_bytes;
    yielded_ns = status->yielded_ns;
}

static void say_moved(const char *when)
{
    const double seconds = (double) (monotonic_ns() - start_ns) / 1e9;
    const double bytes = (double) shared->bytes;

    say("%smoved %s over %s in %.1f s (%s/s), and yielded to MPI for %.1f s.", when,
        prose_binary_bytes(bytes).text, rail_in_words(shared->rail), seconds,
        prose_binary_bytes(bytes / seconds).text, (double) shared->yielded_ns / 1e9);
}

void tally_begin_reports(void)
{
    report_ns = monotonic_ns() + REPORT_EVERY_NS;
}

int64_t tally_report(void)
{
    if (monotonic_ns() >= report_ns) {
        if (shared->begun) {
            say_moved("so far ");
        }
        tally_begin_reports();
    }
    return report_ns;
}

void tally_say(void)
{
    say_moved("");
}
