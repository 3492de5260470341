/* A library for unharmed.c, whose constructor waits for the thread that calls MPI. */
#include <mpi.h>

void in_constructor(void);
void in_plugin(void);

static __attribute__((constructor)) void construct(void)
{
    in_constructor();
}

void in_plugin(void)
{
    MPI_Comm comm;

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_free(&comm);
}
