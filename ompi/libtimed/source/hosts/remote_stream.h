/* A rank of another host as a stream of records. It holds what its agent has sent. */
#ifndef TIMED_REMOTE_STREAM_H
#define TIMED_REMOTE_STREAM_H

#include "source/hosts/protocol.h"
#include "source/record_stream.h"

#include <zstd.h>

/* What all ranks share. */
typedef struct {
    timed_status_page_t scratch;
    ZSTD_DCtx *decompressor;
    unsigned wants;
    size_t queued_bytes;
} timed_remote_pool_t;

typedef struct {
    struct timed_chunk *first;
    struct timed_chunk *last;
    uint64_t end;      /* The index after all that were sent or lost. */
    uint8_t *unpacked; /* The first chunk's, once it is being read. */
} timed_chunks_t;

typedef struct {
    timed_stream_t base;
    timed_remote_pool_t *pool;
    struct timed_remote_host *host;
    timed_chunks_t records;
    timed_chunks_t samples;
    uint64_t next_record;
    bool is_whole; /* Nothing more will be sent. */
    bool is_taken; /* A reader has it. Closing only gives it back. */
} timed_remote_stream_t;

/* Returns a stream that has yet to take its first page, or NULL. */
timed_remote_stream_t *timed_remote_stream_new(timed_remote_pool_t *pool, const char *host);
void timed_remote_stream_free(timed_remote_stream_t *stream);

/* Takes a frame, which need not be trustworthy. Returns 0, -EBADMSG, -ENOBUFS or -ENOMEM. */
int timed_remote_stream_take(timed_remote_stream_t *stream, const timed_frame_t *frame,
                             const uint8_t *bytes);

#endif
