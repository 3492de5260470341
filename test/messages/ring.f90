! Rank 0 sends ten doubles to rank 1, which answers with three integers.
program ring
  use mpi_f08
  implicit none
  integer :: rank, answer(3) = 0
  double precision :: values(10) = 0
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) then
    call MPI_Ssend(values, 10, MPI_DOUBLE_PRECISION, 1, 1, MPI_COMM_WORLD)
    call MPI_Recv(answer, 3, MPI_INTEGER, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  else
    call MPI_Recv(values, 10, MPI_DOUBLE_PRECISION, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Isend(answer, 3, MPI_INTEGER, 0, 2, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
  end if
  call MPI_Finalize()
end program
