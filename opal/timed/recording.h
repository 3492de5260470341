/*
 * One rank's recording: a header, and then the blocks of block.h. The file is whole whenever its
 * writer is killed. Only the header is rewritten in place, so it can say why the file ends even on
 * a full disk.
 *
 * At the level `profile` the blocks are a snapshot of all that the rank has: its page, sites,
 * totals and summed samples. The next is written beside it, and then the header turns to that one.
 */
#ifndef TIMED_RECORDING_H
#define TIMED_RECORDING_H

#include "opal/timed/block.h"
#include "opal/timed/room.h"
#include "opal/timed/totals.h"

#include <limits.h>

#define TIMED_RECORDING_MAGIC UINT64_C(0x43455244454d4954) /* "TIMEDREC" */
#define TIMED_RECORDING_VERSION 2

/* How often a writer flushes, at most, and updates. */
#define TIMED_RECORDING_FLUSH_NS 5000000
#define TIMED_RECORDING_UPDATE_NS 250000000

/* The time between snapshots, for a rank of that age: a quarter of it, from 1 s to 30 s. */
static inline int64_t timed_snapshot_period_ns(int64_t age_ns)
{
    const int64_t second_ns = 1000000000;

    return age_ns < 4 * second_ns     ? second_ns
           : age_ns < 120 * second_ns ? age_ns / 4
                                      : 30 * second_ns;
}

/* A file is DIR/JOB/RANK.timed. */
#define TIMED_RECORDING_SUFFIX ".timed"

typedef enum {
    TIMED_RECORDING_OPEN,    /* Its writer holds a lock on it, or ended before the rank finished. */
    TIMED_RECORDING_WHOLE,   /* It goes on to the rank's end. */
    TIMED_RECORDING_LIMITED, /* It reached its limit of size. */
    TIMED_RECORDING_FAILED,  /* A write failed, or the disk had no more to spare. */
    TIMED_RECORDING_STOPPED, /* Its writer was stopped while the rank ran on. */
} timed_recording_end_t;

enum {
    TIMED_RECORDING_IS_SEALED = 1 << 0,   /* `records` is final, so the loss is known. */
    TIMED_RECORDING_IS_FINISHED = 1 << 1, /* The rank finalized. */
};

typedef struct {
    /* These come first in every version. */
    uint64_t magic;
    uint32_t version;
    uint32_t end;      /* timed_recording_end_t */
    int64_t waited_ns; /* How long the rank waited for the disk. */

    uint64_t records;          /* Those that the rank had written. */
    timed_contents_t contents; /* Of the permanent blocks. More may have come since. */
    int64_t alive_ns;          /* The page's, which its blocks lack. */
    /* Not 0 if the blocks are a snapshot, from `contents.last_page` to `contents.end`. */
    uint64_t snapshot;
    uint64_t lost_samples; /* Those that its sums lack. */
    uint32_t flags;
    uint32_t checksum; /* Of all before it. */
} timed_recording_header_t;

_Static_assert(128 == sizeof(timed_recording_header_t), "the format fixes the header's size");

static inline uint32_t timed_recording_checksum(const timed_recording_header_t *header)
{
    return timed_checksum(0, header, offsetof(timed_recording_header_t, checksum));
}

/* zstd's own types. A rank loads the library only if it records, so the writer does not link it. */
struct ZSTD_CCtx_s;
typedef struct {
    size_t (*compress)(struct ZSTD_CCtx_s *context, void *to, size_t capacity, const void *from,
                       size_t bytes, int level); /* ZSTD_compressCCtx() */
    struct ZSTD_CCtx_s *context;
} timed_compressor_t;

typedef struct {
    char path[PATH_MAX];
    timed_recording_header_t header;
    int64_t saved_alive_ns; /* What the file's header has. */
    uint64_t limit_bytes;
    timed_disk_room_t room;
    bool out_of_room;     /* It ended to leave the job room on the disk. */
    bool in_a_hurry;      /* While its owner sets this, it neither compresses nor allocates. */
    uint32_t route_count; /* On the last page that it had. */
    const timed_total_list_t *totals; /* Its owner sets this, for snapshots. */
    int fd;
    struct timed_recording_writer *writer;
} timed_recording_t;

/*
 * Makes the file and any missing directories, private to their owner. `page` is a steady copy here
 * and below. Each function returns 0 or a negative errno value, and `path` names the file.
 */
int timed_recording_create(timed_recording_t *recording, const char *dir,
                           const timed_status_page_t *page, uint64_t limit_bytes,
                           timed_compressor_t compressor);

/*
 * Takes consecutive records, whose routes must be on a page that it has had. They reach the file
 * when a block is full, or at the next flush. After a failure of this or of the next three, which
 * is -EFBIG at the limit, the header's `end` says so and no more are taken.
 */
int timed_recording_append(timed_recording_t *recording, const timed_record_t *records,
                           size_t count);
int timed_recording_flush(timed_recording_t *recording);

/* Likewise for samples, in rising order. `index` is the first one's. */
int timed_recording_add_samples(timed_recording_t *recording, const timed_sample_t *samples,
                                size_t count, uint64_t index);

/*
 * Takes the site table as far as it is written, and saves what is new of it. That must come before
 * the records and pages that have its numbers. For a snapshot, the table must last until then.
 */
int timed_recording_add_sites(timed_recording_t *recording, const uint8_t *table, size_t bytes);

/*
 * Whether a snapshot is worth an update: its period is over, the rank has got stuck or has gone on,
 * or its connections' troubles have changed. That is never so twice in a second.
 */
bool timed_recording_is_due(const timed_recording_t *recording, const timed_status_page_t *page);

/* Flushes, and saves the page if it has changed. After a failure only the header is saved. */
int timed_recording_update(timed_recording_t *recording, const timed_status_page_t *page);

/* Saves only that the rank lived then, unless the file says so of a time within `slack_ns`. */
int timed_recording_beat(timed_recording_t *recording, int64_t alive_ns, int64_t slack_ns);

/* Sets or clears TIMED_RECORDING_IS_SEALED in the file. */
int timed_recording_seal(timed_recording_t *recording, bool sealed);

/* `end` counts unless a failure came first. */
int timed_recording_close(timed_recording_t *recording, const timed_status_page_t *page,
                          timed_recording_end_t end, bool sealed);

#endif
