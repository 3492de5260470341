/*
 * What the source holds, and what has changed since it was sent. rsync does not notice a file that
 * is rewritten while it reads it.
 */
#ifndef FILES_H
#define FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>
#include <uthash.h>

/* A line of a listing: what it is, its size and time, its path and its name in the transfer. */
#define FILES_FORMAT "//%i %l %M %f//%n"

typedef struct {
    uint64_t version;  /* It differs whenever the file may. */
    uint64_t identity; /* Of its inode, on this host. */
    int64_t since_ns;  /* When that version was first seen. */
    unsigned listing;  /* The latest that had it. */
    bool is_folder;
    bool is_sent;     /* In this version. */
    bool is_suspect;  /* Another version was sent, or a mixture, and may pass for this one. */
    bool is_finished; /* It is unsent, and nobody seems to be writing it. */
    bool is_withheld; /* From every run, as it is being written. */
    bool is_chosen;   /* For the next run. */
    UT_hash_handle hh;
    char name[];
} file_t;

typedef struct {
    /* These are set before the first listing. */
    bool is_remote;
    const char *root;       /* Where a listing's paths start: "", or the source of --files-from. */
    const char *inner_dest; /* DEST if it lies within a source, so it is left out. */
    const char *moved_to;   /* DEST if it is on this host, and sources are removed. */
    bool may_be_linked;     /* The copy itself may link to a source, which changes its ctime. */

    file_t *all;
    unsigned listings;
    bool has_sent_all;    /* A run has taken whatever it found. */
    bool is_reshaped;     /* Since then, something has come or gone. */
    bool is_fresh;        /* In the latest listing, a file's time is so recent that it may recur. */
    bool has_seconds;     /* ... and that time counts whole seconds. */
    char *dest_name;      /* inner_dest's in the transfer, or NULL. */
    char unused_name[32]; /* One for unfinished files, which nothing in the source has. */
    dev_t device;         /* That of the latest file, ... */
    bool is_fuse;         /* ... and whether FUSE serves it. */
} files_t;

void files_update(files_t *files, FILE *listing);

/* After a listing, sets each file's is_finished: it has stood so long, and is not open here. */
void files_find_finished(files_t *files, int64_t quiet_ns);

#endif
