/* Every call of a window that may move bytes or wait: its parameters, its target and its bytes. */
#ifndef OMPI_HOOK_TIMED_WINDOW_TABLE_H
#define OMPI_HOOK_TIMED_WINDOW_TABLE_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"

/* clang-format off */

#define COUNT ompi_hook_timed_count_t

/* Parameter lists up to the window. P takes a type and a name. */
#define ORIGIN(P, pointer_t) P(pointer_t, origin) P(COUNT, count) P(MPI_Datatype, type)
#define TARGET(P) P(int, target) P(ptrdiff_t, at) P(COUNT, target_count) P(MPI_Datatype, target_type)

#define PUT_LIST(P) ORIGIN(P, const void *) TARGET(P)
#define GET_LIST(P) ORIGIN(P, void *) TARGET(P)
#define ACCUMULATE_LIST(P) PUT_LIST(P) P(MPI_Op, op)
#define GET_ACCUMULATE_LIST(P) \
    ORIGIN(P, const void *) P(void *, result) P(COUNT, result_count) P(MPI_Datatype, result_type) \
    TARGET(P) P(MPI_Op, op)
#define ONE_VALUE(P) P(void *, result) P(MPI_Datatype, type) P(int, target) P(ptrdiff_t, at)
#define FETCH_LIST(P) P(const void *, origin) ONE_VALUE(P) P(MPI_Op, op)
#define SWAP_LIST(P) P(const void *, origin) P(const void *, compare) ONE_VALUE(P)
#define EMPTY_LIST(P)
#define TARGET_LIST(P) P(int, target)
#define MODE_LIST(P) P(int, mode)
#define GROUP_LIST(P) P(MPI_Group, group) P(int, mode)
#define LOCK_LIST(P) P(int, kind) P(int, target) P(int, mode)

/* The origin's buffer means nothing with MPI_NO_OP, but the target's always does. */
#define AT_TARGET ompi_hook_timed_bytes(target_count, target_type)
#define ONE ompi_hook_timed_bytes(1, type)
#define ANY MPI_ANY_SOURCE

/* X takes the call's id, its slot, its parameter list, its target and its bytes. */
#define EACH_WINDOW_CALL(X) \
    X(PUT, put, PUT_LIST, target, AT_TARGET) \
    X(GET, get, GET_LIST, target, AT_TARGET) \
    X(ACCUMULATE, accumulate, ACCUMULATE_LIST, target, AT_TARGET) \
    X(GET_ACCUMULATE, get_accumulate, GET_ACCUMULATE_LIST, target, AT_TARGET) \
    X(FETCH_AND_OP, fetch_and_op, FETCH_LIST, target, ONE) \
    X(COMPARE_AND_SWAP, compare_and_swap, SWAP_LIST, target, ONE) \
    X(WIN_FENCE, fence, MODE_LIST, ANY, 0) \
    X(WIN_START, start, GROUP_LIST, ANY, 0) \
    X(WIN_COMPLETE, complete, EMPTY_LIST, ANY, 0) \
    X(WIN_POST, post, GROUP_LIST, ANY, 0) \
    X(WIN_WAIT, wait, EMPTY_LIST, ANY, 0) \
    X(WIN_LOCK, lock, LOCK_LIST, target, 0) \
    X(WIN_UNLOCK, unlock, TARGET_LIST, target, 0) \
    X(WIN_LOCK_ALL, lock_all, MODE_LIST, ANY, 0) \
    X(WIN_UNLOCK_ALL, unlock_all, EMPTY_LIST, ANY, 0) \
    X(WIN_FLUSH, flush, TARGET_LIST, target, 0) \
    X(WIN_FLUSH_ALL, flush_all, EMPTY_LIST, ANY, 0) \
    X(WIN_FLUSH_LOCAL, flush_local, TARGET_LIST, target, 0) \
    X(WIN_FLUSH_LOCAL_ALL, flush_local_all, EMPTY_LIST, ANY, 0)

/* These have a request after the window. */
#define EACH_WINDOW_REQUEST(X) \
    X(RPUT, rput, PUT_LIST, target, AT_TARGET) \
    X(RGET, rget, GET_LIST, target, AT_TARGET) \
    X(RACCUMULATE, raccumulate, ACCUMULATE_LIST, target, AT_TARGET) \
    X(RGET_ACCUMULATE, rget_accumulate, GET_ACCUMULATE_LIST, target, AT_TARGET)

/* clang-format on */

#endif
