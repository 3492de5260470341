/* `write-all FILE`: each rank writes 1 MiB in one collective call, in blocks that interleave. */
#include <mpi.h>

enum {
    BLOCK_BYTES = 1 << 16,
    BLOCKS = 16
};

int main(int argc, char **argv)
{
    static char data[BLOCKS * BLOCK_BYTES];
    MPI_Datatype blocks;
    MPI_File file;
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Type_vector(BLOCKS, BLOCK_BYTES, size * BLOCK_BYTES, MPI_BYTE, &blocks);
    MPI_Type_commit(&blocks);

    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, rank * BLOCK_BYTES, MPI_BYTE, blocks, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, data, sizeof(data), MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    MPI_Type_free(&blocks);
    MPI_Finalize();
    return 0;
}
