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
#define TIMED_FILE_ACCESS(X, ID, verb) \
    X(FILE_##ID, "MPI_File_" #verb, FILE) \
    X(FILE_##ID##_AT, "MPI_File_" #verb "_at", FILE) \
    X(FILE_##ID##_ALL, "MPI_File_" #verb "_all", FILE) \
    X(FILE_##ID##_AT_ALL, "MPI_File_" #verb "_at_all", FILE) \
    X(FILE_##ID##_SHARED, "MPI_File_" #verb "_shared", FILE) \
    X(FILE_##ID##_ORDERED, "MPI_File_" #verb "_ordered", FILE) \
    X(FILE_##ID##_ALL_BEGIN, "MPI_File_" #verb "_all_begin", FILE) \
    X(FILE_##ID##_ALL_END, "MPI_File_" #verb "_all_end", FILE) \
    X(FILE_##ID##_AT_ALL_BEGIN, "MPI_File_" #verb "_at_all_begin", FILE) \
    X(FILE_##ID##_AT_ALL_END, "MPI_File_" #verb "_at_all_end", FILE) \
    X(FILE_##ID##_ORDERED_BEGIN, "MPI_File_" #verb "_ordered_begin", FILE) \
    X(FILE_##ID##_ORDERED_END, "MPI_File_" #verb "_ordered_end", FILE) \
    X(FILE_I##ID, "MPI_File_i" #verb, FILE) \
    X(FILE_I##ID##_AT, "MPI_File_i" #verb "_at", FILE) \
    X(FILE_I##ID##_ALL, "MPI_File_i" #verb "_all", FILE) \
    X(FILE_I##ID##_AT_ALL, "MPI_File_i" #verb "_at_all", FILE) \
    X(FILE_I##ID##_SHARED, "MPI_File_i" #verb "_shared", FILE)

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
    X(WIN_SYNC, "MPI_Win_sync", TEST) \
    X(SENDRECV, "MPI_Sendrecv", OTHER) \
    X(SENDRECV_REPLACE, "MPI_Sendrecv_replace", OTHER) \
    X(ISENDRECV, "MPI_Isendrecv", OTHER) \
    X(ISENDRECV_REPLACE, "MPI_Isendrecv_replace", OTHER) \
    X(START, "MPI_Start", OTHER) \
    X(STARTALL, "MPI_Startall", OTHER) \
    X(CANCEL, "MPI_Cancel", OTHER) \
    X(BUFFER_DETACH, "MPI_Buffer_detach", OTHER) \
    X(REQUEST_GET_STATUS, "MPI_Request_get_status", TEST) \
    X(PSEND_INIT, "MPI_Psend_init", OTHER) \
    X(PRECV_INIT, "MPI_Precv_init", OTHER) \
    X(PREADY, "MPI_Pready", OTHER) \
    X(PREADY_RANGE, "MPI_Pready_range", OTHER) \
    X(PREADY_LIST, "MPI_Pready_list", OTHER) \
    X(PARRIVED, "MPI_Parrived", TEST) \
    X(WIN_ATTACH, "MPI_Win_attach", WINDOW) \
    X(WIN_DETACH, "MPI_Win_detach", WINDOW) \
    X(WIN_SET_INFO, "MPI_Win_set_info", WINDOW) \
    X(COMM_DUP, "MPI_Comm_dup", COMMUNICATOR) \
    X(COMM_DUP_WITH_INFO, "MPI_Comm_dup_with_info", COMMUNICATOR) \
    X(COMM_IDUP, "MPI_Comm_idup", COMMUNICATOR) \
    X(COMM_IDUP_WITH_INFO, "MPI_Comm_idup_with_info", COMMUNICATOR) \
    X(COMM_CREATE, "MPI_Comm_create", COMMUNICATOR) \
    X(COMM_CREATE_GROUP, "MPI_Comm_create_group", COMMUNICATOR) \
    X(COMM_CREATE_FROM_GROUP, "MPI_Comm_create_from_group", COMMUNICATOR) \
    X(COMM_SPLIT, "MPI_Comm_split", COMMUNICATOR) \
    X(COMM_SPLIT_TYPE, "MPI_Comm_split_type", COMMUNICATOR) \
    X(COMM_SET_INFO, "MPI_Comm_set_info", COMMUNICATOR) \
    X(COMM_FREE, "MPI_Comm_free", COMMUNICATOR) \
    X(INTERCOMM_CREATE, "MPI_Intercomm_create", COMMUNICATOR) \
    X(INTERCOMM_CREATE_FROM_GROUPS, "MPI_Intercomm_create_from_groups", COMMUNICATOR) \
    X(INTERCOMM_MERGE, "MPI_Intercomm_merge", COMMUNICATOR) \
    X(CART_CREATE, "MPI_Cart_create", COMMUNICATOR) \
    X(CART_SUB, "MPI_Cart_sub", COMMUNICATOR) \
    X(GRAPH_CREATE, "MPI_Graph_create", COMMUNICATOR) \
    X(DIST_GRAPH_CREATE, "MPI_Dist_graph_create", COMMUNICATOR) \
    X(DIST_GRAPH_CREATE_ADJACENT, "MPI_Dist_graph_create_adjacent", COMMUNICATOR) \
    X(COMM_SPAWN, "MPI_Comm_spawn", COMMUNICATOR) \
    X(COMM_SPAWN_MULTIPLE, "MPI_Comm_spawn_multiple", COMMUNICATOR) \
    X(COMM_CONNECT, "MPI_Comm_connect", COMMUNICATOR) \
    X(COMM_ACCEPT, "MPI_Comm_accept", COMMUNICATOR) \
    X(COMM_JOIN, "MPI_Comm_join", COMMUNICATOR) \
    X(COMM_DISCONNECT, "MPI_Comm_disconnect", COMMUNICATOR) \
    X(INIT, "MPI_Init", RUNTIME) \
    X(INIT_THREAD, "MPI_Init_thread", RUNTIME) \
    X(FINALIZE, "MPI_Finalize", RUNTIME) \
    X(SESSION_INIT, "MPI_Session_init", RUNTIME) \
    X(SESSION_FINALIZE, "MPI_Session_finalize", RUNTIME) \
    X(SESSION_GET_NUM_PSETS, "MPI_Session_get_num_psets", RUNTIME) \
    X(SESSION_GET_NTH_PSET, "MPI_Session_get_nth_pset", RUNTIME) \
    X(SESSION_GET_PSET_INFO, "MPI_Session_get_pset_info", RUNTIME) \
    X(GROUP_FROM_SESSION_PSET, "MPI_Group_from_session_pset", RUNTIME) \
    X(OPEN_PORT, "MPI_Open_port", RUNTIME) \
    X(CLOSE_PORT, "MPI_Close_port", RUNTIME) \
    X(PUBLISH_NAME, "MPI_Publish_name", RUNTIME) \
    X(UNPUBLISH_NAME, "MPI_Unpublish_name", RUNTIME) \
    X(LOOKUP_NAME, "MPI_Lookup_name", RUNTIME) \
    X(FILE_OPEN, "MPI_File_open", FILE_CONTROL) \
    X(FILE_CLOSE, "MPI_File_close", FILE_CONTROL) \
    X(FILE_DELETE, "MPI_File_delete", FILE_CONTROL) \
    X(FILE_SET_SIZE, "MPI_File_set_size", FILE_CONTROL) \
    X(FILE_PREALLOCATE, "MPI_File_preallocate", FILE_CONTROL) \
    X(FILE_GET_SIZE, "MPI_File_get_size", FILE_CONTROL) \
    X(FILE_SET_INFO, "MPI_File_set_info", FILE_CONTROL) \
    X(FILE_SET_VIEW, "MPI_File_set_view", FILE_CONTROL) \
    X(FILE_SET_ATOMICITY, "MPI_File_set_atomicity", FILE_CONTROL) \
    X(FILE_SYNC, "MPI_File_sync", FILE_CONTROL) \
    X(FILE_SEEK, "MPI_File_seek", FILE_CONTROL) \
    X(FILE_SEEK_SHARED, "MPI_File_seek_shared", FILE_CONTROL) \
    X(FILE_GET_POSITION_SHARED, "MPI_File_get_position_shared", FILE_CONTROL) \
    TIMED_FILE_ACCESS(X, READ, read) \
    TIMED_FILE_ACCESS(X, WRITE, write)
/* clang-format on */

#define TIMED_CALL_ID(ID, name, role) TIMED_CALL_##ID,
typedef enum {
    TIMED_EACH_CALL(TIMED_CALL_ID) TIMED_CALL_COUNT,
} timed_call_id_t;

_Static_assert(TIMED_CALL_COUNT <= 256, "records have one byte for a call");

/* Both take any number. */
const char *timed_call_name(unsigned call);
timed_role_t timed_call_role(unsigned call);

#endif
