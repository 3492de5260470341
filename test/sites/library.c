/* A part of lines.c that is in a shared library. */
#include <mpi.h>

void in_library(int *value);

/* Its name is like those of Fortran's bindings. */
__attribute__((noinline)) void mpi_sum_(int *value);

void mpi_sum_(int *value)
{
    int sum;

    MPI_Allreduce(value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* in mpi_sum_ */
    *value = sum;
}

void in_library(int *value)
{
    mpi_sum_(value);
    ++*value;
}
