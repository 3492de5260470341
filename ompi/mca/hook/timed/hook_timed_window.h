/* What a call on a window is about. Any window may be NULL or MPI_WIN_NULL. */
#ifndef OMPI_HOOK_TIMED_WINDOW_H
#define OMPI_HOOK_TIMED_WINDOW_H

#include "ompi_config.h"

#include "ompi/mca/hook/timed/hook_timed_call.h"

#pragma GCC visibility push(hidden)

/* A window does not keep the communicator that it was made on, and the program may free that. */
void ompi_hook_timed_window_made(MPI_Win win, const ompi_communicator_t *comm);

/* `target` is a rank in the window's group, MPI_ANY_SOURCE for all, or MPI_PROC_NULL. */
void ompi_hook_timed_window_describe(ompi_hook_timed_call_t *call, timed_call_id_t id, MPI_Win win,
                                     int target, uint64_t bytes);

/* MPI_Win_start and MPI_Win_post give their group. With NULL, the call ends that one's epoch. */
void ompi_hook_timed_window_describe_epoch(ompi_hook_timed_call_t *call, timed_call_id_t id,
                                           MPI_Win win, MPI_Group group);

/* Also forgets the window, whose index another thread may get before the call returns. */
void ompi_hook_timed_window_describe_free(ompi_hook_timed_call_t *call, MPI_Win win);

#pragma GCC visibility pop

#endif
