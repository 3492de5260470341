! The calls of reached.c, through the Fortran bindings.
program reached
    use mpi_f08
    implicit none
    type(MPI_Comm) :: comm

    call MPI_Init()
    call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm)
    call MPI_Comm_free(comm)
    call MPI_Finalize()
end program
