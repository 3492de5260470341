/*
 * What a reader and its agents say to each other. docs/format.md has the layout.
 *
 * An agent speaks only when asked, in short lines of text that each name its node. So they pass
 * through srun, which merges the lines of all nodes, and whatever else a shell prints is skipped.
 */
#ifndef TIMED_PROTOCOL_H
#define TIMED_PROTOCOL_H

#include "opal/timed/status.h"
#include "source/ring_dir.h"

#include <sys/types.h>

/* Raise it with any change to this file, or to what timed_status_copy_all() copies. */
#define TIMED_PROTOCOL_VERSION 1

/* A line is this mark, the node's name under Slurm, a colon, a kind and its text. */
#define TIMED_LINE_MARK "@timed:"
#define TIMED_NODE_BYTES 128

enum {
    TIMED_LINE_HELLO = 'h', /* The version, byte order, release and identity of the host. */
    TIMED_LINE_DATA = 'd',  /* The next bytes of the frames, in base64. */
    TIMED_LINE_EXIT = 'x',  /* From TIMED_AGENT_SCRIPT: the agent's status and its last words. */
};

/* srun splits a line of over 1,024 bytes. */
#define TIMED_LINE_BYTES 1024
#define TIMED_LINE_DATA_BYTES 648

/* A request is "WANTS ASKED_NS JOB DIR" and a NUL. One that wants nothing measures the clock. */
enum {
    TIMED_WANTS_JOBS = 1 << 0,
    TIMED_WANTS_PAGES = 1 << 1,
    TIMED_WANTS_RECORDS = 1 << 2,
    TIMED_WANTS_SAMPLES = 1 << 3,
    TIMED_WANTS_NO_PAST = 1 << 4, /* No sample from before a rank's first page. */
    TIMED_WANTS_NO_MORE = 1 << 5, /* It is the last look. */
};

typedef enum {
    TIMED_FRAME_END,     /* timed_answer_end_t */
    TIMED_FRAME_JOB,     /* timed_offered_job_t */
    TIMED_FRAME_PROBLEM, /* Text. */
    /* The rest are of one rank. Its first page gives it the next number. */
    TIMED_FRAME_PAGE,    /* timed_page_run_t and its words, for each run that has changed. */
    TIMED_FRAME_SITES,   /* The site table's next bytes. */
    TIMED_FRAME_RECORDS, /* The first one's index in 8 bytes, and consecutive ones, compressed. */
    TIMED_FRAME_SAMPLES, /* Likewise. */
    TIMED_FRAME_COUNTS,  /* timed_rank_counts_t, after the records and samples that it counts. */
    TIMED_FRAME_TOTALS,  /* As records, but one from index 0 on replaces all earlier ones. */
} timed_frame_type_t;

typedef struct {
    uint16_t type;
    uint16_t rank;
    uint32_t bytes; /* Those that follow. */
} timed_frame_t;

#define TIMED_FRAME_BYTES (64 << 10)
#define TIMED_CHUNK_BYTES (32 << 10) /* Of records, samples or sites, before compression. */

/* Each instant is on the CLOCK_MONOTONIC of the host that read it. */
typedef struct {
    int64_t asked_ns;
    int64_t heard_ns;
    int64_t answered_ns;
} timed_answer_end_t;

typedef struct {
    char id[TIMED_JOB_ID_MAX];
    char slurm[sizeof(((timed_status_page_t *) NULL)->slurm)];
    char program[sizeof(((timed_status_page_t *) NULL)->program)];
    int64_t start_ns;
    int32_t ranks;
    uint32_t state;
} timed_offered_job_t;

typedef struct {
    uint16_t first; /* In words of 8 bytes. */
    uint16_t count;
} timed_page_run_t;

#define TIMED_PAGE_WORDS (sizeof(timed_status_page_t) / sizeof(uint64_t))

typedef struct {
    uint64_t next_record; /* Those before it that were not sent are lost. */
    uint64_t next_sample;
    uint32_t state;
    uint32_t finished;
} timed_rank_counts_t;

static inline const char *timed_byte_order(void)
{
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "little" : "big";
}

/* Writes 4 characters for each 3 bytes, without padding or a NUL. Returns their end. */
char *timed_base64_write(char *text, const uint8_t *bytes, size_t count);

/* Returns the count of bytes, or -1. */
ssize_t timed_base64_read(uint8_t *bytes, const char *text, size_t length);

#endif
