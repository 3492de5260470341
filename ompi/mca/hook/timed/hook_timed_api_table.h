/*
 * Every function of MPI that can wait or move bytes between processes. A line has its kind, its
 * id, its name, what the kind asks for, and its parameters as (type, name).
 *
 * WHOLE  It is one row. Two expressions come before and after the real call; the first describes
 *        `call`, and the second may use `rc`. MPI has not checked the arguments before.
 * POLL   It adds to a run of tests. The second expression says whether it found something.
 * PARTS  Its rows are the calls that it makes of the PML or of a collective component. Where it
 *        makes none it is a row of its own, on that communicator.
 * RARE   The same, for a function that makes exactly one such call unless the condition holds.
 *        That keeps the wrapper off the path of a small message.
 */
#ifndef OMPI_HOOK_TIMED_API_TABLE_H
#define OMPI_HOOK_TIMED_API_TABLE_H

/* clang-format off */

#define COMM (MPI_Comm, comm)
#define INFO (MPI_Info, info)
#define GROUP (MPI_Group, group)
#define REQUEST (MPI_Request *, request)
#define STATUS (MPI_Status *, status)
#define FLAG (int *, flag)
#define OP (MPI_Op, op)
#define ROOT (int, root)
#define IN (const void *, buffer), (int, count), (MPI_Datatype, type)
#define OUT (void *, buffer), (int, count), (MPI_Datatype, type)

#define NOTHING ((void) 0)
#define AT(pointer) (NULL == (pointer) ? NULL : *(pointer))
#define ON_WITH(comm, bytes) ompi_hook_timed_call_init(call, id, valid(comm), MPI_ANY_SOURCE, TIMED_NO_TAG, bytes)
#define ON(comm) ON_WITH(comm, 0)

/* Point-to-point calls */

#define ENVELOPE (int, peer), (int, tag), COMM
#define SBUF (const void *, sbuf), (int, scount), (MPI_Datatype, stype)
#define RBUF (void *, rbuf), (int, rcount), (MPI_Datatype, rtype)
#define SENDRECV_LIST SBUF, (int, to), (int, stag), RBUF, ENVELOPE
#define REPLACE_LIST OUT, (int, to), (int, stag), ENVELOPE
#define REQUESTS (int, count), (MPI_Request *, requests)
#define MESSAGE (MPI_Message *, message)
#define SOME_LIST REQUESTS, (int *, done), (int *, indices), STATUS
#define NO_PEER (MPI_PROC_NULL == peer)
#define NO_MESSAGE (NULL != message && MPI_MESSAGE_NO_PROC == *message)

#define EACH_POINT_TO_POINT(X) \
    X(RARE, SEND, Send, NO_PEER, comm, IN, ENVELOPE) \
    X(RARE, SSEND, Ssend, NO_PEER, comm, IN, ENVELOPE) \
    X(RARE, BSEND, Bsend, NO_PEER, comm, IN, ENVELOPE) \
    X(RARE, RSEND, Rsend, NO_PEER, comm, IN, ENVELOPE) \
    X(RARE, ISEND, Isend, NO_PEER, comm, IN, ENVELOPE, REQUEST) \
    X(RARE, ISSEND, Issend, NO_PEER, comm, IN, ENVELOPE, REQUEST) \
    X(RARE, IBSEND, Ibsend, NO_PEER, comm, IN, ENVELOPE, REQUEST) \
    X(RARE, IRSEND, Irsend, NO_PEER, comm, IN, ENVELOPE, REQUEST) \
    X(RARE, RECV, Recv, NO_PEER, comm, OUT, ENVELOPE, STATUS) \
    X(RARE, IRECV, Irecv, NO_PEER, comm, OUT, ENVELOPE, REQUEST) \
    X(RARE, MRECV, Mrecv, NO_MESSAGE, NULL, OUT, MESSAGE, STATUS) \
    X(RARE, IMRECV, Imrecv, NO_MESSAGE, NULL, OUT, MESSAGE, REQUEST) \
    X(RARE, PROBE, Probe, NO_PEER, comm, ENVELOPE, STATUS) \
    X(RARE, MPROBE, Mprobe, NO_PEER, comm, ENVELOPE, MESSAGE, STATUS) \
    X(RARE, IPROBE, Iprobe, NO_PEER, comm, ENVELOPE, FLAG, STATUS) \
    X(RARE, IMPROBE, Improbe, NO_PEER, comm, ENVELOPE, FLAG, MESSAGE, STATUS) \
    X(RARE, WAIT, Wait, NULL != request && MPI_REQUEST_NULL == *request, NULL, REQUEST, STATUS) \
    X(RARE, WAITANY, Waitany, 0 == count, NULL, REQUESTS, (int *, which), STATUS) \
    X(RARE, WAITALL, Waitall, 0 == count, NULL, REQUESTS, STATUS) \
    X(RARE, WAITSOME, Waitsome, 0 == count, NULL, SOME_LIST) \
    X(RARE, TESTANY, Testany, 0 == count, NULL, REQUESTS, (int *, which), FLAG, STATUS) \
    X(RARE, TESTALL, Testall, 0 == count, NULL, REQUESTS, FLAG, STATUS) \
    X(RARE, TESTSOME, Testsome, 0 == count, NULL, SOME_LIST) \
    X(PARTS, SENDRECV, Sendrecv, , comm, SENDRECV_LIST, STATUS) \
    X(PARTS, SENDRECV_REPLACE, Sendrecv_replace, , comm, REPLACE_LIST, STATUS) \
    X(PARTS, START, Start, , NULL, REQUEST) \
    X(PARTS, STARTALL, Startall, , NULL, REQUESTS) \
    X(WHOLE, CANCEL, Cancel, ON(NULL), NOTHING, REQUEST) \
    X(WHOLE, BUFFER_DETACH, Buffer_detach, ON(NULL), NOTHING, (void *, buffer), (int *, size)) \
    X(POLL, REQUEST_GET_STATUS, Request_get_status, ompi_hook_timed_request_describe(call, id, handle), *flag, \
      (MPI_Request, handle), FLAG, STATUS)

/* Collectives */

#define SENDV (const void *, sbuf), (const int *, scounts), (const int *, sat), (MPI_Datatype, stype)
#define RECVV (void *, rbuf), (const int *, rcounts), (const int *, rat), (MPI_Datatype, rtype)
#define W_LIST(offset_t) \
    (const void *, sbuf), (const int *, scounts), (const offset_t *, sat), (const MPI_Datatype *, stypes), \
    (void *, rbuf), (const int *, rcounts), (const offset_t *, rat), (const MPI_Datatype *, rtypes)
#define REDUCTION(count_t) (const void *, sbuf), (void *, rbuf), (count_t, count), (MPI_Datatype, type), OP

#define BOTH(X, ID, Name, name, ...) \
    X(PARTS, ID, Name, , comm, __VA_ARGS__) \
    X(PARTS, I##ID, I##name, , comm, __VA_ARGS__, REQUEST)

#define EACH_COLLECTIVE_CALL(X) \
    BOTH(X, ALLGATHER, Allgather, allgather, SBUF, RBUF, COMM) \
    BOTH(X, ALLGATHERV, Allgatherv, allgatherv, SBUF, RECVV, COMM) \
    BOTH(X, ALLREDUCE, Allreduce, allreduce, REDUCTION(int), COMM) \
    BOTH(X, ALLTOALL, Alltoall, alltoall, SBUF, RBUF, COMM) \
    BOTH(X, ALLTOALLV, Alltoallv, alltoallv, SENDV, RECVV, COMM) \
    BOTH(X, ALLTOALLW, Alltoallw, alltoallw, W_LIST(int), COMM) \
    BOTH(X, BARRIER, Barrier, barrier, COMM) \
    BOTH(X, BCAST, Bcast, bcast, OUT, ROOT, COMM) \
    BOTH(X, EXSCAN, Exscan, exscan, REDUCTION(int), COMM) \
    BOTH(X, GATHER, Gather, gather, SBUF, RBUF, ROOT, COMM) \
    BOTH(X, GATHERV, Gatherv, gatherv, SBUF, RECVV, ROOT, COMM) \
    BOTH(X, REDUCE, Reduce, reduce, REDUCTION(int), ROOT, COMM) \
    BOTH(X, REDUCE_SCATTER, Reduce_scatter, reduce_scatter, REDUCTION(const int *), COMM) \
    BOTH(X, REDUCE_SCATTER_BLOCK, Reduce_scatter_block, reduce_scatter_block, REDUCTION(int), COMM) \
    BOTH(X, SCAN, Scan, scan, REDUCTION(int), COMM) \
    BOTH(X, SCATTER, Scatter, scatter, SBUF, RBUF, ROOT, COMM) \
    BOTH(X, SCATTERV, Scatterv, scatterv, SENDV, RBUF, ROOT, COMM) \
    BOTH(X, NEIGHBOR_ALLGATHER, Neighbor_allgather, neighbor_allgather, SBUF, RBUF, COMM) \
    BOTH(X, NEIGHBOR_ALLGATHERV, Neighbor_allgatherv, neighbor_allgatherv, SBUF, RECVV, COMM) \
    BOTH(X, NEIGHBOR_ALLTOALL, Neighbor_alltoall, neighbor_alltoall, SBUF, RBUF, COMM) \
    BOTH(X, NEIGHBOR_ALLTOALLV, Neighbor_alltoallv, neighbor_alltoallv, SENDV, RECVV, COMM) \
    BOTH(X, NEIGHBOR_ALLTOALLW, Neighbor_alltoallw, neighbor_alltoallw, W_LIST(MPI_Aint), COMM)

/* Communicators and the runtime */

#define MADE (MPI_Comm *, made)
#define PORT (const char *, port)
#define SERVICE (const char *, service), INFO
#define ON_COMM(X, ID, Name, ...) X(WHOLE, ID, Name, ON(comm), NOTHING, __VA_ARGS__)
#define ON_ROOT(X, ID, Name, ...) X(WHOLE, ID, Name, ompi_hook_timed_call_init(call, id, valid(comm), root, TIMED_NO_TAG, 0), NOTHING, __VA_ARGS__)
#define ALONE(X, ID, Name, ...) X(WHOLE, ID, Name, ON(NULL), NOTHING, __VA_ARGS__)

#define EACH_COMMUNICATOR_CALL(X) \
    ON_COMM(X, COMM_DUP, Comm_dup, COMM, MADE) \
    ON_COMM(X, COMM_DUP_WITH_INFO, Comm_dup_with_info, COMM, INFO, MADE) \
    ON_COMM(X, COMM_IDUP, Comm_idup, COMM, MADE, REQUEST) \
    ON_COMM(X, COMM_CREATE, Comm_create, COMM, GROUP, MADE) \
    ON_COMM(X, COMM_CREATE_GROUP, Comm_create_group, COMM, GROUP, (int, tag), MADE) \
    ON_COMM(X, COMM_SPLIT, Comm_split, COMM, (int, color), (int, key), MADE) \
    ON_COMM(X, COMM_SPLIT_TYPE, Comm_split_type, COMM, (int, kind), (int, key), INFO, MADE) \
    ON_COMM(X, COMM_SET_INFO, Comm_set_info, COMM, INFO) \
    ON_COMM(X, INTERCOMM_CREATE, Intercomm_create, COMM, (int, leader), (MPI_Comm, bridge), \
            (int, remote_leader), (int, tag), MADE) \
    ON_COMM(X, INTERCOMM_MERGE, Intercomm_merge, COMM, (int, high), MADE) \
    ON_COMM(X, CART_CREATE, Cart_create, COMM, (int, count), (const int *, sizes), \
            (const int *, periods), (int, reorder), MADE) \
    ON_COMM(X, CART_SUB, Cart_sub, COMM, (const int *, kept), MADE) \
    ON_COMM(X, GRAPH_CREATE, Graph_create, COMM, (int, count), (const int *, ends), \
            (const int *, edges), (int, reorder), MADE) \
    ON_COMM(X, DIST_GRAPH_CREATE, Dist_graph_create, COMM, (int, count), (const int *, nodes), \
            (const int *, degrees), (const int *, targets), (const int *, weights), INFO, \
            (int, reorder), MADE) \
    ON_COMM(X, DIST_GRAPH_CREATE_ADJACENT, Dist_graph_create_adjacent, COMM, (int, in), \
            (const int *, sources), (const int *, in_weights), (int, out), (const int *, targets), \
            (const int *, out_weights), INFO, (int, reorder), MADE) \
    X(WHOLE, COMM_FREE, Comm_free, ON(AT(comm)), NOTHING, (MPI_Comm *, comm)) \
    X(WHOLE, COMM_DISCONNECT, Comm_disconnect, ON(AT(comm)), NOTHING, (MPI_Comm *, comm)) \
    ON_ROOT(X, COMM_SPAWN, Comm_spawn, (const char *, command), (char **, argv), (int, count), INFO, \
            ROOT, COMM, MADE, (int *, errors)) \
    ON_ROOT(X, COMM_SPAWN_MULTIPLE, Comm_spawn_multiple, (int, count), (char **, commands), \
            (char ***, argvs), (const int *, counts), (const MPI_Info *, infos), ROOT, COMM, MADE, \
            (int *, errors)) \
    ON_ROOT(X, COMM_CONNECT, Comm_connect, PORT, INFO, ROOT, COMM, MADE) \
    ON_ROOT(X, COMM_ACCEPT, Comm_accept, PORT, INFO, ROOT, COMM, MADE) \
    ALONE(X, COMM_JOIN, Comm_join, (int, descriptor), MADE) \
    ALONE(X, OPEN_PORT, Open_port, INFO, (char *, port)) \
    ALONE(X, CLOSE_PORT, Close_port, PORT) \
    ALONE(X, PUBLISH_NAME, Publish_name, SERVICE, PORT) \
    ALONE(X, UNPUBLISH_NAME, Unpublish_name, SERVICE, PORT) \
    ALONE(X, LOOKUP_NAME, Lookup_name, SERVICE, (char *, port)) \
    ALONE(X, INIT, Init, (int *, argc), (char ***, argv)) \
    ALONE(X, INIT_THREAD, Init_thread, (int *, argc), (char ***, argv), (int, asked), (int *, given)) \
    X(WHOLE, FINALIZE, Finalize, ON(world_if_any()), NOTHING, (void, ))

/* Windows */

#define WIN (MPI_Win, win)
#define MODE (int, mode)
#define TARGET (int, target)
#define PLACE TARGET, (MPI_Aint, at)
#define THERE PLACE, (int, target_count), (MPI_Datatype, target_type)
#define RESULT (void *, result), (int, result_count), (MPI_Datatype, result_type)
#define ONE_VALUE (void *, result), (MPI_Datatype, type), PLACE
#define ALLOCATE_LIST (MPI_Aint, size), (int, unit), INFO, COMM, (void *, base)
#define ANY MPI_ANY_SOURCE

#define MAKES(X, ID, Name, size, ...) \
    X(WHOLE, ID, Name, ON_WITH(comm, bytes_of(size, MPI_BYTE)), \
      ompi_hook_timed_window_made(MPI_SUCCESS == rc ? *win : NULL, comm), __VA_ARGS__, (MPI_Win *, win))
#define ON_WIN(X, ID, Name, target, bytes, ...) \
    X(WHOLE, ID, Name, ompi_hook_timed_window_describe(call, id, win, target, bytes), NOTHING, __VA_ARGS__)
#define WITH_GROUP(X, ID, Name, group, ...) \
    X(WHOLE, ID, Name, ompi_hook_timed_window_describe_epoch(call, id, win, group), NOTHING, __VA_ARGS__)
/* The origin's buffer means nothing with MPI_NO_OP, but the target's always does. */
#define MOVES(X, ID, Name, name, ...) \
    ON_WIN(X, ID, Name, target, bytes_of(target_count, target_type), __VA_ARGS__, WIN) \
    ON_WIN(X, R##ID, R##name, target, bytes_of(target_count, target_type), __VA_ARGS__, WIN, REQUEST)

#define EACH_WINDOW_CALL(X) \
    MAKES(X, WIN_CREATE, Win_create, size, (void *, base), (MPI_Aint, size), (int, unit), INFO, COMM) \
    MAKES(X, WIN_ALLOCATE, Win_allocate, size, ALLOCATE_LIST) \
    MAKES(X, WIN_ALLOCATE_SHARED, Win_allocate_shared, size, ALLOCATE_LIST) \
    MAKES(X, WIN_CREATE_DYNAMIC, Win_create_dynamic, 0, INFO, COMM) \
    X(WHOLE, WIN_FREE, Win_free, ompi_hook_timed_window_describe_free(call, AT(win)), NOTHING, \
      (MPI_Win *, win)) \
    MOVES(X, PUT, Put, put, IN, THERE) \
    MOVES(X, GET, Get, get, OUT, THERE) \
    MOVES(X, ACCUMULATE, Accumulate, accumulate, IN, THERE, OP) \
    MOVES(X, GET_ACCUMULATE, Get_accumulate, get_accumulate, IN, RESULT, THERE, OP) \
    ON_WIN(X, FETCH_AND_OP, Fetch_and_op, target, bytes_of(1, type), (const void *, buffer), \
           ONE_VALUE, OP, WIN) \
    ON_WIN(X, COMPARE_AND_SWAP, Compare_and_swap, target, bytes_of(1, type), (const void *, buffer), \
           (const void *, compare), ONE_VALUE, WIN) \
    ON_WIN(X, WIN_FENCE, Win_fence, ANY, 0, MODE, WIN) \
    ON_WIN(X, WIN_LOCK, Win_lock, target, 0, (int, kind), TARGET, MODE, WIN) \
    ON_WIN(X, WIN_UNLOCK, Win_unlock, target, 0, TARGET, WIN) \
    ON_WIN(X, WIN_LOCK_ALL, Win_lock_all, ANY, 0, MODE, WIN) \
    ON_WIN(X, WIN_UNLOCK_ALL, Win_unlock_all, ANY, 0, WIN) \
    ON_WIN(X, WIN_FLUSH, Win_flush, target, 0, TARGET, WIN) \
    ON_WIN(X, WIN_FLUSH_ALL, Win_flush_all, ANY, 0, WIN) \
    ON_WIN(X, WIN_FLUSH_LOCAL, Win_flush_local, target, 0, TARGET, WIN) \
    ON_WIN(X, WIN_FLUSH_LOCAL_ALL, Win_flush_local_all, ANY, 0, WIN) \
    ON_WIN(X, WIN_ATTACH, Win_attach, MPI_PROC_NULL, 0, WIN, (void *, base), (MPI_Aint, size)) \
    ON_WIN(X, WIN_DETACH, Win_detach, MPI_PROC_NULL, 0, WIN, (const void *, base)) \
    ON_WIN(X, WIN_SET_INFO, Win_set_info, ANY, 0, WIN, INFO) \
    WITH_GROUP(X, WIN_START, Win_start, group, GROUP, MODE, WIN) \
    WITH_GROUP(X, WIN_COMPLETE, Win_complete, NULL, WIN) \
    WITH_GROUP(X, WIN_POST, Win_post, group, GROUP, MODE, WIN) \
    WITH_GROUP(X, WIN_WAIT, Win_wait, NULL, WIN) \
    X(POLL, WIN_TEST, Win_test, ompi_hook_timed_window_describe_epoch(call, id, win, NULL), *flag, WIN, FLAG) \
    X(POLL, WIN_SYNC, Win_sync, ompi_hook_timed_window_describe(call, id, win, ANY, 0), false, WIN)

/* Files */

#define FH (MPI_File, file)
#define OFFSET (MPI_Offset, offset)
#define ON_FILE(X, ID, Name, ...) X(WHOLE, FILE_##ID, File_##Name, ON(comm_of(file)), NOTHING, __VA_ARGS__)
#define ASKED ON_WITH(comm_of(file), bytes_of(count, type))
#define BEGINS(X, ID, Name, ...) X(WHOLE, FILE_##ID, File_##Name, ASKED, MOVED(NULL), __VA_ARGS__)
/* A read that meets the file's end says so in its status, which the program may not want. */
#define BLOCKS(X, ID, Name, ...) \
    X(WHOLE, FILE_##ID, File_##Name, (ASKED, status = lend_status(&lent, status)), \
      (MOVED(status), return_status(&lent)), __VA_ARGS__, STATUS)
#define MOVED(status) note_moved(call, status, rc)

#define ACCESSES(X, ID, verb, DATA, pointer_t) \
    BLOCKS(X, ID, verb, FH, DATA) \
    BLOCKS(X, ID##_AT, verb##_at, FH, OFFSET, DATA) \
    BLOCKS(X, ID##_ALL, verb##_all, FH, DATA) \
    BLOCKS(X, ID##_AT_ALL, verb##_at_all, FH, OFFSET, DATA) \
    BLOCKS(X, ID##_SHARED, verb##_shared, FH, DATA) \
    BLOCKS(X, ID##_ORDERED, verb##_ordered, FH, DATA) \
    BEGINS(X, I##ID, i##verb, FH, DATA, REQUEST) \
    BEGINS(X, I##ID##_AT, i##verb##_at, FH, OFFSET, DATA, REQUEST) \
    BEGINS(X, I##ID##_ALL, i##verb##_all, FH, DATA, REQUEST) \
    BEGINS(X, I##ID##_AT_ALL, i##verb##_at_all, FH, OFFSET, DATA, REQUEST) \
    BEGINS(X, I##ID##_SHARED, i##verb##_shared, FH, DATA, REQUEST) \
    BEGINS(X, ID##_ALL_BEGIN, verb##_all_begin, FH, DATA) \
    BEGINS(X, ID##_AT_ALL_BEGIN, verb##_at_all_begin, FH, OFFSET, DATA) \
    BEGINS(X, ID##_ORDERED_BEGIN, verb##_ordered_begin, FH, DATA) \
    ON_FILE(X, ID##_ALL_END, verb##_all_end, FH, (pointer_t, buffer), STATUS) \
    ON_FILE(X, ID##_AT_ALL_END, verb##_at_all_end, FH, (pointer_t, buffer), STATUS) \
    ON_FILE(X, ID##_ORDERED_END, verb##_ordered_end, FH, (pointer_t, buffer), STATUS)

#define EACH_FILE_CALL(X) \
    ON_COMM(X, FILE_OPEN, File_open, COMM, (const char *, path), MODE, INFO, (MPI_File *, file)) \
    X(WHOLE, FILE_CLOSE, File_close, ON(comm_of(AT(file))), NOTHING, (MPI_File *, file)) \
    ALONE(X, FILE_DELETE, File_delete, (const char *, path), INFO) \
    ON_FILE(X, SET_SIZE, set_size, FH, OFFSET) \
    ON_FILE(X, PREALLOCATE, preallocate, FH, OFFSET) \
    ON_FILE(X, GET_SIZE, get_size, FH, (MPI_Offset *, size)) \
    ON_FILE(X, SET_INFO, set_info, FH, INFO) \
    ON_FILE(X, SET_VIEW, set_view, FH, OFFSET, (MPI_Datatype, element), (MPI_Datatype, type), \
            (const char *, representation), INFO) \
    ON_FILE(X, SET_ATOMICITY, set_atomicity, FH, (int, flag)) \
    ON_FILE(X, SYNC, sync, FH) \
    ON_FILE(X, SEEK, seek, FH, OFFSET, (int, whence)) \
    ON_FILE(X, SEEK_SHARED, seek_shared, FH, OFFSET, (int, whence)) \
    ON_FILE(X, GET_POSITION_SHARED, get_position_shared, FH, (MPI_Offset *, offset)) \
    ACCESSES(X, READ, read, OUT, void *) \
    ACCESSES(X, WRITE, write, IN, const void *)

/* What MPI 4.0 added */

#define SESSION (MPI_Session, session)
#define PSET SESSION, (const char *, name)
#define NAMED (const char *, name), INFO, (MPI_Errhandler, handler), MADE
#define PARTITIONED(X, ID, Name, pointer_t) \
    X(WHOLE, ID, Name, ompi_hook_timed_call_init(call, id, valid(comm), peer, tag, 0), \
      ompi_hook_timed_partitioned_made(MPI_SUCCESS == rc ? *request : NULL, call, bytes_of(count, type)), \
      (pointer_t, buffer), (int, partitions), (MPI_Count, count), (MPI_Datatype, type), ENVELOPE, INFO, REQUEST)
#define READY(X, ID, Name, partitions, ...) \
    X(WHOLE, ID, Name, ompi_hook_timed_partitioned_describe(call, id, handle, partitions), NOTHING, \
      __VA_ARGS__, (MPI_Request, handle))

#if OMPI_MAJOR_VERSION < 5
#define EACH_NEWER_CALL(X)
#else
#define EACH_NEWER_CALL(X) \
    X(PARTS, ISENDRECV, Isendrecv, , comm, SENDRECV_LIST, REQUEST) \
    X(PARTS, ISENDRECV_REPLACE, Isendrecv_replace, , comm, REPLACE_LIST, REQUEST) \
    PARTITIONED(X, PSEND_INIT, Psend_init, const void *) \
    PARTITIONED(X, PRECV_INIT, Precv_init, void *) \
    READY(X, PREADY, Pready, 1, (int, partition)) \
    READY(X, PREADY_RANGE, Pready_range, (int64_t) last - first + 1, (int, first), (int, last)) \
    READY(X, PREADY_LIST, Pready_list, count, (int, count), (int *, partitions)) \
    X(POLL, PARRIVED, Parrived, ompi_hook_timed_partitioned_describe(call, id, handle, 0), *flag, \
      (MPI_Request, handle), (int, partition), FLAG) \
    ON_COMM(X, COMM_IDUP_WITH_INFO, Comm_idup_with_info, COMM, INFO, MADE, REQUEST) \
    ALONE(X, COMM_CREATE_FROM_GROUP, Comm_create_from_group, GROUP, NAMED) \
    ALONE(X, INTERCOMM_CREATE_FROM_GROUPS, Intercomm_create_from_groups, GROUP, (int, leader), \
          (MPI_Group, remote_group), (int, remote_leader), NAMED) \
    ALONE(X, SESSION_INIT, Session_init, INFO, (MPI_Errhandler, handler), (MPI_Session *, session)) \
    ALONE(X, SESSION_FINALIZE, Session_finalize, (MPI_Session *, session)) \
    ALONE(X, SESSION_GET_NUM_PSETS, Session_get_num_psets, SESSION, INFO, (int *, count)) \
    ALONE(X, SESSION_GET_NTH_PSET, Session_get_nth_pset, SESSION, INFO, (int, n), (int *, length), \
          (char *, name)) \
    ALONE(X, SESSION_GET_PSET_INFO, Session_get_pset_info, PSET, (MPI_Info *, info)) \
    ALONE(X, GROUP_FROM_SESSION_PSET, Group_from_session_pset, PSET, (MPI_Group *, group))
#endif

#define EACH_API_CALL(X) \
    EACH_POINT_TO_POINT(X) EACH_COLLECTIVE_CALL(X) EACH_COMMUNICATOR_CALL(X) EACH_WINDOW_CALL(X) \
    EACH_FILE_CALL(X) EACH_NEWER_CALL(X)

/* clang-format on */

#endif
