/*
 * One rank's recording: a header, its status page, and then its records as the ring had them. The
 * records are only appended, and the rest is rewritten in place, so the file is whole whenever its
 * writer is killed, and can say why it ends even on a full disk. A record's commit word gives its
 * index, and so shows where some were lost.
 */
#ifndef TIMED_RECORDING_H
#define TIMED_RECORDING_H

#include "opal/timed/record.h"
#include "opal/timed/room.h"
#include "opal/timed/status.h"

#include <limits.h>

#define TIMED_RECORDING_MAGIC UINT64_C(0x43455244454d4954) /* "TIMEDREC" */

/* A file is DIR/JOB/RANK.timed. */
#define TIMED_RECORDING_SUFFIX ".timed"

typedef enum {
    TIMED_RECORDING_OPEN,    /* Its writer holds a lock on it, or was killed. */
    TIMED_RECORDING_WHOLE,   /* It goes on to the rank's end, which the page may show as a death. */
    TIMED_RECORDING_LIMITED, /* It reached its limit of size. */
    TIMED_RECORDING_FAILED,  /* A write failed, or the disk had no more to spare. */
    TIMED_RECORDING_STOPPED, /* Its writer was stopped while the rank ran on. */
} timed_recording_end_t;

typedef struct {
    uint64_t magic;
    uint32_t version;
    uint32_t end;      /* timed_recording_end_t */
    int64_t waited_ns; /* How long the rank waited for the disk. */
    uint64_t reserved[5];
} timed_recording_header_t;

_Static_assert(64 == sizeof(timed_recording_header_t), "the format fixes the header's size");

#define TIMED_RECORDING_START (sizeof(timed_recording_header_t) + sizeof(timed_status_page_t))

typedef struct {
    char path[PATH_MAX];
    timed_recording_header_t header;
    uint64_t bytes;
    uint64_t limit_bytes;
    timed_disk_room_t room;
    bool out_of_room; /* It ended to leave the job room on the disk. */
    int fd;
} timed_recording_t;

/*
 * Makes the file and any missing directories, private to their owner. `page` is a steady copy here
 * and below. Each function returns 0 or a negative errno value, and `path` names the file.
 */
int timed_recording_create(timed_recording_t *recording, const char *dir,
                           const timed_status_page_t *page, uint64_t limit_bytes);

/*
 * After a failure, which is -EFBIG at the limit, the header's `end` says so and no more are taken.
 */
int timed_recording_append(timed_recording_t *recording, const timed_record_t *records,
                           size_t count);

/* Rewrites the header and the page. */
int timed_recording_update(timed_recording_t *recording, const timed_status_page_t *page);

/* `end` counts unless a failure came first. */
int timed_recording_close(timed_recording_t *recording, const timed_status_page_t *page,
                          timed_recording_end_t end);

#endif
