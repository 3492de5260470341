/*
 * Every collective: its parameters, its root and this rank's share of its bytes. A share reads
 * only the arguments that MPI calls significant on this rank, as the others may be anything.
 */
#ifndef OMPI_HOOK_TIMED_COLL_TABLE_H
#define OMPI_HOOK_TIMED_COLL_TABLE_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"
#include "ompi/mca/topo/base/base.h"

/* clang-format off */

#define COUNT ompi_hook_timed_count_t
#define COUNTS ompi_hook_timed_counts_t
#define OFFSETS ompi_hook_timed_offsets_t

/* Parameter lists up to the communicator. P takes a type and a name. */
#define SEND(P) P(const void *, sbuf) P(COUNT, scount) P(MPI_Datatype, stype)
#define RECV(P) P(void *, rbuf) P(COUNT, rcount) P(MPI_Datatype, rtype)
#define SENDV(P) P(const void *, sbuf) P(COUNTS, scounts) P(OFFSETS, sat) P(MPI_Datatype, stype)
#define RECVV(P) P(void *, rbuf) P(COUNTS, rcounts) P(OFFSETS, rat) P(MPI_Datatype, rtype)
#define SEND_RECV_W(P, offsets_t) \
    P(const void *, sbuf) P(COUNTS, scounts) P(offsets_t, sat) P(const MPI_Datatype *, stypes) \
    P(void *, rbuf) P(COUNTS, rcounts) P(offsets_t, rat) P(const MPI_Datatype *, rtypes)

#define BARRIER_LIST(P)
#define BCAST_LIST(P) P(void *, buf) P(COUNT, count) P(MPI_Datatype, type) P(int, root)
#define ALL_LIST(P) SEND(P) RECV(P)
#define ALLGATHERV_LIST(P) SEND(P) RECVV(P)
#define ALLTOALLV_LIST(P) SENDV(P) RECVV(P)
#define ALLTOALLW_LIST(P) SEND_RECV_W(P, OFFSETS)
#define NEIGHBOR_W_LIST(P) SEND_RECV_W(P, ompi_hook_timed_wide_offsets_t)
#define ROOTED_LIST(P) SEND(P) RECV(P) P(int, root)
#define GATHERV_LIST(P) SEND(P) RECVV(P) P(int, root)
#define SCATTERV_LIST(P) SENDV(P) RECV(P) P(int, root)
#define ALLREDUCE_LIST(P) P(const void *, sbuf) P(void *, rbuf) P(COUNT, count) P(MPI_Datatype, type) P(MPI_Op, op)
#define REDUCE_LIST(P) ALLREDUCE_LIST(P) P(int, root)
#define REDUCE_SCATTER_LIST(P) P(const void *, sbuf) P(void *, rbuf) P(COUNTS, counts) P(MPI_Datatype, type) P(MPI_Op, op)

#define NO_ROOT MPI_PROC_NULL
#define BYTES ompi_hook_timed_bytes
#define OWN(counts) OMPI_HOOK_TIMED_COUNT_AT(counts, ompi_comm_rank(comm))
#define PEERS (comm->c_remote_group->grp_proc_count)

#define VECTOR BYTES(count, type)
#define ROOTED_VECTOR (MPI_PROC_NULL == root ? 0 : VECTOR)
#define SENT_BLOCK(in_place) (MPI_IN_PLACE == sbuf ? BYTES(in_place, rtype) : BYTES(scount, stype))
#define RECEIVED_BLOCK(in_place) (MPI_IN_PLACE == rbuf ? BYTES(in_place, stype) : BYTES(rcount, rtype))
/* The root's group in an inter-communicator has no blocks of its own. */
#define UNLESS_ROOTS_GROUP(bytes) (root < 0 ? 0 : (bytes))
#define SENT_V(peers) (MPI_IN_PLACE == sbuf ? sum_v(peers, rcounts, rtype) : sum_v(peers, scounts, stype))
#define SENT_W(peers) (MPI_IN_PLACE == sbuf ? sum_w(peers, rcounts, rtypes) : sum_w(peers, scounts, stypes))

/* X takes the call's id, its slot, its parameter list, its root and its share. */
#define EACH_COLLECTIVE(X) \
    X(ALLGATHER, allgather, ALL_LIST, NO_ROOT, SENT_BLOCK(rcount)) \
    X(ALLGATHERV, allgatherv, ALLGATHERV_LIST, NO_ROOT, SENT_BLOCK(OWN(rcounts))) \
    X(ALLREDUCE, allreduce, ALLREDUCE_LIST, NO_ROOT, VECTOR) \
    X(ALLTOALL, alltoall, ALL_LIST, NO_ROOT, PEERS * SENT_BLOCK(rcount)) \
    X(ALLTOALLV, alltoallv, ALLTOALLV_LIST, NO_ROOT, SENT_V(PEERS)) \
    X(ALLTOALLW, alltoallw, ALLTOALLW_LIST, NO_ROOT, SENT_W(PEERS)) \
    X(BARRIER, barrier, BARRIER_LIST, NO_ROOT, 0) \
    X(BCAST, bcast, BCAST_LIST, root, ROOTED_VECTOR) \
    X(EXSCAN, exscan, ALLREDUCE_LIST, NO_ROOT, VECTOR) \
    X(GATHER, gather, ROOTED_LIST, root, UNLESS_ROOTS_GROUP(SENT_BLOCK(rcount))) \
    X(GATHERV, gatherv, GATHERV_LIST, root, UNLESS_ROOTS_GROUP(SENT_BLOCK(OWN(rcounts)))) \
    X(REDUCE, reduce, REDUCE_LIST, root, ROOTED_VECTOR) \
    X(REDUCE_SCATTER, reduce_scatter, REDUCE_SCATTER_LIST, NO_ROOT, BYTES(OWN(counts), type)) \
    X(REDUCE_SCATTER_BLOCK, reduce_scatter_block, ALLREDUCE_LIST, NO_ROOT, VECTOR) \
    X(SCAN, scan, ALLREDUCE_LIST, NO_ROOT, VECTOR) \
    X(SCATTER, scatter, ROOTED_LIST, root, UNLESS_ROOTS_GROUP(RECEIVED_BLOCK(scount))) \
    X(SCATTERV, scatterv, SCATTERV_LIST, root, UNLESS_ROOTS_GROUP(RECEIVED_BLOCK(OWN(scounts)))) \
    X(NEIGHBOR_ALLGATHER, neighbor_allgather, ALL_LIST, NO_ROOT, BYTES(scount, stype)) \
    X(NEIGHBOR_ALLGATHERV, neighbor_allgatherv, ALLGATHERV_LIST, NO_ROOT, BYTES(scount, stype)) \
    X(NEIGHBOR_ALLTOALL, neighbor_alltoall, ALL_LIST, NO_ROOT, outdegree(comm) * BYTES(scount, stype)) \
    X(NEIGHBOR_ALLTOALLV, neighbor_alltoallv, ALLTOALLV_LIST, NO_ROOT, sum_v(outdegree(comm), scounts, stype)) \
    X(NEIGHBOR_ALLTOALLW, neighbor_alltoallw, NEIGHBOR_W_LIST, NO_ROOT, sum_w(outdegree(comm), scounts, stypes))

/* clang-format on */

static inline uint64_t sum_v(int peers, COUNTS counts, MPI_Datatype type)
{
    size_t count = 0;
    for (int i = 0; i < peers; i++) {
        count += OMPI_HOOK_TIMED_COUNT_AT(counts, i);
    }
    return ompi_hook_timed_bytes(count, type);
}

static inline uint64_t sum_w(int peers, COUNTS counts, const MPI_Datatype *types)
{
    uint64_t bytes = 0;
    for (int i = 0; i < peers; i++) {
        bytes += ompi_hook_timed_bytes(OMPI_HOOK_TIMED_COUNT_AT(counts, i), types[i]);
    }
    return bytes;
}

static inline int outdegree(ompi_communicator_t *comm)
{
    int in = 0;
    int out = 0;
    return OMPI_SUCCESS == mca_topo_base_neighbor_count(comm, &in, &out) ? out : 0;
}

#endif
