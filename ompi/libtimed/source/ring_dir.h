/* Walks the ring files of a directory. */
#ifndef TIMED_RING_DIR_H
#define TIMED_RING_DIR_H

#include <stdbool.h>
#include <sys/stat.h>

/* The size of a buffer for a job's id. */
#define TIMED_JOB_ID_MAX 32

typedef struct {
    const char *path;
    char job[TIMED_JOB_ID_MAX]; /* From its name, which even an unreadable ring has. */
    struct stat stat;
    int fd;
} timed_ring_entry_t;

typedef struct {
    /* Whether to open a file, of which only the path and job are known. NULL takes them all. */
    bool (*wants)(void *context, const timed_ring_entry_t *entry);
    /* Returns 0 or an error, which ends the walk. The file is closed afterwards. */
    int (*visit)(void *context, const timed_ring_entry_t *entry);
} timed_ring_visitor_t;

/* Whether a file's name is that of a ring, and if so of which job. */
bool timed_ring_dir_parse_name(const char *name, char job[TIMED_JOB_ID_MAX]);

/*
 * Visits each regular file that is named like a ring and that the caller may read. It follows no
 * symbolic link in the directory. `dir` may be NULL. Returns 0 or a negative errno value.
 */
int timed_ring_dir_walk(const char *dir, const timed_ring_visitor_t *visitor, void *context);

#endif
