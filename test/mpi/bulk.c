/*
 * Rank 0 sends large messages to rank 1, which checks them and prints, for each, when it was whole
 * and its rate.
 *
 *   bulk BYTES COUNT [FILE]
 *
 * With FILE, rank 1 creates it after half of the messages.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

/* Every page is marked, which is enough to show a piece in the wrong place. */
static int mark_or_check(int *words, int count, int message, int rank)
{
    int wrong = 0;
    for (int i = 0; i < count; i += 1024) {
        if (0 == rank) {
            words[i] = i ^ message;
        }
        wrong += words[i] != (i ^ message);
    }
    return wrong;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        (void) fputs("usage: bulk BYTES COUNT [FILE]\n", stderr);
        return 2;
    }
    const int words = (int) (strtol(argv[1], NULL, 10) / (long) sizeof(int));
    const int count = (int) strtol(argv[2], NULL, 10);
    int *buffer = calloc((size_t) words, sizeof(int));
    int wrong = 0;
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < count; i++) {
        if (0 == rank) {
            mark_or_check(buffer, words, i, rank);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        const double start_s = now_s();
        if (0 == rank) {
            MPI_Send(buffer, words, MPI_INT, 1, i, MPI_COMM_WORLD);
        } else if (1 == rank) {
            MPI_Recv(buffer, words, MPI_INT, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            const double end_s = now_s();
            printf("%.6f %.1f\n", end_s, words * 32e-6 / (end_s - start_s));
            wrong += mark_or_check(buffer, words, i, rank);
        }
        FILE *file = 1 == rank && argc > 3 && i + 1 == count / 2 ? fopen(argv[3], "w") : NULL;
        if (NULL != file) {
            (void) fclose(file);
        }
    }
    MPI_Finalize();
    free(buffer);
    return 0 != wrong;
}
