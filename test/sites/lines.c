/*
 * Calls MPI in the ways that a C compiler makes hard to place. Each call that has a row says which
 * function it is in. lines.cc and lines.F90 do the same on MPI_COMM_WORLD, so one job runs them
 * all.
 */
#include <mpi.h>
#include <stdio.h>

void in_library(int *value);

static int next, previous;

static inline __attribute__((always_inline)) void inlined(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE); /* in inlined */
}

static __attribute__((noinline)) void by_tail_call(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* in by_tail_call */
}

static __attribute__((noinline)) int with_array(int count)
{
    int values[count];
    MPI_Request request;

    values[0] = count;
    MPI_Irecv(values + 1, 1, MPI_INT, previous, 1, MPI_COMM_WORLD, &request); /* in with_array */
    MPI_Send(values, 1, MPI_INT, next, 1, MPI_COMM_WORLD);                    /* in with_array */
    inlined(&request);
    return values[1];
}

static __attribute__((noinline)) void polls(void)
{
    MPI_Request requests[2];
    int sent = 0, got = 0, done = 0, found, index;

    MPI_Recv_init(&got, 1, MPI_INT, 0, 2, MPI_COMM_SELF, &requests[0]);
    MPI_Start(&requests[0]); /* in polls */
    for (int i = 0; i < 100; i++) {
        MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);           /* in polls */
        MPI_Iprobe(0, 3, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE); /* in polls */
        MPI_Testany(1, requests, &index, &done, MPI_STATUS_IGNORE); /* in polls */
    }
    MPI_Issend(&sent, 1, MPI_INT, 0, 2, MPI_COMM_SELF, &requests[1]); /* in polls */
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it knows no persistent request. */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* in polls */
    MPI_Request_free(&requests[0]);
}

static __attribute__((noinline)) void above_the_pml(void)
{
    MPI_Comm comm;
    MPI_File file;
    MPI_Win win;
    int *base, value = 0;
    char name[32];

    (void) snprintf(name, sizeof(name), "file.%d", next);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);                       /* in above_the_pml */
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, comm, &base, &win); /* in above_the_pml */
    MPI_Win_fence(0, win);                                    /* in above_the_pml */
    MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);       /* in above_the_pml */
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);                   /* in above_the_pml */
    MPI_Win_free(&win);                                       /* in above_the_pml */
    const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file);           /* in above_the_pml */
    MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE); /* in above_the_pml */
    MPI_File_close(&file);                                           /* in above_the_pml */
    MPI_Comm_free(&comm);                                            /* in above_the_pml */
}

int main(int argc, char **argv)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Status status;
    int rank, size, value = 0;

    MPI_Init(&argc, &argv); /* in main */
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    for (int turn = 0; turn < 3; turn++) {
        value += with_array(argc + 1 + 16 * turn);
    }
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 2, &value, 1, MPI_INT, previous, 2, world, /* in main */
                 &status);
    by_tail_call();
    in_library(&value);
    polls();
    above_the_pml();
    MPI_Finalize(); /* in main */
    return 0;
}
