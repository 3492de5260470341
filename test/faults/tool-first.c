/* Preloaded, starts MPI_T before MPI, as a profiling tool does. */
#include <mpi.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    const int result = MPI_T_init_thread(required, provided);

    return MPI_SUCCESS == result ? PMPI_Init_thread(argc, argv, required, provided) : result;
}
