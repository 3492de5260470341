/* Calls that any build of this program must place rightly. Each says which function it is in. */
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

static volatile int value;

static inline __attribute__((always_inline)) void inlined(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* in inlined */
    value++;
}

static __attribute__((noinline)) void jumps(int *buffer)
{
    MPI_Bcast(buffer, 1, MPI_INT, 0, MPI_COMM_WORLD); /* in jumps */
}

static __attribute__((noinline)) void jumps_twice(int *buffer)
{
    value++;
    jumps(buffer);
}

/* No debug information can tell which of the two it took. */
static __attribute__((noinline)) int jumps_either_way(int *buffer)
{
    if (value < 0) {
        return MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    value++;
    return 0 == value ? 0 : MPI_Allreduce(buffer, buffer + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* The program's own functions, under names like MPI's. */
static __attribute__((noinline)) void MPI_Halo(int *buffer)
{
    MPI_Exscan(buffer, buffer + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* in MPI_Halo */
    value++;
}

static __attribute__((noinline)) void mpi_release(MPI_Comm *copy)
{
    if (value >= 0) {
        MPI_Comm_free(copy);
    } else {
        (void) usleep(1);
    }
}

static __attribute__((noinline)) void mpi_comm_dup(MPI_Comm *copy)
{
    MPI_Comm_dup(MPI_COMM_WORLD, copy); /* in mpi_comm_dup */
}

static void on_child(int number)
{
    _exit(number);
}

int main(int argc, char **argv)
{
    int buffer[2] = {0};
    MPI_Comm copy;

    MPI_Init(&argc, &argv);
    if (argc > 1) {
        (void) signal(SIGCHLD, on_child);
    }
    inlined();
    jumps_twice(buffer);
    jumps_either_way(buffer);
    MPI_Scan(buffer, buffer + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* in main */
    MPI_Halo(buffer);
    mpi_comm_dup(&copy);
    mpi_release(&copy);
    MPI_Finalize();
    return 0;
}
