/* A PMPI tool, whose wrappers leave each kind of stack. It says at the end what it has seen. */
#include <mpi.h>
#include <stdio.h>

static int calls;

static __attribute__((noinline)) int
send_and_count(const void *buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm)
{
    const int rc = PMPI_Send(buffer, count, type, rank, tag, comm);

    calls++;
    return rc;
}

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm)
{
    return MPI_SUCCESS == send_and_count(buffer, count, type, rank, tag, comm) ? MPI_SUCCESS
                                                                               : MPI_ERR_OTHER;
}

static __attribute__((noinline)) int wait_and_count(MPI_Request *request, MPI_Status *status)
{
    const int rc = PMPI_Wait(request, status);

    calls++;
    return rc;
}

/* This one and the next leave no frame. */
int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    return wait_and_count(request, status);
}

int MPI_Barrier(MPI_Comm comm)
{
    calls++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void)
{
    const int rc = PMPI_Finalize();

    printf("tool: %d calls\n", calls);
    return rc;
}
