/* A ring as a file: its name, its creation and the sign that its rank is alive. */
#ifndef TIMED_RING_FILE_H
#define TIMED_RING_FILE_H

#include "opal/timed/ring.h"

#include <limits.h>
#include <sys/types.h>

#define TIMED_DEFAULT_DIR "/dev/shm"

/* A ring is named timed.JOB.RANK.XXXXXX, where the last part is random. JOB has no dot. */
#define TIMED_RING_PREFIX "timed."

typedef struct {
    char path[PATH_MAX];
    void *memory;
    size_t bytes;
    int lock_fd; /* Holds the lock that shows life. A forked child must close it. */
} timed_ring_file_t;

/*
 * Creates, locks and maps a zeroed file of mode 0600, or 0640 if `group` is not -1. Its blocks are
 * allocated now, so that no later store can fault. Returns 0 or a negative errno value; after a
 * failure `path` still names the ring, and no file is left.
 */
int timed_ring_file_create(timed_ring_file_t *file, const char *dir, const char *job, int rank,
                           size_t bytes, gid_t group);

void timed_ring_file_close(timed_ring_file_t *file, bool keep);

/* Whether the rank that made the ring open as `fd` still has it. True across pid namespaces. */
bool timed_ring_file_alive(int fd);

#endif
