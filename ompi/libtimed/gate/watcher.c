#include "gate/watcher.h"

#include "opal/timed/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOOK_MS 10

static void release(timed_watched_t *rank)
{
    if (NULL != rank->mapping.memory) {
        munmap(rank->mapping.memory, rank->mapping.bytes);
    }
    if (rank->fd >= 0) {
        close(rank->fd);
    }
    free(rank->path);
    free(rank);
}

/* Only this thread changes the list, so it may read it without the lock. */
static bool is_new(void *context, const timed_ring_entry_t *entry)
{
    const timed_watched_t *rank = ((timed_watcher_t *) context)->ranks;
    while (NULL != rank && 0 != strcmp(rank->path, entry->path)) {
        rank = rank->next;
    }
    return NULL == rank;
}

/* Returns 0, with no mapping for a ring that is not ours to understand, or -EAGAIN. */
static int map_page(timed_watched_t *rank, const timed_ring_entry_t *entry)
{
    const size_t bytes = sizeof(timed_status_page_t);
    timed_ring_t ring;

    if ((size_t) entry->stat.st_size < bytes) {
        return -EAGAIN;
    }
    void *memory = mmap(NULL, bytes, PROT_READ, MAP_SHARED, entry->fd, 0);
    if (MAP_FAILED == memory) {
        return 0;
    }
    rank->mapping = (timed_mapping_t){.memory = memory, .bytes = bytes};
    timed_guard_enter(&rank->mapping);
    int rc = timed_ring_attach(&ring, memory, (size_t) entry->stat.st_size);
    timed_guard_leave();
    if (0 != rc) {
        munmap(memory, bytes);
        rank->mapping.memory = NULL;
    }
    return -EAGAIN == rc ? rc : 0;
}

static int add(void *context, const timed_ring_entry_t *entry)
{
    timed_watcher_t *watcher = context;

    if (!timed_ring_file_alive(entry->fd)) {
        /* An empty file may be a ring whose rank is about to lock it. */
        watcher->unsettled = watcher->unsettled || 0 == entry->stat.st_size;
        return 0;
    }
    timed_watched_t *rank = calloc(1, sizeof(*rank));
    if (NULL == rank) {
        return -ENOMEM;
    }
    memcpy(rank->job, entry->job, sizeof(rank->job));
    rank->fd = fcntl(entry->fd, F_DUPFD_CLOEXEC, 0);
    int rc = rank->fd < 0 ? -errno : 0;
    rank->path = strdup(entry->path);
    rc = 0 != rc ? rc : NULL == rank->path ? -ENOMEM : map_page(rank, entry);
    if (0 != rc) {
        release(rank);
        watcher->unsettled = true;
        return -EAGAIN == rc ? 0 : rc;
    }
    pthread_mutex_lock(&watcher->lock);
    rank->next = watcher->ranks;
    watcher->ranks = rank;
    pthread_mutex_unlock(&watcher->lock);
    return 0;
}

static void drop_dead(timed_watcher_t *watcher, bool all)
{
    for (timed_watched_t **link = &watcher->ranks; NULL != *link;) {
        timed_watched_t *rank = *link;
        if (!all && timed_ring_file_alive(rank->fd)) {
            link = &rank->next;
            continue;
        }
        pthread_mutex_lock(&watcher->lock);
        *link = rank->next;
        pthread_mutex_unlock(&watcher->lock);
        release(rank);
    }
}

static int look(timed_watcher_t *watcher)
{
    static const timed_ring_visitor_t visitor = {.wants = is_new, .visit = add};
    struct stat dir;

    drop_dead(watcher, false);
    if (0 != stat(watcher->dir, &dir)) {
        return -errno;
    }
    if (!watcher->unsettled && 0 == memcmp(&dir.st_mtim, &watcher->changed, sizeof(dir.st_mtim))) {
        return 0;
    }
    /* A directory's time is coarse, so a file made just after this look may not change it. */
    watcher->unsettled = 0 != memcmp(&dir.st_mtim, &watcher->changed, sizeof(dir.st_mtim));
    watcher->changed = dir.st_mtim;
    int rc = timed_ring_dir_walk(watcher->dir, &visitor, watcher);
    watcher->unsettled = watcher->unsettled || 0 != rc;
    return rc;
}

static void *run(void *argument)
{
    timed_watcher_t *watcher = argument;
    while (poll(&(struct pollfd){.fd = watcher->stop_fd, .events = POLLIN}, 1, LOOK_MS) <= 0) {
        (void) look(watcher); /* It tries again. */
    }
    return NULL;
}

static int start_thread(timed_watcher_t *watcher)
{
    sigset_t blocked;
    sigset_t before;

    watcher->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (watcher->stop_fd < 0) {
        return -errno;
    }
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); /* The guard needs it. */
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&watcher->thread, NULL, run, watcher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (0 != error) {
        close(watcher->stop_fd);
    }
    return -error;
}

int timed_watcher_start(timed_watcher_t *watcher, const char *dir)
{
    *watcher = (timed_watcher_t){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .dir = strdup(NULL == dir ? TIMED_DEFAULT_DIR : dir),
                                 .unsettled = true};
    int rc = NULL == watcher->dir ? -ENOMEM : look(watcher);
    rc = 0 == rc ? start_thread(watcher) : rc;
    if (0 != rc) {
        drop_dead(watcher, true);
        free(watcher->dir);
    }
    return rc;
}

void timed_watcher_stop(timed_watcher_t *watcher)
{
    (void) eventfd_write(watcher->stop_fd, 1);
    pthread_join(watcher->thread, NULL);
    close(watcher->stop_fd);
    drop_dead(watcher, true);
    free(watcher->dir);
}
