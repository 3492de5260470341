/*
 * Makes a few calls, by whichever way it is built to reach MPI. All ways can share one job.
 *
 *   -DTOOL     has only a PMPI tool, which leaves the file `tool.RANK` when it is called
 *   -DLIBRARY  has only the calls
 *   -DLOADER   has only main(), which loads ./late.so after MPI_Init
 */
#include <mpi.h>

#include <dlfcn.h>
#include <stdio.h>

#ifdef TOOL

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *newcomm)
{
    char name[32];
    int rank;

    PMPI_Comm_rank(comm, &rank);
    (void) snprintf(name, sizeof(name), "tool.%d", rank);
    (void) fclose(fopen(name, "w"));
    return PMPI_Comm_dup(comm, newcomm);
}

#else

void calls(void);

#    ifndef LOADER
void calls(void)
{
    MPI_Comm comm;

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
#        ifdef __PIC__
    MPI_Comm_free(&comm);
#        else
    /* At a fixed address, a function's address is that of its entry in the PLT. */
    int (*volatile by_address)(MPI_Comm *) = MPI_Comm_free;
    by_address(&comm);
#        endif
}
#    endif

#    ifndef LIBRARY
int main(void)
{
    MPI_Init(NULL, NULL);
#        ifdef LOADER
    ((void (*)(void)) dlsym(dlopen("./late.so", RTLD_LAZY), "calls"))();
#        else
    calls();
#        endif
    return MPI_Finalize();
}
#    endif

#endif
