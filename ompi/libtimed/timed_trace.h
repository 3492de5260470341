/**
 * @file
 * Puts a job's rows in the order of time, on a track for each rank and each rail, as the formats of
 * traces need them. Memory is bounded: what does not fit is sorted through a temporary file.
 * timed.h includes this file, and its conventions hold here.
 *
 * Unlike the rest of timed.h, this interface may still change between releases.
 *
 * Make a trace, add the reader's rows, and then take each track's events in turn.
 */
#ifndef TIMED_TRACE_H
#define TIMED_TRACE_H

#include <timed.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A job that claims more ranks comes from a damaged source. */
#define TIMED_TRACE_MAX_RANKS (1 << 20)

/**
 * Spans must not overlap on one line of a trace, so those that do go on further lanes. The last
 * lane takes all that the others cannot, and there each span is cut to its first instant.
 */
#define TIMED_TRACE_CALL_LANES 64
#define TIMED_TRACE_SEND_LANES 8

/** How the ranks' tracks are laid out. The rails' are the same in both. */
typedef enum {
    /**
     * Each item is one event. Sends have lanes of their own, and a receive that is paired directly
     * follows its send, on the sender's track.
     */
    TIMED_TRACE_SPANS,
    /**
     * An item has an event when it begins and one when it ends, which a blocking send lacks. Sends
     * and receives are on the lanes of their calls. Collectives' own messages are left out, and so
     * are the unmatched: these formats pair ends by counting, and a lone one would shift the rest.
     */
    TIMED_TRACE_BEGIN_END,
} timed_trace_layout_t;

/** Items of one track and instant come in this order. */
typedef enum {
    TIMED_ITEM_CALL,
    TIMED_ITEM_SEND,
    TIMED_ITEM_RECEIVE,
    TIMED_ITEM_FRAGMENT,
    TIMED_ITEM_GAP,
} timed_item_kind_t;

/** An item's flags. */
enum {
    TIMED_ITEM_PAIRED = 1 << 0,      /**< The trace has the message's other end too. */
    TIMED_ITEM_DELIVERED = 1 << 1,   /**< Without it, a receive ends with the message's arrival. */
    TIMED_ITEM_UNEXPECTED = 1 << 2,  /**< The message arrived before its receive was called. */
    TIMED_ITEM_NONBLOCKING = 1 << 3, /**< Its call made a request. Only TIMED_TRACE_BEGIN_END. */
    TIMED_ITEM_UNRETURNED = 1 << 4,  /**< The call is shown until the end of the trace. */
    TIMED_ITEM_DATA = 1 << 5,        /**< A fragment's class. */
    TIMED_ITEM_MPIS_TAG = 1 << 6,    /**< MPI chose the message's tag, and not the program. */
};

/** What a trace keeps of a row. Text is an index into the trace's `texts`. */
typedef struct {
    int64_t begin_ns; /**< Never 0: the first instant that was observed. */
    int64_t end_ns;   /**< The call's return, the send's completion, the delivery, or the wire. */
    union {
        int64_t inside_ns;   /**< A call. */
        int64_t wire_ns;     /**< A send. */
        int64_t arrived_ns;  /**< A receive. */
        int64_t promised_ns; /**< A gap. */
    };
    uint64_t bytes;
    uint64_t serial; /**< The row's number, which the ends of a message share. */
    union {
        timed_message_id_t message; /**< Also a fragment's. */
        struct {
            uint64_t count;
            uint32_t comm;
        } call;
    };
    uint32_t track; /**< A rank, or TIMED_TRACE_MAX_RANKS plus a rail's index. */
    int32_t peer;
    union {
        int32_t tag;
        int32_t rank; /**< A fragment's. */
    };
    uint32_t name; /**< The call, or a fragment's kind. */
    uint32_t comm_name;
    uint32_t site; /**< Of a call, a send or a receive: an index into the trace's `sites`. */
    uint8_t kind;
    uint8_t flags;
    union {
        uint8_t role;     /**< A call. */
        uint8_t protocol; /**< A send. */
        uint8_t status;   /**< A fragment. */
    };
    uint8_t wire_source;
} timed_item_t;

/** An item's beginning or end. A fragment has an end if it has a wire instant; a gap has none. */
typedef struct {
    timed_item_t item;
    bool is_end;
    int lane;
    /**
     * The span to draw: a send's until its wire instant, and at a fragment's end the time in which
     * it was the next to leave its rail, as thousands may wait at once.
     */
    int64_t from_ns;
    int64_t to_ns;
    /** What waits for the rail after this event, or -1 if the event does not change that. */
    int64_t waiting_bytes;
} timed_trace_event_t;

/** What a trace is to hold. */
typedef struct {
    timed_trace_layout_t layout;
    int64_t since_ns;                                      /**< Only what ended then or later. */
    int64_t until_ns;                                      /**< Only what began then or earlier. */
    bool (*wants_rank)(const void *context, int32_t rank); /**< NULL for all. */
    const void *context;
    const char *scratch_dir; /**< For the temporary file. It must outlive the trace. */
} timed_trace_options_t;

/** A rail of one host. Both are indexes into the trace's `texts`. */
typedef struct {
    uint32_t host;
    uint32_t name;
} timed_trace_rail_t;

/** Where a call, a send or a receive was made. Each is an index into the trace's `texts`. */
typedef struct {
    uint32_t api;
    uint32_t function;
    uint32_t site;
} timed_trace_site_t;

/** A rank's track has its number, and those of the rails follow. The caller only reads this. */
typedef struct {
    timed_reader_t *reader;
    int32_t rank_count;         /**< The job's. It may grow while rows are added. */
    const timed_rank_t **ranks; /**< NULL for one that the source lacks. */
    uint32_t rail_count;
    timed_trace_rail_t *rails;
    uint32_t text_count;
    char **texts;
    uint32_t site_count;
    timed_trace_site_t *sites;
    int64_t first_ns; /**< The job's start, unless a row is earlier. */
    int64_t last_ns;
    uint64_t items;
    uint64_t taken;     /**< The items that timed_trace_next() has passed. */
    uint64_t messages;  /**< Those that were chosen. */
    uint64_t unmatched; /**< Of these, the ones that are not both paired and delivered. */
} timed_trace_t;

/**
 * Makes an empty trace for an open reader, which must outlive it.
 * @return 0, -EBADF if the reader is not open, -ERANGE for the job's number of ranks, or -ENOMEM.
 */
TIMED_API int timed_trace_new(timed_reader_t *reader, const timed_trace_options_t *options,
                              timed_trace_t **trace);

/** Frees a trace, which may be NULL. */
TIMED_API void timed_trace_free(timed_trace_t *trace);

/**
 * Adds a row of any table. After the last, give it NULL.
 * @return 0; -EBUSY after that NULL; -ENOMEM; or an error of the temporary file. After one of the
 * last two the trace can only be freed.
 */
TIMED_API int timed_trace_add(timed_trace_t *trace, const timed_row_t *row);

/** Whether the source has the rank, and it was chosen. No other rank has items. */
TIMED_API bool timed_trace_has_rank(const timed_trace_t *trace, int32_t rank);

/**
 * Takes a track's next event, which is valid until the next call. Each track that has items must be
 * read to its end, in the order of their numbers.
 * @return 1 with an event; 0 at the track's end; -EBUSY while rows may be added; or as for adding.
 */
TIMED_API int timed_trace_next(timed_trace_t *trace, uint32_t track,
                               const timed_trace_event_t **event);

#ifdef __cplusplus
}
#endif

#endif
