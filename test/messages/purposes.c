/*
 * `purposes FILE`: on three ranks, makes messages of each purpose. The program's own have sizes
 * that MPI's do not.
 */
#include <mpi.h>

enum {
    SEND_BYTES = 1001,
    SENDRECV_BYTES = 1003,
    BCAST_BYTES = 1005,
    IALLREDUCE_BYTES = 1007,
    FILE_BYTES = 1009,
};

int main(int argc, char **argv)
{
    static unsigned char out[FILE_BYTES], in[FILE_BYTES];
    MPI_Comm copy, half, inter;
    MPI_Request requests[2];
    MPI_File file;
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (0 == rank) {
        MPI_Send(out, SEND_BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        MPI_Send(out, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
    } else if (1 == rank) {
        MPI_Recv(in, SEND_BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Sendrecv(out, SENDRECV_BYTES, MPI_BYTE, (rank + 1) % size, 0, in, SENDRECV_BYTES, MPI_BYTE,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(out, BCAST_BYTES, MPI_BYTE, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);

    /* The program's reduction goes on while MPI makes its own for a communicator. */
    MPI_Iallreduce(out, in, IALLREDUCE_BYTES, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD, &requests[0]);
    MPI_Comm_split(MPI_COMM_WORLD, 0 == rank, 0, &half);
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &requests[1]);
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Comm_idup. */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 0 == rank, 5, &inter);
    MPI_Barrier(inter);

    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(copy, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, (MPI_Offset) rank * FILE_BYTES, out, FILE_BYTES, MPI_BYTE,
                          MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
    MPI_Comm_free(&copy);
    MPI_Finalize();
    return 0;
}
