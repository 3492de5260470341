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
#define SELDOM_LOOK_MS 100

/* Some file systems keep a directory's time to the second, so it is read that often regardless. */
#define MOST_SKIPPED_LOOKS (1000 / LOOK_MS)

static void release_rank(timed_watched_rank_t *rank)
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

static void release_job(timed_watched_job_t *job)
{
    for (timed_watched_rank_t *rank = job->ranks, *next; NULL != rank; rank = next) {
        next = rank->next;
        release_rank(rank);
    }
    timed_promises_clear(&job->promises);
    free(job);
}

static timed_watched_job_t *find_job(const timed_watcher_t *watcher, const char *id)
{
    timed_watched_job_t *job = watcher->jobs;
    while (NULL != job && 0 != strcmp(id, job->id)) {
        job = job->next;
    }
    return job;
}

static bool is_new(void *context, const timed_ring_entry_t *entry)
{
    const timed_watched_job_t *job = find_job(context, entry->job);
    const timed_watched_rank_t *rank = NULL == job ? NULL : job->ranks;

    while (NULL != rank && 0 != strcmp(rank->path, entry->path)) {
        rank = rank->next;
    }
    return NULL == rank;
}

/* Open MPI may leave out the domain. */
static bool is_same_host(const char *ours, const char *theirs)
{
    const size_t length = strcspn(ours, ".");
    return 0 == strncmp(ours, theirs, length) && ('\0' == theirs[length] || '.' == theirs[length]);
}

/* Returns 0, with no mapping for a ring that this release cannot read, or a negative errno. */
static int map_page(const timed_watcher_t *watcher, timed_watched_rank_t *rank,
                    const timed_ring_entry_t *entry)
{
    const size_t bytes = sizeof(timed_status_page_t);
    timed_ring_t ring;

    if ((size_t) entry->stat.st_size < bytes) {
        return 0 == entry->stat.st_size ? -EAGAIN : 0;
    }
    timed_status_page_t *page = mmap(NULL, bytes, PROT_READ, MAP_SHARED, entry->fd, 0);
    if (MAP_FAILED == page) {
        return -errno;
    }
    rank->mapping = (timed_mapping_t){.memory = page, .bytes = bytes};
    timed_guard_enter(&rank->mapping);
    int rc = timed_ring_attach(&ring, page, (size_t) entry->stat.st_size);
    rank->is_here = 0 == rc && is_same_host(watcher->host, page->host);
    rank->first_rank = page->first_rank;
    timed_guard_leave();
    if (0 != rc) {
        munmap(page, bytes);
        rank->mapping.memory = NULL;
    }
    return -EAGAIN == rc ? rc : 0;
}

static int link_rank(timed_watcher_t *watcher, timed_watched_rank_t *rank, const char *id)
{
    timed_watched_job_t *job = find_job(watcher, id);

    if (NULL == job) {
        if (NULL == (job = calloc(1, sizeof(*job)))) {
            return -ENOMEM;
        }
        memcpy(job->id, id, sizeof(job->id));
        job->next = watcher->jobs;
        watcher->jobs = job;
    }
    for (timed_watched_rank_t *other = job->ranks; NULL != other; other = other->next) {
        if (NULL != rank->mapping.memory && NULL != other->mapping.memory
            && rank->first_rank != other->first_rank) {
            rank->strangers++;
            other->strangers++;
        }
    }
    job->has_rank_here = job->has_rank_here || rank->is_here;
    rank->next = job->ranks;
    job->ranks = rank;
    job->rings++;
    return 0;
}

static int add(void *context, const timed_ring_entry_t *entry)
{
    timed_watcher_t *watcher = context;
    timed_watched_rank_t *rank = calloc(1, sizeof(*rank));

    if (NULL == rank) {
        return -ENOMEM;
    }
    rank->fd = -1;
    rank->gone = !timed_ring_file_alive(entry->fd);
    int rc = NULL == (rank->path = strdup(entry->path)) ? -ENOMEM : 0;
    if (0 == rc && rank->gone) {
        /* An empty file may be a ring whose rank is about to lock it. */
        rc = 0 == entry->stat.st_size ? -EAGAIN : 0;
    } else if (0 == rc) {
        rank->fd = fcntl(entry->fd, F_DUPFD_CLOEXEC, 0);
        rc = rank->fd < 0 ? -errno : map_page(watcher, rank, entry);
    }
    rc = 0 == rc ? link_rank(watcher, rank, entry->job) : rc;
    if (0 != rc) {
        release_rank(rank);
        watcher->looks_to_skip = 0;
    }
    return -EAGAIN == rc ? 0 : rc;
}

static bool runs(const timed_watched_job_t *job)
{
    bool running = false;

    for (timed_watched_rank_t *rank = job->ranks; NULL != rank; rank = rank->next) {
        if (!rank->gone && !timed_ring_file_alive(rank->fd)) {
            rank->gone = true;
            close(rank->fd);
            rank->fd = -1;
            /* The mapping would keep the whole ring in memory, and a walk may be reading it. */
            if (NULL != rank->mapping.memory) {
                (void) mmap(rank->mapping.memory, rank->mapping.bytes, PROT_READ,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            }
        }
        running = running || !rank->gone;
    }
    return running;
}

static void drop_ended(timed_watcher_t *watcher)
{
    for (timed_watched_job_t *_Atomic *link = &watcher->jobs; NULL != *link;) {
        timed_watched_job_t *job = *link;
        if (runs(job)) {
            link = &job->next;
            continue;
        }
        *link = job->next;
        for (unsigned walks = watcher->walks; 1 == walks % 2 && walks == watcher->walks;) {
            usleep(100);
        }
        release_job(job);
    }
}

static int look_for_new(timed_watcher_t *watcher)
{
    static const timed_ring_visitor_t visitor = {.wants = is_new, .visit = add};
    struct stat dir;

    if (0 != stat(watcher->dir, &dir)) {
        return -errno;
    }
    const bool changed = 0 != memcmp(&dir.st_mtim, &watcher->changed, sizeof(dir.st_mtim));
    if (!changed && !watcher->scan_failed && watcher->looks_to_skip-- > 0) {
        return 0;
    }
    /* A directory's time is coarse, so a file made just after this look may not change it. */
    watcher->looks_to_skip = changed ? 0 : MOST_SKIPPED_LOOKS;
    watcher->changed = dir.st_mtim;
    return timed_ring_dir_walk(watcher->dir, &visitor, watcher);
}

static void tell(const timed_watcher_t *watcher)
{
    if (NULL != watcher->looked) {
        watcher->looked(watcher->context);
    }
}

static void *run(void *argument)
{
    timed_watcher_t *watcher = argument;

    tell(watcher);
    while (poll(&(struct pollfd){.fd = watcher->stop_fd, .events = POLLIN}, 1,
                watcher->scans_seldom ? SELDOM_LOOK_MS : LOOK_MS)
           <= 0) {
        const int rc = look_for_new(watcher);
        /* The directory may go away with its last job. */
        watcher->scan_failed = 0 != rc && -ENOENT != rc;
        drop_ended(watcher);
        tell(watcher);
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

static void release_all(timed_watcher_t *watcher)
{
    for (timed_watched_job_t *job = watcher->jobs, *next; NULL != job; job = next) {
        next = job->next;
        release_job(job);
    }
    free(watcher->dir);
}

int timed_watcher_start(timed_watcher_t *watcher, const char *dir, void (*looked)(void *context),
                        void *context)
{
    /* The program may change its working directory later. */
    *watcher = (timed_watcher_t){.dir = realpath(NULL == dir ? TIMED_DEFAULT_DIR : dir, NULL),
                                 .looked = looked,
                                 .context = context};
    if (NULL == watcher->dir) {
        return -errno;
    }
    (void) gethostname(watcher->host, sizeof(watcher->host) - 1);
    int rc = look_for_new(watcher);
    drop_ended(watcher);
    rc = 0 == rc ? start_thread(watcher) : rc;
    if (0 != rc) {
        release_all(watcher);
    }
    return rc;
}

void timed_watcher_stop(timed_watcher_t *watcher)
{
    (void) eventfd_write(watcher->stop_fd, 1);
    pthread_join(watcher->thread, NULL);
    close(watcher->stop_fd);
    release_all(watcher);
}
