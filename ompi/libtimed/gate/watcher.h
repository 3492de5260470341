/* Keeps the status pages of a directory's living ranks mapped, from a thread of its own. */
#ifndef TIMED_WATCHER_H
#define TIMED_WATCHER_H

#include "guard.h"
#include "opal/timed/status.h"
#include "ring_dir.h"

#include <pthread.h>

typedef struct timed_watched {
    struct timed_watched *next;
    timed_mapping_t mapping; /* The page. It is NULL for a ring that this release cannot read. */
    char job[TIMED_JOB_ID_MAX];
    char *path;
    int fd;

    /* These are the gate's: of the first `routes_known` routes, the ones on its rail. */
    uint64_t routes;
    uint32_t routes_known;
} timed_watched_t;

typedef struct {
    pthread_mutex_t lock; /* For `ranks`. The thread holds it only to link and unlink. */
    timed_watched_t *ranks;
    char *dir;
    pthread_t thread;
    int stop_fd;
    struct timespec changed; /* The directory's time when nothing in it was left to look at. */
    bool unsettled;
} timed_watcher_t;

/* Takes the first look before it returns. Returns 0 or a negative errno value. */
int timed_watcher_start(timed_watcher_t *watcher, const char *dir);
void timed_watcher_stop(timed_watcher_t *watcher);

#endif
