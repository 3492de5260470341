/*
 * Uses /dev/shm as programs do: an all-to-all, and then every page of a shared window.
 *
 *   sharing WINDOW_MIB
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 4000,
    ROUNDS = 20,
};

int main(int argc, char **argv)
{
    MPI_Win window;
    char *mine;
    int rank;
    int size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char *blocks = calloc(2 * (size_t) size, BLOCK_BYTES);
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Alltoall(blocks, BLOCK_BYTES, MPI_BYTE, blocks + (size_t) size * BLOCK_BYTES,
                     BLOCK_BYTES, MPI_BYTE, MPI_COMM_WORLD);
    }
    free(blocks);
    const MPI_Aint bytes = (argc > 1 ? strtol(argv[1], NULL, 10) << 20 : 0) / size;
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &window);
    if (bytes > 0) {
        memset(mine, 1, (size_t) bytes);
    }
    MPI_Win_free(&window);
    if (0 == rank) {
        puts("sharing: done");
    }
    MPI_Finalize();
    return 0;
}
