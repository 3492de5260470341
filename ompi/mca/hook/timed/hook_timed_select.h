/* Follows Open MPI's selection of a PML, and starts the recorder under one that uses no BTL. */
#ifndef OMPI_HOOK_TIMED_SELECT_H
#define OMPI_HOOK_TIMED_SELECT_H

#pragma GCC visibility push(hidden)

/* Comes before Open MPI opens the pml framework. */
void ompi_hook_timed_select_open(void);
void ompi_hook_timed_select_close(void);

#pragma GCC visibility pop

#endif
