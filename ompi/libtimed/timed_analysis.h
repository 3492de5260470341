/**
 * @file
 * What a job's rows add up to: the figures and findings that `ompi-timed top`, `report` and `serve`
 * show. timed.h includes this file.
 *
 * Unlike the rest of timed.h, this header may still change between releases, in source and in
 * binary form.
 *
 * An analysis takes the rows of a reader as a stream. Its memory depends on the number of ranks,
 * and not on the length of the run. It owns every structure that it leads to, and callers only read
 * them. Ranks at btl_timed_level=profile have no rows, and each refresh takes their totals instead.
 * The structures change in timed_analysis_next() and timed_analysis_refresh().
 */
#ifndef TIMED_ANALYSIS_H
#define TIMED_ANALYSIS_H

#include <timed.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A rank that has been in one call for this long is stuck. */
#define TIMED_STUCK_NS INT64_C(2000000000)

/** A cause is a problem if it cost this share of the run, and this long. */
#define TIMED_PROBLEM_SHARE 0.1
#define TIMED_PROBLEM_NS 50000000

/** Sizes of the arrays below, and the most pairs of ranks that are kept as peers. */
enum {
    TIMED_MAX_RAILS = 64,
    TIMED_MAX_PAIRS = 1 << 18,
    TIMED_LISTED_RANGES = 12,
    TIMED_GAP_CLASSES = 5,
    TIMED_SIZE_CLASSES = 12,
    TIMED_EVENT_FIELDS = 11,
    TIMED_MAX_FIGURES = 10,
};

/** Any number of ranks, of which the first ranges are listed. */
typedef struct {
    size_t count;
    size_t range_count; /**< It can exceed TIMED_LISTED_RANGES. */
    struct {
        int32_t first;
        int32_t last;
    } ranges[TIMED_LISTED_RANGES];
} timed_ranks_t;

/** What a source does not show of its job. A rank can be in several of the lists. */
typedef struct {
    size_t found;                /**< Ranks that it has. */
    size_t unfound;              /**< Further ones that it should have: for rings, of this host. */
    timed_ranks_t absent;        /**< All of the job's ranks that it lacks. */
    timed_ranks_t died;          /**< They ended without MPI_Finalize, and not just their files. */
    timed_ranks_t unobserved;    /**< They have this PML, which cannot be observed: */
    const char *pml;             /**< Empty if there are none. */
    timed_ranks_t counters_only; /**< They wrote no records. */
    size_t silent;               /**< Ranks that are in either of those two lists. */
    timed_ranks_t without_calls; /**< They wrote records of fragments only. */
    timed_ranks_t lossy;         /**< They lost records. */
    timed_ranks_t cut[TIMED_CUT_UNSEEN + 1]; /**< By timed_cut_t. */
    timed_ranks_t outlived;                  /**< They ran on after their recording was cut. */
    timed_ranks_t unaligned;                 /**< The error of their clock is unknown. */
    uint64_t records;
    uint64_t lost; /**< Of `records`. */
    uint64_t given_up_messages;
    uint64_t given_up_fragments;
    uint64_t unseen_calls;
    size_t skipped;             /**< Files, as from timed_reader_skipped(). */
    bool clocks_moved;          /**< Some host's instants were corrected. */
    int64_t clock_error_ns;     /**< The largest that is known. */
    int64_t disk_wait_ns;       /**< The longest that a rank waited for its recording. */
    timed_ranks_t loss_unknown; /**< Their last records may be missing, and are not in `lost`. */
    timed_ranks_t without_fragments; /**< What lies under their PML is not observed. */
    uint64_t calls_without_site;     /**< Their rank had no room for more sites. */
    timed_ranks_t profiled;          /**< They have totals in place of records. */
} timed_missing_t;

/**
 * Says what an open reader lacks, as of its latest look. It needs no analysis and no table.
 * @return 0, -EBADF if it is not open, or -ENOMEM.
 */
TIMED_API int timed_reader_missing(timed_reader_t *reader, timed_missing_t *missing);

/**
 * Sums a rank's routes by rail. `distant` is set only where it matters: the rail is on another NUMA
 * node, and carried 1 MiB of data or more and over a tenth of what the rank sent to other hosts.
 * `btl`, `device` and the delays are those of the rail's first route. It needs no analysis.
 * @return The number of rails.
 */
TIMED_API size_t timed_reader_rails(timed_reader_t *reader, size_t rank_index,
                                    timed_route_info_t rails[TIMED_MAX_RAILS]);

/** A sum that never falls. A period is the time between two refreshes. */
typedef struct {
    uint64_t total;
    uint64_t period; /**< What the last period added. */
    uint64_t before; /**< What belongs to no later period. */
} timed_counter_t;

/** Why a rank was kept in a call. */
typedef enum {
    TIMED_CAUSE_LATE_SENDER,
    TIMED_CAUSE_LATE_RECEIVER,
    TIMED_CAUSE_LATE_COLLECTIVE,
    TIMED_CAUSE_SOCKET_QUEUE,
    TIMED_CAUSE_TRANSFER, /**< Its bytes were crossing the network. */
    TIMED_CAUSE_HELD_UP,  /**< The other rank was late, but was itself in MPI. */
    TIMED_CAUSES,
} timed_cause_t;

typedef struct timed_host timed_host_t;

/** What a rail's rows of the links table add up to, in some span. */
typedef struct {
    uint64_t sent_bytes; /**< By the job's TCP connections, as are the next three. */
    uint64_t segments;
    uint64_t retransmits;
    int64_t rtt_ns;         /**< The longest of any row, or 0 if none had one. */
    uint64_t foreign_bytes; /**< In both directions, where that is known. */
    uint64_t drops;         /**< The device's and its queue's. */
    uint64_t errors;
    uint64_t port_waits;
    bool lacks_foreign; /**< In some period, the job's bytes could not be told from others. */
    int64_t length_ns;  /**< Of the periods that have rows. */
} timed_health_t;

enum {
    TIMED_HEALTH_BINS = 128
};

/** A rail's health over time. The bins widen as the run goes on. */
typedef struct {
    int64_t start_ns;
    int64_t bin_ns;
    size_t count; /**< Those in use. */
    timed_health_t bins[TIMED_HEALTH_BINS];
} timed_health_series_t;

/** A rail of one host. */
typedef struct {
    char *name;
    timed_host_t *host;
    bool network;
    int32_t numa;           /**< Or -1. */
    uint64_t sent_bytes[2]; /**< The sum over its ranks, by timed_class_t. */
    uint64_t failed;        /**< Likewise, of fragments. */
    uint64_t fragments;     /**< Rows of sent fragments. */
    int64_t sending_ns;     /**< While some fragment was on its way out. */
    int64_t bulk_ns;        /**< The same, in bursts that were long enough to show its rate. */
    uint64_t bulk_bytes;
    double rate;                      /**< In those, in bytes a nanosecond, or 0 if unknown. */
    uint64_t gaps[TIMED_GAP_CLASSES]; /**< By length: from 100 us, from 1 ms, and so on. */
    int64_t gap_ns[TIMED_GAP_CLASSES];
    uint64_t promises;
    uint64_t promises_held;
    int64_t promised_ns;     /**< By those that held. */
    bool watched;            /**< Its gaps are being followed live. */
    bool in_gap;             /**< At `now_ns`. */
    int64_t promise_left_ns; /**< Of that gap. */
    bool sampled;            /**< It has rows in the links table, and so the rest is set. */
    int64_t speed;           /**< This and the next are as in timed_link_t. */
    int32_t physical;
    bool has_counters; /**< Its own were read, so `health` has its drops and foreign bytes. */
    timed_health_t health;
    timed_health_t period_health;         /**< What the last period of a live analysis added. */
    timed_health_series_t *health_series; /**< With TIMED_ANALYSIS_CAUSES, or else NULL. */
} timed_rail_t;

/** What a host sent to another on a rail that leaves the host. Only TCP connections have one. */
typedef struct {
    const timed_rail_t *rail;
    const char *peer_host;
    timed_health_t health; /**< These two have none of the rail's own figures. */
    timed_health_t period_health;
    int64_t rate;           /**< The latest of timed_link_t that was known, or -1. */
    uint64_t unacked_bytes; /**< At the latest sample. */
} timed_link_health_t;

/** A host that has some of the ranks that were found. */
struct timed_host {
    const char *name;
    size_t index;
    size_t rank_count;
    timed_rail_t **rails;
    size_t rail_count;
    timed_link_health_t **links; /**< With TIMED_ANALYSIS_HEALTH, up to TIMED_MAX_PAIRS in all. */
    size_t link_count;
};

/** Percentiles of the delay from posted to wire, to within 1 part in 32. */
typedef struct {
    bool known;
    int64_t median_ns;
    int64_t p99_ns;
} timed_delays_t;

/** When a rank's bytes were under way on a rail. */
typedef struct timed_strip timed_strip_t;

/**
 * The share of a span, from 0 to 1, in which a strip is busy.
 * @param blind Set to whether records are missing in it.
 */
TIMED_API double timed_strip_share(const timed_strip_t *strip, int64_t from_ns, int64_t to_ns,
                                   bool *blind);

/**
 * One rank's use of one rail. Pairs are indexed by timed_class_t. The rank keeps these totals
 * itself, so lost records take nothing from them, except within a window.
 */
typedef struct {
    timed_rail_t *rail;
    bool stamped; /**< `waiting_bytes` is known. */
    bool distant; /**< As from timed_reader_rails(). */
    bool used;
    timed_counter_t sent_fragments[2];
    timed_counter_t sent_bytes[2];
    timed_counter_t received_fragments[2]; /**< These two are not counted within a window. */
    timed_counter_t received_bytes[2];
    timed_counter_t failed;
    timed_counter_t moved_bytes; /**< Those sent; while it is live, less those that still wait. */
    uint64_t waiting_bytes;
    /* With TIMED_ANALYSIS_ACTIVITY: */
    timed_counter_t messages; /**< Those whose first fragment it posted here. */
    timed_delays_t delays;
    timed_delays_t period_delays;
    const timed_strip_t *strip;
} timed_rail_use_t;

/** What one rank exchanged with another. Bytes are payloads where the rank records messages. */
typedef struct {
    int32_t rank;
    uint64_t uses; /**< A bit for each of the rank's `uses` that reached it. */
    timed_counter_t sent_fragments[2];
    timed_counter_t sent_bytes;
    timed_counter_t sent_messages;
    timed_counter_t received_bytes;
    timed_counter_t received_messages;
    timed_counter_t delays; /**< Fragments that have a wire instant. */
    timed_counter_t delay_sum_ns;
    int64_t max_delay_ns;
} timed_peer_t;

/** A call that had not returned at `now_ns`. */
typedef struct {
    timed_call_t row;
    int64_t since_ns; /**< For a loop of tests, when it was first seen. */
    int64_t age_ns;
    bool stuck; /**< It is TIMED_STUCK_NS old, or its rank ended in it and the records are over. */
    timed_ranks_t awaited; /**< The peers of its open requests, and the members that it lacks. */
    bool awaits_anyone;    /**< It has a wildcard. */
} timed_open_call_t;

/** What a rank is doing at `now_ns`. */
typedef enum {
    TIMED_DOING_UNKNOWN,
    TIMED_DOING_COMPUTING,
    TIMED_DOING_CALL, /**< The first of its open calls. */
    TIMED_DOING_FINISHED,
    TIMED_DOING_DEAD,
} timed_doing_t;

/** One rank. */
typedef struct {
    timed_rank_t row;
    timed_host_t *host;
    timed_rail_use_t **uses;
    size_t use_count;
    timed_doing_t doing;
    bool died;  /**< It ended without MPI_Finalize. */
    bool ended; /**< By `now_ns`. */
    timed_open_call_t *calls;
    size_t call_count;
    int64_t wait_ns; /**< The age of the oldest of those, or 0 once it has ended. */
    /**
     * Its time in MPI. A loop of tests counts whole if a quarter of it is inside them, and
     * otherwise by that part. Of threads that are in MPI together, only the first counts. A call
     * that never returns counts when the records end.
     */
    int64_t mpi_ns;
    uint64_t sent_messages;
    uint64_t sent_bytes;
    uint64_t unexpected; /**< Messages that wait for their receive at `now_ns`. */
    uint64_t max_unexpected;
    int64_t blind_ns; /**< The beginning of the run that its lost records cover. */
    int64_t tail_ns;  /**< The end of the run that comes after its recording was cut. */
    /** With TIMED_ANALYSIS_HEALTH: the share of the run in which it waited for a core, or -1. */
    double cpu_wait_share;
    double period_cpu_wait_share; /**< That of the latest samples that span a period. */
    /* With TIMED_ANALYSIS_ACTIVITY: */
    timed_peer_t **peers;
    size_t peer_count;
    /* With TIMED_ANALYSIS_CAUSES: */
    int64_t lost_ns[TIMED_CAUSES];
    int64_t caused_ns[TIMED_CAUSES]; /**< What others lost through it. */
    /** Its counters' periods mean nothing: its host missed a refresh, or it is read from totals
     * that are saved rarely. */
    bool lacks_period;
    uint64_t received_messages; /**< These two only at btl_timed_level=profile. */
    uint64_t received_bytes;
} timed_rank_figures_t;

/** Why a job stands still. Each but the first has a kind of finding. */
typedef enum {
    TIMED_VERDICT_NONE,
    TIMED_VERDICT_STUCK, /**< Ranks are stuck, and none of the others is certain. */
    TIMED_VERDICT_LATE_RANK,
    TIMED_VERDICT_DEADLOCK,
    TIMED_VERDICT_MISMATCH,
    TIMED_VERDICT_UNREACHABLE, /**< This and the next rule out those above. */
    TIMED_VERDICT_CRASH,
} timed_verdict_t;

/** Ranks that are in the same function at the same site, or outside MPI alike. */
typedef struct {
    timed_ranks_t ranks;
    const timed_rank_figures_t *rank; /**< The one that has been there longest. */
    const timed_open_call_t *call;    /**< Its call, or NULL. */
    timed_ranks_t awaited;            /**< By any of them. */
    size_t culprit_count;
    bool awaits_anyone;
    bool comms_differ; /**< They do not all have that call's communicator, */
    bool tags_differ;  /**< tag */
    bool bytes_differ; /**< or size. */
} timed_stand_t;

/** The ranks that are stuck, and why. */
typedef struct {
    timed_ranks_t ranks;
    const timed_rank_figures_t *oldest; /**< NULL if there are none. */
    int64_t age_ns;
    timed_verdict_t verdict;
    timed_ranks_t culprits;
    /** Where the ranks stand: the culprits first, and then the smallest groups. */
    timed_stand_t *stands;
    size_t stand_count;
    const int32_t
        *circle; /**< If the waits go round: each awaits the next, and the last the first. */
    size_t circle_length;
} timed_hang_t;

/** One MPI function, as the program called it from one site on one communicator. */
typedef struct {
    const char *call;
    char *comm;
    const char *function; /**< These two are as in timed_call_t. */
    const char *site;
    uint64_t count;
    uint64_t bytes;
    int64_t mpi_ns;
    int64_t lost_ns[TIMED_CAUSES];
    bool lacks_count; /**< `count` is of loose parts, and not of the program's calls. */
    bool estimated;   /**< Some of `mpi_ns` is, as in timed_call_t. */
} timed_call_group_t;

/** The parts of a message's time, which add up to that from the send call to delivery. */
typedef enum {
    TIMED_PHASE_MPI,
    TIMED_PHASE_QUEUED,
    TIMED_PHASE_WIRE,
    TIMED_PHASE_RECEIVER,
    TIMED_PHASES,
} timed_phase_t;

/** The messages of up to `limit_bytes` that are too large for the class before. */
typedef struct {
    uint64_t limit_bytes; /**< UINT64_MAX in the last. */
    uint64_t count;
    uint64_t bytes;
    double phases_ns[TIMED_PHASES]; /**< Sums. */
    int64_t median_ns;
    int64_t p99_ns;
} timed_size_class_t;

/** What the cells of the matrix hold. */
typedef enum {
    TIMED_MATRIX_BYTES,
    TIMED_MATRIX_MESSAGES,
    TIMED_MATRIX_WAITED_NS, /**< What both ends lost waiting for them. */
    TIMED_MATRIX_MEASURES,
} timed_matrix_measure_t;

/** What each rank sent to each other one. In a wide run, neighbours share a row and a column. */
typedef struct {
    int32_t side;
    int32_t ranks_per_row;
    int64_t (*cells)[TIMED_MATRIX_MEASURES]; /**< A row for each sender. */
} timed_matrix_t;

/** What a lane of the timeline shows. */
typedef enum {
    TIMED_MARK_CALL,
    TIMED_MARK_LATE,  /**< Part of a call: a wait for a rank that was outside MPI. */
    TIMED_MARK_QUEUE, /**< Part of a call: a wait for bytes in a socket's queue. */
    TIMED_MARK_SENDING,
    TIMED_MARK_GAP,
    TIMED_MARKS,
} timed_mark_kind_t;

/** What the samples say of a lane. */
typedef enum {
    TIMED_HEALTH_RETRANSMITS, /**< Segments a second. */
    TIMED_HEALTH_RTT,         /**< In nanoseconds. */
    TIMED_HEALTH_FOREIGN,     /**< Bytes a second. */
    TIMED_HEALTH_CPU_WAIT,    /**< A share of the time. */
    TIMED_HEALTH_KINDS,
} timed_health_kind_t;

/** A lane's health has a value for each of this many equal parts of the run. */
#define TIMED_HEALTH_STEPS 256

/** A rank or a rail in the timeline, or the mean of several neighbours. */
typedef struct {
    const char *rail; /**< NULL for ranks. */
    timed_ranks_t ranks;
    int32_t last_rank; /**< TIMED_NO_RANK for rails. */
    const timed_host_t *first_host;
    const timed_host_t *last_host;
    const double *shares[TIMED_MARKS]; /**< How much of each bin a kind fills, or NULL for none. */
    /** That of its worst member, or -1 where it is unknown. NULL if it always is. */
    double *health[TIMED_HEALTH_KINDS];
} timed_timeline_lane_t;

/**
 * A mark's fields are its lane, kind, call group, peer, and bytes or promised nanoseconds; a call
 * that never returned has -1 bytes. A message's are its two lanes, sender, receiver, call group,
 * tag, bytes, protocol, the times from `from_ns` to the wire and to its receive's call or
 * INT64_MIN, and whether it was delivered. A tag that the program did not choose is INT64_MIN too.
 */
typedef struct {
    int64_t from_ns;
    int64_t to_ns;
    int64_t fields[TIMED_EVENT_FIELDS];
    size_t field_count; /**< TIMED_EVENT_FIELDS for a message. */
} timed_event_t;

/** The whole run in bins, and as much as fits event by event. Its times count from `base_ns`. */
typedef struct {
    int64_t base_ns;
    int64_t bin_ns;
    size_t bin_count;
    size_t ranks_per_lane;
    size_t hosts_per_lane;
    timed_timeline_lane_t *lanes;
    size_t lane_count;
    const timed_event_t *events; /**< In the order in which they began. */
    size_t event_count;
    int64_t period_ns; /**< Unless it is 0, events cover the first `width_ns` of each period. */
    int64_t width_ns;
} timed_timeline_t;

/**
 * The efficiencies of the POP model, from 0 to 1, and what the network cost. The efficiencies leave
 * out MPI's start and end, and `parallel` is the product of the other three.
 */
typedef struct {
    bool known;            /**< Of `load_balance` and `parallel`. */
    bool replayed;         /**< `serialisation`, `transfer` and `ideal_ns` are known too. */
    const char *obstacle;  /**< Unless both are set, why not: a static clause, in lower case. */
    double load_balance;   /**< The ranks' mean time outside MPI, over the longest. */
    double serialisation;  /**< That longest, over the run if no message took any time. */
    double transfer;       /**< That run, over the real one. */
    double parallel;       /**< The ranks' mean time outside MPI, over the run. */
    int64_t measured_ns;   /**< The run, from `first_ns` to `last_ns`. */
    int64_t start_stop_ns; /**< Of that, MPI's start and end. */
    int64_t ideal_ns;      /**< `measured_ns` if messages between hosts took no time. */
} timed_efficiency_t;

/** Another network between the hosts. */
typedef struct {
    double rate;           /**< Each rail's line rate, in bytes a nanosecond; or 0 for: */
    double rate_factor;    /**< So many times the measured one. It is 1 if `rate` is set. */
    double latency_factor; /**< The one-way latency is so many times the measured one, */
    double latency_ns;     /**< and this much more. */
} timed_network_t;

/** The parts of an analysis that cost memory for each rank, and are made only on request. */
enum {
    TIMED_ANALYSIS_ACTIVITY = 1 << 0, /**< Strips, percentiles of delays, and peers. */
    TIMED_ANALYSIS_CAUSES = 1 << 1,   /**< Causes of waits, call groups, sizes, matrix, timeline. */
    TIMED_ANALYSIS_PROFILE = 1 << 2,  /**< timed_analysis_profile(). It needs only calls. */
    TIMED_ANALYSIS_NETWORK = 1 << 3,  /**< With the causes: measures the links for a prediction. */
    TIMED_ANALYSIS_HEALTH = 1 << 4,   /**< Each link's figures, and each rank's wait for a core. */
};

/** What to analyse. */
typedef struct {
    unsigned parts;
    bool live;        /**< The reader follows a job, and the caller will refresh. */
    int64_t strip_ns; /**< If not 0, strips keep only about this much of the latest time. */
    int64_t since_ns; /**< With a window, only its rows count. Without, these are 0 and: */
    int64_t until_ns; /**< INT64_MAX. */
    bool (*in_timeline)(const void *context, int32_t rank); /**< NULL for all ranks. */
    const void *context;
    /**
     * For timed_analysis_prediction(): a finished analysis of the same run and window, with
     * TIMED_ANALYSIS_NETWORK, which must outlive this one. This one needs only calls and messages.
     */
    const struct timed_analysis *measured;
    timed_network_t network;
} timed_analysis_options_t;

/** A job's figures, as of the last refresh or the end of its records. */
typedef struct timed_analysis {
    timed_reader_t *reader;
    timed_job_t job;
    bool live;     /**< It was opened so, and the records have not ended. */
    bool windowed; /**< It was opened with a window. */
    int error;     /**< What timed_analysis_next() ended with. */

    int64_t start_ns;  /**< The job's. */
    int64_t since_ns;  /**< That, or the window's if it is later. */
    int64_t until_ns;  /**< As in the options. */
    int64_t now_ns;    /**< The present, or the end of the run or the window. */
    int64_t period_ns; /**< Since the refresh before. */
    int64_t first_ns;  /**< The span of the rows that count, which the report calls the run. */
    int64_t last_ns;
    int64_t latest_ns; /**< Of all rows, within the window or not. */

    timed_rank_figures_t **ranks; /**< As the reader numbers them. */
    size_t rank_count;
    timed_host_t **hosts;
    size_t host_count;
    timed_hang_t hang;
    timed_missing_t missing;
    uint64_t lost_before;      /**< Lost records that were gone before a live analysis began. */
    timed_ranks_t lossy_since; /**< The ranks that have lost others. */

    uint64_t messages;
    uint64_t bytes;
    uint64_t network_bytes;
    size_t pairs;   /**< Peers, over all ranks. */
    bool has_sites; /**< Some call so far had one. */

    /* With TIMED_ANALYSIS_CAUSES, and whole once the records have ended: */
    timed_call_group_t *groups;
    size_t group_count;
    timed_size_class_t sizes[2][TIMED_SIZE_CLASSES]; /**< Within a host, and between hosts. */
    timed_matrix_t matrix;
    timed_timeline_t timeline;
    timed_efficiency_t efficiency;
} timed_analysis_t;

/**
 * Begins the analysis of an open reader, which must outlive it. The reader should have every table
 * selected, and from now on give its rows only through timed_analysis_next().
 * @param analysis On success, one for timed_analysis_close().
 * @return 0; -EBADF if the reader is not open; -ESRCH if no rank is in the timeline; -ENOTSUP for a
 * window if a rank has only totals; or -ENOMEM.
 */
TIMED_API int timed_analysis_open(timed_reader_t *reader, const timed_analysis_options_t *options,
                                  timed_analysis_t **analysis);

/** Frees an analysis, which may be NULL, and leaves its reader open. */
TIMED_API void timed_analysis_close(timed_analysis_t *analysis);

/** A row that an analysis has counted. */
typedef struct {
    const timed_row_t *row;
    /** A fragment's delay to the wire, a call's time in MPI or a gap's length. Otherwise -1. */
    int64_t time_ns;
} timed_counted_t;

/**
 * Counts the reader's next row. When the records end or fail, it brings all figures up to date.
 * Whenever the timeout passes it looks for ranks that poll, so keep that to some milliseconds.
 * @param counted Set with each row, and valid until the next. It may be NULL.
 * @return As timed_reader_next(). After the end, the same again.
 */
TIMED_API int timed_analysis_next(timed_analysis_t *analysis, timed_counted_t *counted,
                                  int64_t timeout_ns);

/**
 * Brings a live analysis up to date, and ends its period. It does nothing to any other. If memory
 * runs out, timed_analysis_next() says so.
 */
TIMED_API void timed_analysis_refresh(timed_analysis_t *analysis);

/** Returns the first rank that has this number, or NULL. */
TIMED_API const timed_rank_figures_t *timed_analysis_rank(const timed_analysis_t *analysis,
                                                          int32_t rank);

/** Whom an open call awaits, which is the same as its `awaited`. */
TIMED_API timed_ranks_t timed_analysis_awaited(const timed_analysis_t *analysis,
                                               const timed_open_call_t *call);

/** What each row of a profile stands for. */
typedef enum {
    TIMED_PROFILE_BY_SITE,
    TIMED_PROFILE_BY_API,
    TIMED_PROFILE_BY_RANK,
} timed_profile_by_t;

/** A row of the profile table. Its text is as in timed_call_t, or empty where the view lacks it. */
typedef struct timed_profile_row {
    const char *api;
    const char *function;
    const char *site;
    int32_t rank;    /**< TIMED_NO_RANK, except in the view by rank. */
    uint64_t ranks;  /**< How many made such calls. */
    uint64_t count;  /**< The program's calls: one MPI_Sendrecv counts once. */
    uint64_t bytes;  /**< The sum over their rows; for MPI_Sendrecv, over its sends. */
    int64_t time_ns; /**< Inside them, over all ranks and threads. */
    int64_t max_ns;  /**< The longest. */
    bool lacks_max;  /**< A spin does not tell its longest call, so `max_ns` is a lower bound. */
    /** What `time_ns` is a share of: the rank's run, or the sum of all ranks'. -1 if unknown. */
    int64_t run_ns;
    bool count_is_estimate; /**< The window has only a part of a loop of tests. */
    bool lacks_count;       /**< `count` is of loose parts, and not of the program's calls. */
    bool estimated; /**< Some of `time_ns` is, as in timed_call_t. `max_ns` is of timed calls. */
} timed_profile_row_t;

/** Where the time in MPI went. */
typedef struct {
    const timed_profile_row_t *rows; /**< The costliest first. */
    size_t row_count;
    timed_profile_row_t total; /**< Its `ranks` counts all that record calls and were wanted. */
} timed_profile_t;

/**
 * Sums the calls that have been counted. Those that never return count once the records have ended.
 * @param wants_rank NULL for all ranks.
 * @param profile Its rows are valid until the next call of this function.
 * @return 0; -EINVAL without TIMED_ANALYSIS_PROFILE; or -ENOMEM.
 */
TIMED_API int timed_analysis_profile(timed_analysis_t *analysis, timed_profile_by_t by,
                                     bool (*wants_rank)(const void *context, int32_t rank),
                                     const void *context, timed_profile_t *profile);

/** What a figure in a sentence is, and so how to write it. */
typedef enum {
    TIMED_FIGURE_TEXT,     /**< It may come from the job, and hold any byte. */
    TIMED_FIGURE_NUMBER,   /**< A rank, a tag or a node. */
    TIMED_FIGURE_COUNT,    /**< Of the things that `text` names in the singular. */
    TIMED_FIGURE_DURATION, /**< In nanoseconds. */
    TIMED_FIGURE_BYTES,
    TIMED_FIGURE_RATE,  /**< In bytes a nanosecond. */
    TIMED_FIGURE_SHARE, /**< 1 is the whole. */
    TIMED_FIGURE_RANKS,
    /** " at SITE in FUNCTION", as far as `text` and `function` are known. Both are the job's. */
    TIMED_FIGURE_SITE,
} timed_figure_type_t;

/** A value in a sentence. Its type says which members are set. */
typedef struct {
    timed_figure_type_t type;
    double value;
    const char *text;
    timed_ranks_t ranks;
    const char *function;
} timed_figure_t;

/** A sentence in plain text. Each `{}` of the format stands for the next figure. */
typedef struct {
    const char *format;
    timed_figure_t figures[TIMED_MAX_FIGURES];
} timed_sentence_t;

enum {
    TIMED_TOLERANCES = 3,
    TIMED_MAX_DOUBTS = 10,
};

/** What a run would take on another network. Its times compare with the efficiency's. */
typedef struct {
    bool known;
    const char *obstacle; /**< Otherwise why not, as in timed_efficiency_t. */
    bool uses_network;
    bool has_unseen_waits; /**< They may be for the network, and every figure keeps them. */
    int64_t predicted_ns;
    int64_t low_ns; /**< The range to expect. */
    int64_t high_ns;
    int64_t replayed_ns; /**< On the measured network, as a check of the model. */
    /* The measured network. Rates are in bytes a nanosecond, and what is unknown is 0. */
    double slowest_rate; /**< The line rate of a rail, over the hosts. */
    double fastest_rate;
    double burst_bytes; /**< What the busiest host's link lets pass at once after a pause. */
    double core_rate;   /**< What a rank can copy through a socket. */
    double measured_latency_ns;
    double latency_ns; /**< That of the other network. */
    struct {
        int percent;      /**< The run on the measured network grows by this much */
        int64_t added_ns; /**< at this much more latency. It is -1 if beyond `most_added_ns`. */
    } tolerances[TIMED_TOLERANCES];
    int64_t most_added_ns;
    timed_sentence_t doubts[TIMED_MAX_DOUBTS]; /**< What widens the range. */
    size_t doubt_count;
} timed_prediction_t;

/** Returns NULL unless the analysis was opened with `measured`, and its records have ended. */
TIMED_API const timed_prediction_t *timed_analysis_prediction(const timed_analysis_t *analysis);

/** Whether a finding is a fault. */
typedef enum {
    TIMED_SEVERITY_NOTE,
    TIMED_SEVERITY_PROBLEM,
} timed_severity_t;

/** What cost a run time. The three lists and `site` name where the cause lies, not who suffers. */
typedef struct {
    const char *kind; /**< Such as "late-receiver". */
    timed_severity_t severity;
    int64_t cost_ns; /**< How much longer the run took for it, or 0 if that is not measured. */
    timed_sentence_t headline;
    int32_t *ranks;
    size_t rank_count;
    const timed_host_t **hosts;
    size_t host_count;
    const timed_rail_t **rails;
    size_t rail_count;
    const char *site; /**< As in timed_call_t, as is the next. */
    const char *function;
    timed_sentence_t *evidence;
    size_t evidence_count;
    const char **advice; /**< Our own text, with code between backquotes. */
    size_t advice_count;
    struct {
        int64_t from_ns; /**< 0 if it has none. */
        int64_t to_ns;
        int32_t rank;
    } example; /**< Where to see it in the timeline. */
} timed_finding_t;

/**
 * Judges the figures as they stand. Problems come before notes, and the most costly first.
 * @param findings Valid until the next call of this function, or until the figures change.
 * @return Their number, or -ENOMEM.
 */
TIMED_API int timed_analysis_findings(timed_analysis_t *analysis, const timed_finding_t **findings);

/**
 * Only the finding that says why the job stands still or broke off, which is quick to make. It is
 * also made for the end of a window.
 * @return NULL if there is none. Otherwise it is valid as those of timed_analysis_findings() are.
 */
TIMED_API const timed_finding_t *timed_analysis_verdict(timed_analysis_t *analysis);

/** Whether a lane of the timeline has one of a finding's ranks or rails. */
TIMED_API bool timed_analysis_blames_lane(const timed_analysis_t *analysis,
                                          const timed_finding_t *finding, size_t lane);

/** Something that the figures and findings cannot show. */
typedef struct {
    const char *kind;
    bool hole; /**< It happened and is not shown. Other caveats only qualify what is shown. */
    timed_sentence_t sentence;
} timed_caveat_t;

/** As timed_analysis_findings(), for caveats. Holes come first. */
TIMED_API int timed_analysis_caveats(timed_analysis_t *analysis, const timed_caveat_t **caveats);

#ifdef __cplusplus
}
#endif

#endif
