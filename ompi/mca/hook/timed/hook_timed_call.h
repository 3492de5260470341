/* An MPI call in progress: what every wrapper of one does before and after the real call. */
#ifndef OMPI_HOOK_TIMED_CALL_H
#define OMPI_HOOK_TIMED_CALL_H

#include "ompi_config.h"

#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/hook/timed/hook_timed_comm.h"
#include "ompi/mca/hook/timed/hook_timed_site_frame.h"

#pragma GCC visibility push(hidden)

/* It lives on the wrapper's stack. */
typedef struct ompi_hook_timed_call {
    timed_record_t record;
    struct ompi_hook_timed_call *outer;
    struct ompi_hook_timed_caller *caller;
    ompi_hook_timed_comm_t *comm;
    ompi_communicator_t *handle;
    int32_t rank;                       /* Its peer in the communicator, as the program gave it. */
    ompi_hook_timed_cause_t collective; /* The outermost collective that this thread is in, or 0. */
    bool is_send;
    bool is_retained;
    bool is_usual; /* See ompi_hook_timed_call_begin_usual(). */
    /* Only a wait or a test has these. */
    struct ompi_request_t *const *requests;
    size_t request_count;
} ompi_hook_timed_call_t;

static inline uint64_t ompi_hook_timed_bytes(size_t count, const ompi_datatype_t *type)
{
    return 0 == count ? 0 : count * type->super.size;
}

/* Every process of this host has its structure from the start. */
static inline bool ompi_hook_timed_is_elsewhere(ompi_group_t *group, int rank)
{
    ompi_proc_t *proc = ompi_group_get_proc_ptr_raw(group, rank);
    return ompi_proc_is_sentinel(proc) || !OPAL_PROC_ON_LOCAL_NODE(proc->super.proc_flags);
}

/* Whether a member, or any member if `rank` is none, is on another host. */
static inline bool ompi_hook_timed_is_remote(const ompi_hook_timed_comm_t *comm, int rank)
{
    if (!comm->spans_hosts || (uint32_t) rank >= (uint32_t) comm->size) {
        return comm->spans_hosts;
    }
    return ompi_hook_timed_is_elsewhere(comm->comm->c_remote_group, rank);
}

static inline timed_record_t ompi_hook_timed_call_record(timed_call_id_t id, uint16_t flags,
                                                         int32_t peer, uint32_t comm, int tag,
                                                         uint64_t bytes)
{
    return (timed_record_t){
        .head = timed_record_head(TIMED_RECORD_CALL, 0, flags, peer),
        .words = {0, bytes, timed_halves(comm, (uint32_t) tag), 0, timed_halves(0, id)}};
}

/* Says what the call is. `comm` may be NULL, and `rank` is a rank in it, or negative for none. */
static inline void ompi_hook_timed_call_init(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                             const ompi_communicator_t *comm, int rank, int tag,
                                             uint64_t bytes)
{
    ompi_hook_timed_comm_t *ours = NULL == comm ? NULL : ompi_hook_timed_comm_of(comm);

    bytes = bytes < TIMED_MAX_CALL_BYTES ? bytes : TIMED_MAX_CALL_BYTES;
    call->record = NULL == ours
                       ? ompi_hook_timed_call_record(id, 0, TIMED_NO_RANK, 0, tag, bytes)
                       : ompi_hook_timed_call_record(
                           id, ompi_hook_timed_is_remote(ours, rank) ? TIMED_CALL_IS_REMOTE : 0,
                           ompi_hook_timed_world_rank(ours, rank), ours->id, tag, bytes);
    call->comm = ours;
    call->handle = (ompi_communicator_t *) comm;
    call->rank = rank;
    call->collective = 0;
    call->is_send = call->is_retained = call->is_usual = false;
}

/* The same for a collective, whose `root` is negative if it has none. */
static inline void ompi_hook_timed_collective_init(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                                   const ompi_communicator_t *comm, int root,
                                                   uint64_t bytes)
{
    ompi_hook_timed_call_init(call, id, comm, root, TIMED_NO_TAG, bytes);
    call->collective = id;
    if (MPI_ROOT == root) {
        call->record.peer = opal_common_timed.ring.page->rank;
    }
    if (NULL != call->comm && call->comm->spans_hosts) {
        call->record.flags |= TIMED_CALL_IS_REMOTE;
    }
}

/*
 * Keeps the communicator until the call returns. Otherwise the real call may drop the last
 * reference to one that the program has freed, and `comm` is good only until then.
 */
static inline void ompi_hook_timed_call_retain(ompi_hook_timed_call_t *call)
{
    OBJ_RETAIN(call->handle);
    call->is_retained = true;
}

/* The innermost call that this thread is in, or NULL. */
ompi_hook_timed_call_t *ompi_hook_timed_call_current(void);

/* Comes just before the real call. Its site is found from that frame, the wrapper's caller. */
void ompi_hook_timed_call_begin(ompi_hook_timed_call_t *call, uintptr_t pc, uintptr_t sp,
                                uintptr_t fp);

static inline __attribute__((always_inline)) void
ompi_hook_timed_call_begin_here(ompi_hook_timed_call_t *call)
{
    const ompi_hook_timed_frame_t frame = ompi_hook_timed_frame_of_caller();

    ompi_hook_timed_call_begin(call, frame.pc, frame.sp, frame.fp);
}

/*
 * Describes and begins the usual send or receive, or does nothing and returns false. That is the
 * program's own, within the host, from a rank's only thread, and ends no run of polls. The program
 * has `comm` until it returns.
 */
bool ompi_hook_timed_call_begin_usual(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                      ompi_communicator_t *comm, int rank, int tag, uint64_t bytes,
                                      ompi_hook_timed_frame_t frame);

/* Whether a call that has begun was made from inside another function of MPI. */
bool ompi_hook_timed_call_is_inner(const ompi_hook_timed_call_t *call);

/* Comes just after it. Only the record is left, which may be changed and must be published. */
void ompi_hook_timed_call_return(ompi_hook_timed_call_t *call);

static inline void ompi_hook_timed_call_publish(const ompi_hook_timed_call_t *call)
{
    opal_common_timed_publish_inline(&call->record);
}

/* Returns and publishes, unless the call has neither a row nor a hold on the rails to end. */
static inline void ompi_hook_timed_call_end(ompi_hook_timed_call_t *call)
{
    ompi_hook_timed_call_return(call);
    if (TIMED_CALL_IS_NESTED
        != (call->record.flags & (TIMED_CALL_IS_NESTED | TIMED_CALL_IS_BUSY))) {
        ompi_hook_timed_call_publish(call);
    }
}

/*
 * An entry is the function that the program called, around the calls above that MPI makes of it. A
 * thread has one at a time.
 *
 * Claiming returns its call, to be described and begun, or NULL if the thread is in MPI already or
 * the recorder is not running. Whatever MPI calls until it is left has no row. `depth` is the
 * stack pointer of the function's caller, or UINTPTR_MAX if that is not known.
 */
ompi_hook_timed_call_t *ompi_hook_timed_entry_claim(uintptr_t depth);

/* The function was called at that instant or, with 0, just now. */
void ompi_hook_timed_entry_begin(ompi_hook_timed_call_t *call, int64_t begin_ns);

/* Says whether an entry that is a test has found something. */
void ompi_hook_timed_entry_found(bool found);

/*
 * Claims and begins an entry whose rows are the calls that MPI makes of it, end to end. If there
 * are none, it has one of its own on `comm`, which may be invalid.
 */
ompi_hook_timed_call_t *ompi_hook_timed_entry_begin_parts(uintptr_t depth, timed_call_id_t id,
                                                          ompi_communicator_t *comm);

/* The recorder may have stopped meanwhile, and has then ended the call. */
void ompi_hook_timed_entry_leave(void);

/* An error handler may free the communicator of the call that it is in. */
void ompi_hook_timed_entry_forget(const ompi_communicator_t *comm);

/* Ends MPI_Finalize, or the call whose error handler has called it. The PML is gone by then. */
void ompi_hook_timed_entry_close(void);

/* A thread that waits keeps making progress, and can then say what it awaits. Returns 0. */
int ompi_hook_timed_call_progress(void);

void ompi_hook_timed_call_open(void);
void ompi_hook_timed_call_close(void);

#pragma GCC visibility pop

#endif
