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

static void on_child(int number)
{
    _exit(number);
}

int main(int argc, char **argv)
{
    int buffer[2] = {0};

    MPI_Init(&argc, &argv);
    if (argc > 1) {
        (void) signal(SIGCHLD, on_child);
    }
    inlined();
    jumps_twice(buffer);
    jumps_either_way(buffer);
    MPI_Scan(buffer, buffer + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* in main */
    MPI_Finalize();
    return 0;
}
