/* Every rank sends every other a small and a large message. Rank 0 prints a digest of them all. */
#include <mpi.h>
#include <stdio.h>

enum {
    LARGE_WORDS = 40000,
};

int main(int argc, char **argv)
{
    static unsigned out[LARGE_WORDS];
    static unsigned in[LARGE_WORDS];
    unsigned digest = 0;
    int rank;
    int size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 2; step < 2 * size; step++) {
        const int words = 0 == step % 2 ? 1 : LARGE_WORDS;
        for (int i = 0; i < words; i++) {
            out[i] = (unsigned) (rank * 1000 + step + i);
        }
        MPI_Sendrecv(out, words, MPI_UNSIGNED, (rank + step / 2) % size, 0, in, words, MPI_UNSIGNED,
                     (rank + size - step / 2) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < words; i++) {
            digest = digest * 31 + in[i];
        }
    }
    MPI_Reduce(0 == rank ? MPI_IN_PLACE : &digest, &digest, 1, MPI_UNSIGNED, MPI_SUM, 0,
               MPI_COMM_WORLD);
    if (0 == rank) {
        printf("digest %u\n", digest);
    }
    MPI_Finalize();
    return 0;
}
