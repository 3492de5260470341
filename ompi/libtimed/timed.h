/**
 * @file
 * Reads the timings that Open MPI's timed BTL publishes. Link with `pkg-config --libs timed`.
 *
 * Make a reader, say what it should read, open it, and take rows until there are no more:
 *
 *     timed_reader_t *reader = timed_reader_new();
 *     timed_reader_select(reader, TIMED_TABLE_FRAGMENTS);
 *     if (0 == timed_reader_open(reader, TIMED_FOREVER)) {
 *         for (const timed_row_t *row; timed_reader_next(reader, &row, TIMED_FOREVER) > 0;) {
 *             use(row->fragment);
 *         }
 *     }
 *     timed_reader_free(reader);
 *
 * Failures are negative errno values; the library never prints or exits. One thread at a time may
 * use a handle, and different handles are independent. The library owns every structure that it
 * returns, and later releases add fields only at the end. Text comes from the job: it is
 * NUL-terminated, but may hold any other byte.
 *
 * The first look at a ring installs a SIGBUS handler, so that a ring that shrinks cannot end the
 * process. It passes every other SIGBUS to the handler that was there before.
 */
#ifndef TIMED_H
#define TIMED_H

#include <stddef.h>
#include <timed_gate.h>
#include <timed_pace.h>
#include <timed_rows.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A timeout that never passes. */
#define TIMED_FOREVER (-1)

/** Where rings are, unless the job was given btl_timed_dir. */
#define TIMED_RING_DIR "/dev/shm"

/** In place of a job's id: the job that started last. */
#define TIMED_JOB_LAST "last"

/** The state of a rank or a job. */
typedef enum {
    TIMED_STATE_RUNNING,
    TIMED_STATE_FINISHED,
    TIMED_STATE_DEAD,       /**< It ended without MPI_Finalize. */
    TIMED_STATE_UNOBSERVED, /**< Ranks only: its PML cannot be observed. */
    TIMED_STATE_UNREADABLE, /**< Jobs only: a ring is corrupt or in a newer format. */
} timed_state_t;

/** Why a rank's recording ends before the rank called MPI_Finalize. */
typedef enum {
    TIMED_CUT_NONE,
    TIMED_CUT_KILLED,    /**< The rank, or whatever saved its records, ended without warning. */
    TIMED_CUT_LIMIT,     /**< It reached its limit of size. */
    TIMED_CUT_DISK,      /**< A write failed, as on a full disk. */
    TIMED_CUT_STOPPED,   /**< Saving was stopped while the rank ran on. */
    TIMED_CUT_TRUNCATED, /**< The file is shorter than it was written. */
    TIMED_CUT_UNSEEN,    /**< A live rank's host does not answer, for now or for good. */
} timed_cut_t;

/** A job with all that it spawned, as far as its rings or its recording show it. */
typedef struct {
    const char *id;
    const char *slurm;     /**< JOB.STEP, or empty. */
    const char *program;   /**< That of the lowest rank. */
    timed_state_t state;   /**< Running while any rank is; else dead if any is. */
    int32_t ranks;         /**< The size of MPI_COMM_WORLD, plus the ranks spawned so far. */
    int32_t host_ranks;    /**< The former's on this host, timed or not, plus the latter's rings. */
    int32_t rings;         /**< Its rings that were found. */
    int64_t start_ns;      /**< When the first of those was made. */
    bool recorded;         /**< It is read from a recording, and `rings` counts its files. */
    int32_t hosts;         /**< Those that were found. Only timed_reader_job() sets it. */
    bool kept;             /**< It ran with btl_timed_keep. */
    int32_t initial_ranks; /**< Those that were not spawned, or 0 if none of them was found. */
    int32_t lowest_rank;   /**< Of those that were found. */
    bool remote;           /**< It is read through timed_reader_add_hosts(). */
    bool totals_only;      /**< No record of it is read: see timed_reader_set_hosts(). */
} timed_job_t;

/** A file or folder that a reader goes without. */
typedef struct {
    const char *path;
    const char *reason;
    int error; /**< As from timed_reader_open(); -ENODATA if it is empty, -EALREADY for a copy. */
} timed_skipped_t;

/** A row of the ranks table. */
typedef struct {
    const char *job;
    const char *host;
    const char *cpus;   /**< A list such as "0-3,8". */
    const char *numa;   /**< Likewise. */
    const char *btls;   /**< Names, separated by commas. */
    const char *rails;  /**< Likewise. */
    const char *bypass; /**< The PML that makes it unobserved, or empty. */
    int32_t rank;
    int32_t pid;
    timed_state_t state;
    bool ended;         /**< It finished or died, which `state` hides if it is unobserved. */
    bool counters_only; /**< It runs with btl_timed_level=counters: totals, but no records. */
    uint64_t records;   /**< All that it wrote. */
    uint64_t lost;      /**< Those that were gone before this reader had them. */
    int64_t start_ns;
    size_t routes;       /**< How many timed_reader_route() has for it. */
    bool has_calls;      /**< It runs with btl_timed_level=messages, or see `is_profiled`. */
    size_t index;        /**< For timed_reader_route(). */
    uint64_t unexpected; /**< Messages that wait for their receive, as last sampled. */
    uint64_t max_unexpected;
    timed_cut_t cut;
    int64_t waited_ns; /**< How long it waited for its recording's disk. */
    /* Its host's clock against that of the reader's timeline, which is the lowest rank's. */
    int64_t clock_offset_ns; /**< How far it was ahead when the host's first rank started. */
    double clock_drift;      /**< What it gains in a second, in seconds. */
    int64_t clock_error_ns;  /**< How wrong its instants can still be, or -1 if that is unknown. */
    /** Its recording ended without warning, so `records` and `lost` are only lower bounds. */
    bool loss_is_unknown;
    const char *pml;
    bool has_queue; /**< Its PML and its level show `unexpected` and `max_unexpected`. */
    /** It has calls and messages, but what lies under its PML is not observed. */
    bool lacks_fragments;
    const char *program;
    int32_t world_rank; /**< In its own MPI_COMM_WORLD. It is below `rank` if it was spawned. */
    /** How long it could run and had no core, or -1. Of its threads, the longest wait counts. */
    int64_t cpu_wait_ns;
    int64_t throttled_ns;  /**< How long its cgroup was held at its quota, or -1. */
    bool has_samples;      /**< It samples its links and its cores. */
    uint64_t lost_samples; /**< Those that were gone before this reader had them. */
    /** It runs with btl_timed_level=profile: an analysis has its totals, but it has no records. */
    bool is_profiled;
} timed_rank_t;

/**
 * A row of the links table: what one host's TCP connections to another did on one rail, in one
 * period of about 0.2 s. A period in which nothing happened has no row. A number that is not known
 * is -1.
 *
 * The rail's own figures are on only one of its rows for a period, so that rows can be summed. If
 * no connection has a row then, they come on one without a `peer_host`. Each rail that is up has
 * such a row at the start, whether the job uses it or not.
 */
typedef struct {
    const char *host;
    const char *rail;
    const char *peer_host; /**< Its address if its name is not known, or empty. */
    int64_t start_ns;
    int64_t length_ns;

    int64_t sent_bytes;  /**< TCP's payload, without what was sent again. */
    int64_t rate;        /**< The best delivery rate of a connection, in bytes a second. */
    int64_t retransmits; /**< Segments. */
    int64_t rtt_ns;      /**< The smoothed round trip, weighted by the segments sent. */
    int64_t min_rtt_ns;  /**< The least of the last minutes. */
    int64_t segments;    /**< Those sent that had data, retransmissions included. */
    int64_t acked_bytes;
    int64_t received_bytes;
    /* Of the connection for which each is longest. The kernel counts them in its own ticks. */
    int64_t busy_ns;           /**< It had bytes to send, or that were not acknowledged. */
    int64_t window_limited_ns; /**< Of that, the receiver's window held it back. */
    /* At the period's end. */
    int64_t unacked_bytes;
    int64_t unsent_bytes;
    int64_t mss;
    int64_t backoff;   /**< The most timeouts in a row, of retransmissions or probes. */
    int64_t silent_ns; /**< The longest since an acknowledgement, where one is due. */
    int64_t broken;    /**< Connections that were reset, or that their transport dropped. */
    bool rate_is_low;  /**< The sender ran out of bytes, so the link may be faster than `rate`. */

    /* On every row. */
    int64_t speed;    /**< What the rail claims, in bytes a second. */
    int32_t physical; /**< 1 for a port or a bond of ports, 0 for a virtual device, or -1. */

    bool has_rail;         /**< This row has the rail's own figures. Otherwise the rest are -1. */
    int64_t foreign_bytes; /**< The sum of the next two. */
    int64_t foreign_sent_bytes;
    int64_t foreign_received_bytes;
    int64_t rail_sent_bytes; /**< Everyone's, with headers. */
    int64_t rail_received_bytes;
    int64_t drops;       /**< Packets that the device dropped, in both directions. */
    int64_t queue_drops; /**< Those that its queueing discipline did. */
    int64_t errors;      /**< The device's, and its RDMA ports'. */
    int64_t port_waits;  /**< Ticks in which an RDMA port had data and no credit to send it. */

    /* On every row: the rail's own token bucket (tc's tbf), or 0 if none was seen. */
    int64_t shaped_rate; /**< In bytes a second. */
    int64_t shaped_burst_bytes;
} timed_link_t;

/** The running totals of one BTL module on one rail. Pairs are indexed by timed_class_t. */
typedef struct {
    const char *btl;
    const char *rail;
    const char *device; /**< The module's own name for its device, where that differs. */
    int32_t numa;       /**< The device's NUMA node, or -1. */
    bool network;       /**< It leaves the host. */
    bool stamped;       /**< The kernel stamps its sockets. Without that, the last four are 0. */
    uint64_t sent_fragments[2];
    uint64_t sent_bytes[2];
    uint64_t received_fragments[2];
    uint64_t received_bytes[2];
    uint64_t completed;     /**< Of the sent fragments, failed ones included. */
    uint64_t failed;        /**< Of the sent fragments. */
    int64_t last_use_ns;    /**< The latest post, completion or arrival on a network route. */
    uint64_t waiting_bytes; /**< Posted, and still in this host. */
    int64_t last_wire_ns;
    int64_t delay_ns; /**< From posted to wire, lately. */
    int64_t max_delay_ns;
    bool distant; /**< Its device is on another NUMA node than the rank's cores. */
} timed_route_info_t;

/** The tables that a reader can make. */
typedef enum {
    TIMED_TABLE_RANKS,     /**< A row when a rank is found, and another if it then ends. */
    TIMED_TABLE_FRAGMENTS, /**< Rows of all ranks, nearly in the order in which they began. */
    TIMED_TABLE_MESSAGES,  /**< Likewise. It needs btl_timed_level=messages, as do calls. */
    TIMED_TABLE_CALLS,     /**< In the order in which they returned; last, those that did not. */
    TIMED_TABLE_GAPS,      /**< Each when it ends. */
    TIMED_TABLE_PROFILE,   /**< It cannot be selected: see timed_analysis_profile(). */
    TIMED_TABLE_LINKS,     /**< Each host's in order, and some seconds ahead of other tables. */
} timed_table_t;

/** A row of any table. */
typedef struct {
    timed_table_t table; /**< Says which member is set. */
    union {
        const timed_rank_t *rank;
        const timed_fragment_t *fragment;
        const timed_message_t *message;
        const timed_call_t *call;
        const timed_gap_t *gap;
        const struct timed_profile_row *profile;
        const timed_link_t *link;
    };
} timed_row_t;

/** What a row of any table is chosen by. It is returned by value, so it never grows. */
typedef struct {
    int32_t rank;     /**< A message's sender. TIMED_NO_RANK for a gap or a link. */
    int32_t peer;     /**< A message's receiver. TIMED_NO_RANK where there is none. */
    int64_t begin_ns; /**< The first of its instants that was observed; a message's `issued_ns`,
                         `started_ns` or `arrived_ns`. */
} timed_row_keys_t;

/** Thread-safe. */
TIMED_API timed_row_keys_t timed_row_keys(const timed_row_t *row);

/**
 * Returns one of a table's columns, which is static, or NULL past the last. Later releases add
 * columns only at the end. Thread-safe.
 */
TIMED_API const timed_column_t *timed_table_column(timed_table_t table, size_t index);

/** Returns the index of the column with this name, in any letter case, or -ENOENT. Thread-safe. */
TIMED_API int timed_table_find_column(timed_table_t table, const char *name);

/** The library's release, such as "1.2.0". Thread-safe. */
TIMED_API const char *timed_version(void);

/** The tables' word for a state, as a static string. Thread-safe. */
TIMED_API const char *timed_state_name(timed_state_t state);

/** The tables' word for a cut, as a static string; empty for none. Thread-safe. */
TIMED_API const char *timed_cut_name(timed_cut_t cut);

/**
 * Returns the name of one of the MPI functions that rows can have, as a static string, or NULL past
 * the last. A name may come more than once. Thread-safe.
 */
TIMED_API const char *timed_known_call(size_t index);

/** The jobs that a directory held at one moment. */
typedef struct timed_jobs timed_jobs_t;

/**
 * Lists the jobs whose rings the caller may read, oldest first.
 * @param dir NULL for TIMED_RING_DIR.
 * @param name Only jobs with this id, or Slurm JOB or JOB.STEP, or TIMED_JOB_LAST, in any
 * letter case; NULL for all.
 * @param jobs On success, a list for timed_jobs_free().
 * @return The number of jobs, -ENOMEM, or the error of reading the directory.
 */
TIMED_API int timed_jobs_list(const char *dir, const char *name, timed_jobs_t **jobs);

/** Likewise for recordings, with sources as for timed_reader_add_source(). */
TIMED_API int timed_jobs_list_recorded(const char *const *sources, size_t count, const char *name,
                                       timed_jobs_t **jobs);

/** Returns a job, which lives as long as its list, or NULL past the last. */
TIMED_API const timed_job_t *timed_jobs_get(const timed_jobs_t *jobs, size_t index);

/** Frees a list, which may be NULL. */
TIMED_API void timed_jobs_free(timed_jobs_t *jobs);

/** Makes timed_clean() also remove kept rings, of finished and dead jobs, and unreadable ones. */
#define TIMED_CLEAN_KEPT 1U

/**
 * Removes the rings of dead jobs that are not kept, and those that a rank abandoned half made over
 * 10 s ago. It never touches a job that has a live rank, and passes over other users' rings that it
 * may not remove.
 * `dir` and `name` are as for timed_jobs_list(). Thread-safe.
 * @return The number of rings removed, or the first error of reading or removing.
 */
TIMED_API int timed_clean(const char *dir, const char *name, unsigned flags);

/**
 * Whether a path leads to a rank's ring or recording, by its content or its name, so that a program
 * can refuse to write there. Thread-safe.
 * @return 1, 0, or the error of reading the file.
 */
TIMED_API int timed_is_rank_file(const char *path);

/**
 * Says what the rings of a new job with default parameters would get in a directory. Thread-safe.
 * @param dir NULL for TIMED_RING_DIR.
 * @param host_ranks The job's ranks on this host.
 * @param ring_bytes The room for each ring's records, or 0 if the job would have no rings.
 * @param default_bytes What that is where there is room enough.
 * @param used_bytes What the rings that are there already take.
 * @return 0, or the error of looking at the directory.
 */
TIMED_API int timed_ring_room(const char *dir, int host_ranks, uint64_t *ring_bytes,
                              uint64_t *default_bytes, uint64_t *used_bytes);

/** Reads one job. It holds a file descriptor for each rank that is running. */
typedef struct timed_reader timed_reader_t;

/** Returns a reader with no table selected, or NULL if there is no memory. */
TIMED_API timed_reader_t *timed_reader_new(void);

/** Frees a reader, which may be NULL, and all that it returned. */
TIMED_API void timed_reader_free(timed_reader_t *reader);

/**
 * @name Settings
 * Each returns 0, -ENOMEM, -EINVAL for a table that this release lacks, or -EBUSY once the reader
 * is open. Text is copied, and NULL restores the default.
 * @{
 */
/** The directory of the rings. */
TIMED_API int timed_reader_set_dir(timed_reader_t *reader, const char *dir);

/**
 * Reads a recording instead of rings. A source is a directory given to btl_timed_record, a job's
 * folder in it or a rank's file; it must not be NULL. Add one for each place that hosts wrote to.
 * Opening a recording of several hosts reads a sample of it, to put them on one timeline.
 */
TIMED_API int timed_reader_add_source(timed_reader_t *reader, const char *path);

/**
 * Reads the rings of other hosts instead of this one's. `command` ends with NULL, is looked for on
 * PATH, and must run TIMED_AGENT_SCRIPT on each of them, as ssh does for one and srun for many. Of
 * many, each name must be its host's $SLURMD_NODENAME. A name that was added before is passed over.
 *
 * Commands start when the reader is opened, 64 at a time and without a terminal. They end with the
 * reader, or with the thread that started them. Opening and reading wait for the hosts, whatever
 * their timeouts, and opening fails with -EHOSTUNREACH if none answers.
 */
TIMED_API int timed_reader_add_hosts(timed_reader_t *reader, const char *const *names, size_t count,
                                     const char *const *command);

/**
 * For a reader that has hosts.
 * @param connect_ns How long a host may be silent before we go on without it; 0 for 15 s.
 * @param watches A job that is running is then followed by its status pages and new samples alone,
 * and each timed_analysis_refresh() takes a new look at it.
 */
TIMED_API int timed_reader_set_hosts(timed_reader_t *reader, int64_t connect_ns, bool watches);

/** The job, named as for timed_jobs_list(). The default is the only one. */
TIMED_API int timed_reader_set_job(timed_reader_t *reader, const char *name);

/**
 * A following reader waits for a job and reads until the job ends. Unless a job is named, it
 * prefers a running job to finished ones, and passes over dead ones. Any other reader stops at the
 * records that existed when it was opened.
 */
TIMED_API int timed_reader_set_follow(timed_reader_t *reader, bool follow);

/**
 * A frugal reader takes little memory from a job that it runs beside. It follows 32,768 unfinished
 * messages for each rank that it reads, and at least 65,536, and keeps rows in order less strictly.
 * No reader follows more than 1,048,576. See timed_reader_given_up().
 */
TIMED_API int timed_reader_set_frugal(timed_reader_t *reader, bool frugal);

/**
 * Whether call sites get their functions and lines, as by default. Without, each is
 * MODULE+0xOFFSET, and the reader opens none of the job's programs and holds none of their debug
 * information.
 */
TIMED_API int timed_reader_set_names(timed_reader_t *reader, bool names);

/**
 * Leaves out the rows that began before an instant, or with `from_start`, before that long after
 * the job's start. The ranks table keeps its rows. The rest are as from reading everything, and a
 * recording is read only from shortly before then, unless gaps are selected.
 */
TIMED_API int timed_reader_set_since(timed_reader_t *reader, int64_t since_ns, bool from_start);

/** Adds a table to those whose rows timed_reader_next() returns. */
TIMED_API int timed_reader_select(timed_reader_t *reader, timed_table_t table);
/** @} */

/**
 * Finds the job and opens its rings. After a failure it may be called again. A file that cannot be
 * read is a failure only if no rank of the job can be: see timed_reader_skipped().
 * @param timeout_ns How long a following reader waits for a job, or TIMED_FOREVER.
 * @return 0; -ESRCH if there is no such job; -ENOTUNIQ if there are several; -EAGAIN when the
 * timeout passes; -EINTR after timed_reader_stop(); -EBADMSG for a corrupt file; -EEXIST if
 * the sources have a rank of two runs with one id; -EPROTONOSUPPORT for a newer format; -EBUSY if
 * it is open; or an error of the system, such as -EMFILE.
 */
TIMED_API int timed_reader_open(timed_reader_t *reader, int64_t timeout_ns);

/**
 * Takes the next row of any selected table. It is valid until the next call.
 * @param timeout_ns How long a following reader waits for a row: 0, more, or TIMED_FOREVER.
 * @return 1 with a row; 0 at the end; -EAGAIN when the timeout passes; -EBADF before
 * timed_reader_open(); or -ENOMEM. If a ring could not be read to its end, the other ranks' rows
 * still come, and that ring's error (-ESTALE if it shrank) takes the place of the 0.
 */
TIMED_API int timed_reader_next(timed_reader_t *reader, const timed_row_t **row,
                                int64_t timeout_ns);

/**
 * Returns the cells of one of this reader's rows, one for each of its table's columns. They are
 * valid as long as the row, and until the next call.
 */
TIMED_API const timed_cell_t *timed_reader_cells(timed_reader_t *reader, const timed_row_t *row);

/**
 * Saves the records of an open reader that has no table selected, until it ends, as a recording in
 * DIR/JOB, with the names of its call sites. It takes a file descriptor for each rank.
 * @param limit_bytes For each rank.
 * @return 0; -EINVAL for any other reader; -EEXIST if a rank is recorded there already; -EFBIG at
 * the limit; or an error of the system. What was saved before a failure can be read.
 */
TIMED_API int timed_reader_save(timed_reader_t *reader, const char *dir, uint64_t limit_bytes);

/**
 * Saves with an open reader's recording those names of its call sites that it lacks and that this
 * machine's files give, so that it has them wherever it goes. Nothing else changes a recording. It
 * does nothing for rings.
 * @param waits Whether to wait while another process has the names locked, or fail with -EAGAIN.
 * @return 0; -EBADF if it is not open; -EPERM if the recording is another user's; or an error of
 * the system, such as -EROFS.
 */
TIMED_API int timed_reader_keep_names(timed_reader_t *reader, bool waits);

/** A site counts once for each rank that has it. It is returned by value, so it never grows. */
typedef struct {
    uint64_t sites;
    uint64_t with_line;
} timed_site_counts_t;

/** How many call sites the ranks had at the reader's latest look. It needs no table. */
TIMED_API timed_site_counts_t timed_reader_count_sites(timed_reader_t *reader);

/**
 * The present on the rows' timeline, which a step of the wall clock does not move. For a job that
 * has ended, it is the latest instant read so far. It is 0 unless the reader is open.
 */
TIMED_API int64_t timed_reader_now_ns(const timed_reader_t *reader);

/** The share, from 0 to 1, of the records known so far that have been read. It is cheap. */
TIMED_API double timed_reader_progress(const timed_reader_t *reader);

/**
 * Ends following: the reader takes what has been written, gives unfinished rows as pending, and
 * ends. Safe in a signal handler and from any thread.
 */
TIMED_API void timed_reader_stop(timed_reader_t *reader);

/** Says what caused the last failure of open or next, naming the file. Valid until their next. */
TIMED_API const char *timed_reader_error(const timed_reader_t *reader);

/**
 * Returns one of the files that were skipped, or NULL past the last. Following may add more. Valid
 * until the reader is freed, or opened again after a failure.
 */
TIMED_API const timed_skipped_t *timed_reader_skipped(const timed_reader_t *reader, size_t index);

/** One of the hosts of timed_reader_add_hosts(), as of the reader's latest look. */
typedef struct {
    const char *name;
    const char *problem; /**< Why some or all of its ranks are not seen, or empty. */
    bool answers;
    size_t ranks; /**< Those that it has shown. */
} timed_host_info_t;

/** Returns a host, or NULL past the last. It needs no open reader, and is valid until the next. */
TIMED_API const timed_host_info_t *timed_reader_host(const timed_reader_t *reader, size_t index);

/** timed_jobs_list() for a reader's source. Its hosts' jobs are those of its latest opening. */
TIMED_API int timed_reader_list_jobs(const timed_reader_t *reader, const char *name,
                                     timed_jobs_t **jobs);

/**
 * For `sh -c`, with the likely path of ompi-timed as $0. It runs `ompi-timed agent` and says how
 * that ended. It has no single quote, and nothing else that csh would change between two.
 */
#define TIMED_AGENT_SCRIPT                                                                         \
    "set -f; p=$0; test -x \"$p\" || p=ompi-timed; { e=$(\"$p\" agent 2>&1 >&3); s=$?; } 3>&1; "   \
    "echo; echo \"@timed:$SLURMD_NODENAME:x$s\" $e"

/**
 * Answers another host's reader from this host's rings, until the input ends or has been silent
 * for ten minutes. The caller should ignore SIGPIPE.
 * @return 0, -ETIMEDOUT, -EBADMSG for a request that is none, or an error of the system.
 */
TIMED_API int timed_agent_serve(int input, int output);

/**
 * The permission bits that a file of this group may have, if none is to read it who cannot read
 * the job's files: 0700, 0770 or 0777.
 */
TIMED_API unsigned timed_reader_permissions(timed_reader_t *reader, unsigned group);

/** The job as of the reader's latest look, or NULL if it is not open. Valid until it is freed. */
TIMED_API const timed_job_t *timed_reader_job(timed_reader_t *reader);

/**
 * Returns a rank as of the reader's latest look, or NULL past the last. Ranks found together are in
 * order, and keep their index. Valid until the reader is freed, and changed by later calls.
 */
TIMED_API const timed_rank_t *timed_reader_rank(timed_reader_t *reader, size_t index);

/** Returns the present totals of a rank's route, or NULL past the last. Valid until the next. */
TIMED_API const timed_route_info_t *timed_reader_route(timed_reader_t *reader, size_t rank_index,
                                                       size_t route_index);

/**
 * Returns one of the calls that a rank's threads were in at the reader's latest look, or NULL past
 * the last. It needs no table, and is valid until the next call.
 */
TIMED_API const timed_call_t *timed_reader_open_call(timed_reader_t *reader, size_t rank_index,
                                                     size_t call_index);

/**
 * Returns the gap that one of the hosts' rails is in as of the rows read so far, or NULL past the
 * last rail. Its length is 0, and so is its start if the rail is in use. It needs TIMED_TABLE_GAPS,
 * and is valid until the next call.
 */
TIMED_API const timed_gap_t *timed_reader_open_gap(timed_reader_t *reader, size_t index);

/** How many records the reader has missed so far, over all ranks. */
TIMED_API uint64_t timed_reader_lost(const timed_reader_t *reader);

/** How many calls in progress have no row yet, because over 32 threads of a rank are in MPI. */
TIMED_API uint64_t timed_reader_unseen_calls(const timed_reader_t *reader);

/**
 * How many messages or fragments the reader has stopped following so far, because too many were
 * unfinished at once. Their rows lack what happened later. It is 0 for the other tables.
 */
TIMED_API uint64_t timed_reader_given_up(const timed_reader_t *reader, timed_table_t table);

#ifdef __cplusplus
}
#endif

/* These need the types above. */
#include <timed_analysis.h>
#include <timed_diff.h>
#include <timed_trace.h>

#endif
