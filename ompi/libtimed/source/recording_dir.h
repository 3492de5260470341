/* Walks the ranks' files of a recording. */
#ifndef TIMED_RECORDING_DIR_H
#define TIMED_RECORDING_DIR_H

#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    void (*visit)(void *context, const char *path, const struct stat *about);
    /* For a file or a folder inside the source that cannot be looked at. */
    void (*miss)(void *context, const char *path, int error);
} timed_recording_visitor_t;

/* Whether a file's name is one that a rank would give it. */
bool timed_recording_dir_is_rank(const char *name);

/*
 * A source is a rank's file, a job's folder, or a directory of such folders. Returns 0, or the
 * error of reading the source itself.
 */
int timed_recording_dir_walk(const char *source, const timed_recording_visitor_t *visitor,
                             void *context);

#endif
