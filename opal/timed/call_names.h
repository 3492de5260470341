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
    TIMED_COLLECTIVE(X, NEIGHBOR_ALLTOALLW, Neighbor_alltoallw, neighbor_alltoallw)
/* clang-format on */

#define TIMED_CALL_ID(ID, name, role) TIMED_CALL_##ID,
typedef enum {
    TIMED_EACH_CALL(TIMED_CALL_ID) TIMED_CALL_COUNT,
} timed_call_id_t;

/* Both take any number. */
const char *timed_call_name(unsigned call);
timed_role_t timed_call_role(unsigned call);

#endif
