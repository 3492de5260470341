// An error handler throws through a call of MPI. The next calls come from deeper in the stack.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

static void raise_error(MPI_Comm *, int *, ...)
{
    throw 1;
}

static void go_on()
{
    MPI_Comm comm;

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_free(&comm);
}

int main()
{
    MPI_Errhandler handler;

    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Comm_split(MPI_COMM_WORLD, 0, 0, nullptr);
    } catch (int) {
        go_on();
    }
    return MPI_Finalize();
}
