/* The runs of rsync that make up a copy. */
#ifndef RSYNC_H
#define RSYNC_H

#include "arguments.h"
#include "files.h"

typedef struct {
    arguments_t *arguments;
    words_t route; /* The options that lead to the other end. */
    files_t files;
    bool compares_seconds; /* Times that differ only within a second pass for equal. */
    bool shows_progress;
} rsync_t;

/* Its statuses for files that failed, and that vanished. The others were copied. */
enum {
    RSYNC_PARTIAL = 23,
    RSYNC_VANISHED = 24,
};

typedef enum {
    RSYNC_EVERYTHING,
    RSYNC_THE_REST, /* The same, after a run that has compared each file's time in full. */
    RSYNC_CHOSEN,
    RSYNC_CHOSEN_ANEW, /* Whatever their sizes and times say. */
} rsync_scope_t;

/* These return rsync's status. The first brings `files` up to date, and leaves DEST alone. */
int rsync_list(rsync_t *rsync);
int rsync_send(const rsync_t *rsync, rsync_scope_t scope);

/* Whether this host's rsync knows it. */
bool rsync_has_option(const char *option);

/* Whether a timed job runs on this host. */
bool rsync_has_job(const rsync_t *rsync);

#endif
