/*
 * Two ranks write interleaved blocks with one collective call. Rank 1 makes `waiting`, and keeps
 * rank 0 waiting for it until `go` appears. Whichever rank then writes makes `writing`, and takes
 * until `written` appears. Rank 1 then keeps rank 0 in MPI_Finalize until `end` appears.
 * Link it with -rdynamic.
 */
#include <mpi.h>

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool is_slow;

static void pause_between(const char *made, const char *awaited)
{
    (void) mkdir(made, 0700);
    while (0 != access(awaited, F_OK)) {
        usleep(10000);
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */

ssize_t pwritev(int descriptor, const struct iovec *pieces, int count, off_t at)
{
    if (is_slow) {
        pause_between("writing", "written");
    }
    return syscall(SYS_pwritev, descriptor, pieces, count, at, 0);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t at)
{
    return pwritev(descriptor, &(struct iovec){(void *) bytes, size}, 1, at);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int main(void)
{
    static char blocks[8][4096];
    MPI_Datatype every_other;
    MPI_File file;
    int rank;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_vector(8, sizeof(*blocks), 2 * sizeof(*blocks), MPI_BYTE, &every_other);
    MPI_Type_commit(&every_other);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, rank * (MPI_Offset) sizeof(*blocks), MPI_BYTE, every_other, "native",
                      MPI_INFO_NULL);
    if (1 == rank) {
        pause_between("waiting", "go");
    }
    is_slow = true;
    MPI_File_write_all(file, blocks, sizeof(blocks), MPI_BYTE, MPI_STATUS_IGNORE);
    is_slow = false;
    MPI_File_close(&file);
    MPI_Type_free(&every_other);
    if (1 == rank) {
        pause_between("closed", "end");
    }
    return MPI_Finalize();
}
