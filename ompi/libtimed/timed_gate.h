/**
 * @file
 * Tells whether MPI is using a rail of this host, and for how long it will not. timed.h includes
 * this file, and its conventions hold here.
 *
 * A checkpoint thread that wants 5 ms of free network for each piece:
 *
 *     timed_gate_t *gate;
 *     timed_gate_open(NULL, "eth0", &gate);
 *     while (more && 0 == timed_gate_wait(gate, 5000000, TIMED_FOREVER)) {
 *         more = write_and_sync_one_piece();
 *     }
 *     timed_gate_close(gate);
 *
 * A gate only reads. MPI never waits for it, and does not know of it.
 */
#ifndef TIMED_GATE_H
#define TIMED_GATE_H

#include <timed_rows.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The shortest span without use that counts as a gap. */
#define TIMED_MIN_GAP_NS 100000

/** What is promised when no job can use the rail. */
#define TIMED_ENDLESS_NS INT64_MAX

/** The size of a buffer for a rail's name. */
#define TIMED_RAIL_NAME_MAX 32

/** A row of the gaps table: a span in which no rank of a host used a rail or waited on it. */
typedef struct {
    const char *host;
    const char *rail;
    int64_t start_ns;
    int64_t length_ns;
    int64_t promised_ns; /**< What was promised when it began, from the past alone; or 0. */
} timed_gap_t;

typedef enum {
    TIMED_RAIL_FREE,       /**< It is in a gap, or no job uses it. */
    TIMED_RAIL_BUSY,       /**< A rank uses it or waits on it, or its RDMA port is in use. */
    TIMED_RAIL_UNOBSERVED, /**< A job runs whose traffic cannot be seen. */
} timed_rail_state_t;

/** What a gate sees. */
typedef struct {
    timed_rail_state_t state;
    int32_t jobs;        /**< The running jobs that use the rail, or may. */
    int64_t idle_ns;     /**< How long it has been free; TIMED_ENDLESS_NS if no use is known. */
    int64_t promised_ns; /**< How much longer it will be free: 0 if nothing is promised. */
    /** Bytes a second that the device has carried lately beyond what jobs and transfers explain. */
    uint64_t foreign_rate;
    /** An RDMA port of the rail carries traffic that nothing explains, so it is not free. */
    bool unexplained_rdma;
    /** One of the jobs keeps only totals, as at btl_timed_level=profile, so no promise can come. */
    bool unpromising;
} timed_gate_view_t;

/** Watches all of the timed jobs on this host whose rings the caller may read. */
typedef struct timed_gate timed_gate_t;

/**
 * Opens a gate. It starts a thread, with all signals blocked, that notices within 20 ms when a job
 * starts or a rank dies. On a rail with an RDMA port it takes 10 ms, to see whether the port is in
 * use. The gate cannot be used in a forked child.
 * @param dir The directory of the rings, or NULL for TIMED_RING_DIR.
 * @param rail A rail, or an interface or RDMA device on it; NULL for all that leave the host.
 * @param gate On success, a handle for timed_gate_close().
 * @return 0; -ENODEV if neither this host nor a job has that rail; or an error of the system, such
 * as that of reading the directory.
 */
TIMED_API int timed_gate_open(const char *dir, const char *rail, timed_gate_t **gate);

/** Closes a gate, which may be NULL. */
TIMED_API void timed_gate_close(timed_gate_t *gate);

/** Whether the rail is free now. It makes no system call, and reads a few words a rank. */
TIMED_API timed_rail_state_t timed_gate_state(timed_gate_t *gate);

/**
 * The same with a promise, for which it learns from the records that are new since the last call.
 * A promise can come a millisecond or two into its gap. The view is valid until the next call.
 */
TIMED_API const timed_gate_view_t *timed_gate_look(timed_gate_t *gate);

/**
 * Waits until the rail is promised to be free for `length_ns` more; with 0, until it is free.
 * @param timeout_ns 0, more, or TIMED_FOREVER.
 * @return 0, -EAGAIN when the timeout passes, or -EINTR after a signal's handler has run.
 */
TIMED_API int timed_gate_wait(timed_gate_t *gate, int64_t length_ns, int64_t timeout_ns);

/** Tells the gate of bytes that the caller has moved over the rail, so that they are not foreign.
 */
TIMED_API void timed_gate_account(timed_gate_t *gate, uint64_t bytes);

/**
 * Names the rail that a connected socket really uses, by the kernel's route. Thread-safe.
 * @return 0, or an error of the system such as -ENOTCONN.
 */
TIMED_API int timed_rail_of_socket(int fd, char rail[TIMED_RAIL_NAME_MAX]);

#ifdef __cplusplus
}
#endif

#endif
