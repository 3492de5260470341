#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_window.h"

#include "ompi/win/win.h"

/* The other end of a call: one process, or several and then TIMED_NO_RANK. */
typedef struct {
    int32_t peer;
    bool is_remote;
} target_t;

/* The program orders its calls that write this with those that read it. */
typedef struct {
    const ompi_win_t *win; /* NULL if we did not see it made. */
    uint32_t comm;
    bool spans_hosts;
    target_t accessed; /* The groups of MPI_Win_start and MPI_Win_post. */
    target_t exposed_to;
} window_t;

/* By the window's index. The lowest free one is taken, and unused pages take no memory. */
#define MAX_WINDOWS (1 << 16)
static window_t windows[MAX_WINDOWS];

static window_t *place_of(const ompi_win_t *win)
{
    return ompi_win_invalid((ompi_win_t *) win) || (unsigned) win->w_f_to_c_index >= MAX_WINDOWS
               ? NULL
               : &windows[win->w_f_to_c_index];
}

static window_t *window_of(const ompi_win_t *win)
{
    window_t *window = place_of(win);

    return NULL != window && win == window->win ? window : NULL;
}

void ompi_hook_timed_window_made(MPI_Win win, const ompi_communicator_t *comm)
{
    window_t *window = place_of(win);
    const ompi_hook_timed_comm_t *timed = NULL == window ? NULL : ompi_hook_timed_comm_of(comm);

    if (NULL != timed) {
        const target_t all = {TIMED_NO_RANK, timed->spans_hosts};
        *window = (window_t){win, timed->id, timed->spans_hosts, all, all};
    }
}

static target_t member_of(ompi_group_t *group, int rank)
{
    if ((unsigned) rank >= (unsigned) group->grp_proc_count) {
        return (target_t){TIMED_NO_RANK, false};
    }
    return (target_t){opal_common_timed_rank_of(ompi_group_get_proc_name(group, rank)),
                      ompi_hook_timed_is_elsewhere(group, rank)};
}

static target_t members_of(ompi_group_t *group)
{
    target_t target = {TIMED_NO_RANK, false};

    if (1 == group->grp_proc_count) {
        return member_of(group, 0);
    }
    for (int rank = 0; rank < group->grp_proc_count && !target.is_remote; rank++) {
        target.is_remote = ompi_hook_timed_is_elsewhere(group, rank);
    }
    return target;
}

static void aim(ompi_hook_timed_call_t *call, target_t target)
{
    call->record.peer = target.peer;
    call->record.flags = target.is_remote ? TIMED_CALL_IS_REMOTE : 0;
}

void ompi_hook_timed_window_describe(ompi_hook_timed_call_t *call, timed_call_id_t id, MPI_Win win,
                                     int target, uint64_t bytes)
{
    const window_t *window = window_of(win);

    ompi_hook_timed_call_init(call, id, NULL, target, TIMED_NO_TAG,
                              MPI_PROC_NULL == target ? 0 : bytes);
    if (ompi_win_invalid(win)) {
        return;
    }
    call->record.call.comm = NULL == window ? 0 : window->comm;
    aim(call, MPI_ANY_SOURCE != target ? member_of(win->w_group, target)
              : NULL == window         ? members_of(win->w_group)
                                       : (target_t){TIMED_NO_RANK, window->spans_hosts});
}

void ompi_hook_timed_window_describe_epoch(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                           MPI_Win win, MPI_Group group)
{
    window_t *window = window_of(win);

    ompi_hook_timed_window_describe(call, id, win, MPI_ANY_SOURCE, 0);
    if (NULL != window) {
        target_t *target = TIMED_CALL_WIN_START == id || TIMED_CALL_WIN_COMPLETE == id
                               ? &window->accessed
                               : &window->exposed_to;
        if (NULL != group) {
            *target = members_of(group);
        }
        aim(call, *target);
    }
}

void ompi_hook_timed_window_describe_free(ompi_hook_timed_call_t *call, MPI_Win win)
{
    window_t *window = window_of(win);

    ompi_hook_timed_window_describe(call, TIMED_CALL_WIN_FREE, win, MPI_ANY_SOURCE, 0);
    if (NULL != window) {
        window->win = NULL;
    }
}
