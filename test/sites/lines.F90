! As lines.c, for Fortran: with `use mpi`, or if F08 is defined with `use mpi_f08`.
#ifdef F08
#define BINDINGS mpi_f08
#define HANDLE(kind) type(kind)
#else
#define BINDINGS mpi
#define HANDLE(kind) integer
#endif

module halo
  use BINDINGS
  implicit none
  integer :: next, previous, ierr
contains
  subroutine shift(count)
    integer, intent(in) :: count
    integer, volatile :: values(count)
    HANDLE(MPI_Request) :: requests(1)

    values = count
    call MPI_Irecv(values(2), 1, MPI_INTEGER, previous, 1, MPI_COMM_WORLD, requests(1), ierr) ! in halo::shift
    call MPI_Send(values(1), 1, MPI_INTEGER, next, 1, MPI_COMM_WORLD, ierr) ! in halo::shift
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, ierr) ! in halo::shift
  end subroutine
end module

program lines
  use halo
  implicit none
  integer :: rank, ranks, got, turn
  logical :: found
  HANDLE(MPI_Comm) :: comm

  call MPI_Init(ierr) ! in lines
  comm = MPI_COMM_WORLD
  call MPI_Comm_rank(comm, rank, ierr)
  call MPI_Comm_size(comm, ranks, ierr)
  next = modulo(rank + 1, ranks)
  previous = modulo(rank - 1, ranks)
  do turn = 1, 3
    call shift(16 * turn)
  end do
  call MPI_Sendrecv(rank, 1, MPI_INTEGER, next, 2, got, 1, MPI_INTEGER, previous, 2, comm, MPI_STATUS_IGNORE, ierr) ! in lines
  call MPI_Barrier(comm, ierr) ! in lines
  call add_up()
  call MPI_Iprobe(0, 3, MPI_COMM_SELF, found, MPI_STATUS_IGNORE, ierr) ! in lines
  call MPI_Comm_dup(MPI_COMM_SELF, comm, ierr) ! in lines
  call MPI_Comm_free(comm, ierr) ! in lines
  call MPI_Finalize(ierr) ! in lines
contains
  subroutine add_up()
    call MPI_Allreduce(rank, got, 1, MPI_INTEGER, MPI_SUM, comm, ierr) ! in lines::add_up
  end subroutine
end program
