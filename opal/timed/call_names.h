/* The calls that records name. Their numbers are part of the format: add only at the end. */
#ifndef TIMED_CALL_NAMES_H
#define TIMED_CALL_NAMES_H

#include "opal/timed/timed_rows.h"

/* A collective comes as three: blocking, nonblocking, and the start of a persistent one. */
#define TIMED_COLLECTIVE(X, ID, Name, name)                                                        \
    X(ID, "MPI_" #Name, COLLECTIVE)                                                                \
    X(I##ID, "MPI_I" #name, COLLECTIVE_START)                                                      \
    X(ID##_INIT, "MPI_" #Name "_init", COLLECTIVE_START)

/* clang-format off */
#define TIMED_EACH_CALL(X) \
    X(NONE, "", OTHER) \
    X(SEND, "MPI_Send", SEND) \
    X(SSEND, "MPI_Ssend", SEND) \
    X(BSEND, "MPI_Bsend", SEND) \
    X(RSEND, "MPI_Rsend", SEND) \
    X(ISEND, "MPI_Isend", SEND_START) \
    X(ISSEND, "MPI_Issend", SEND_START) \
    X(IBSEND, "MPI_Ibsend", SEND_START) \
    X(IRSEND, "MPI_Irsend", SEND_START) \
    X(START_SEND, "MPI_Start", SEND_START) \
    X(RECV, "MPI_Recv", RECV) \
    X(MRECV, "MPI_Mrecv", RECV) \
    X(IRECV, "MPI_Irecv", RECV_START) \
    X(IMRECV, "MPI_Imrecv", RECV_START) \
    X(START_RECV, "MPI_Start", RECV_START) \
    X(PROBE, "MPI_Probe", PROBE) \
    X(MPROBE, "MPI_Mprobe", PROBE) \
    X(IPROBE, "MPI_Iprobe", TEST) \
    X(IMPROBE, "MPI_Improbe", TEST) \
    X(WAIT, "MPI_Wait", WAIT) \
    X(WAITANY, "MPI_Waitany", WAIT) \
    X(WAITALL, "MPI_Waitall", WAIT) \
    X(WAITSOME, "MPI_Waitsome", WAIT) \
    X(TEST, "MPI_Test", TEST) \
    X(TESTANY, "MPI_Testany", TEST) \
    X(TESTALL, "MPI_Testall", TEST) \
    X(TESTSOME, "MPI_Testsome", TEST) \
    TIMED_COLLECTIVE(X, ALLGATHER, Allgather, allgather) \
    TIMED_COLLECTIVE(X, ALLGATHERV, Allgatherv, allgatherv) \
    TIMED_COLLECTIVE(X, ALLREDUCE, Allreduce, allreduce) \
    TIMED_COLLECTIVE(X, ALLTOALL, Alltoall, alltoall) \
    TIMED_COLLECTIVE(X, ALLTOALLV, Alltoallv, alltoallv) \
    TIMED_COLLECTIVE(X, ALLTOALLW, Alltoallw, alltoallw) \
    TIMED_COLLECTIVE(X, BARRIER, Barrier, barrier) \
    TIMED_COLLECTIVE(X, BCAST, Bcast, bcast) \
    TIMED_COLLECTIVE(X, EXSCAN, Exscan, exscan) \
    TIMED_COLLECTIVE(X, GATHER, Gather, gather) \
    TIMED_COLLECTIVE(X, GATHERV, Gatherv, gatherv) \
    TIMED_COLLECTIVE(X, REDUCE, Reduce, reduce) \
    TIMED_COLLECTIVE(X, REDUCE_SCATTER, Reduce_scatter, reduce_scatter) \
    TIMED_COLLECTIVE(X, REDUCE_SCATTER_BLOCK, Reduce_scatter_block, reduce_scatter_block) \
    TIMED_COLLECTIVE(X, SCAN, Scan, scan) \
    TIMED_COLLECTIVE(X, SCATTER, Scatter, scatter) \
    TIMED_COLLECTIVE(X, SCATTERV, Scatterv, scatterv) \
    TIMED_COLLECTIVE(X, NEIGHBOR_ALLGATHER, Neighbor_allgather, neighbor_allgather) \
    TIMED_COLLECTIVE(X, NEIGHBOR_ALLGATHERV, Neighbor_allgatherv, neighbor_allgatherv) \
    TIMED_COLLECTIVE(X, NEIGHBOR_ALLTOALL, Neighbor_alltoall, neighbor_alltoall) \
    TIMED_COLLECTIVE(X, NEIGHBOR_ALLTOALLV, Neighbor_alltoallv, neighbor_alltoallv) \
    TIMED_COLLECTIVE(X, NEIGHBOR_ALLTOALLW, Neighbor_alltoallw, neighbor_alltoallw) \
    X(PUT, "MPI_Put", ONE_SIDED) \
    X(GET, "MPI_Get", ONE_SIDED) \
    X(ACCUMULATE, "MPI_Accumulate", ONE_SIDED) \
    X(GET_ACCUMULATE, "MPI_Get_accumulate", ONE_SIDED) \
    X(FETCH_AND_OP, "MPI_Fetch_and_op", ONE_SIDED) \
    X(COMPARE_AND_SWAP, "MPI_Compare_and_swap", ONE_SIDED) \
    X(RPUT, "MPI_Rput", ONE_SIDED) \
    X(RGET, "MPI_Rget", ONE_SIDED) \
    X(RACCUMULATE, "MPI_Raccumulate", ONE_SIDED) \
    X(RGET_ACCUMULATE, "MPI_Rget_accumulate", ONE_SIDED) \
    X(WIN_CREATE, "MPI_Win_create", WINDOW) \
    X(WIN_ALLOCATE, "MPI_Win_allocate", WINDOW) \
    X(WIN_ALLOCATE_SHARED, "MPI_Win_allocate_shared", WINDOW) \
    X(WIN_CREATE_DYNAMIC, "MPI_Win_create_dynamic", WINDOW) \
    X(WIN_FREE, "MPI_Win_free", WINDOW) \
    X(WIN_FENCE, "MPI_Win_fence", WINDOW) \
    X(WIN_START, "MPI_Win_start", WINDOW) \
    X(WIN_COMPLETE, "MPI_Win_complete", WINDOW) \
    X(WIN_POST, "MPI_Win_post", WINDOW) \
    X(WIN_WAIT, "MPI_Win_wait", WINDOW) \
    X(WIN_LOCK, "MPI_Win_lock", WINDOW) \
    X(WIN_UNLOCK, "MPI_Win_unlock", WINDOW) \
    X(WIN_LOCK_ALL, "MPI_Win_lock_all", WINDOW) \
    X(WIN_UNLOCK_ALL, "MPI_Win_unlock_all", WINDOW) \
    X(WIN_FLUSH, "MPI_Win_flush", WINDOW) \
    X(WIN_FLUSH_ALL, "MPI_Win_flush_all", WINDOW) \
    X(WIN_FLUSH_LOCAL, "MPI_Win_flush_local", WINDOW) \
    X(WIN_FLUSH_LOCAL_ALL, "MPI_Win_flush_local_all", WINDOW) \
    X(WIN_TEST, "MPI_Win_test", TEST) \
    X(WIN_SYNC, "MPI_Win_sync", TEST)
/* clang-format on */

#define TIMED_CALL_ID(ID, name, role) TIMED_CALL_##ID,
typedef enum {
    TIMED_EACH_CALL(TIMED_CALL_ID) TIMED_CALL_COUNT,
} timed_call_id_t;

/* Both take any number. */
const char *timed_call_name(unsigned call);
timed_role_t timed_call_role(unsigned call);

#endif
