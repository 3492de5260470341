/*
 * An MPI job that a test moves one call at a time. Rank N takes commands from the file `told.N`,
 * a line each, and copies each to `done.N` when it has returned. In between it makes no MPI call,
 * as if it were computing. Its process id is in `pid.N`.
 *
 *   send, isend PEER BYTES    recv, irecv, probe PEER    wait, test, poll (tests until it is done)
 *   barrier, ibarrier, dup    window, then fence    split, then host-barrier    sleep MS    end
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_BYTES (32 << 20)

static char buffer[MOST_BYTES];
static MPI_Request request = MPI_REQUEST_NULL;
static MPI_Comm host;
static MPI_Win window = MPI_WIN_NULL;

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the commands pair the calls up. */
static void obey(const char *command, int first, int bytes)
{
    int done = 0;
    MPI_Comm copy;

    if (0 == strcmp("send", command)) {
        MPI_Send(buffer, bytes, MPI_BYTE, first, 0, MPI_COMM_WORLD);
    } else if (0 == strcmp("isend", command)) {
        MPI_Isend(buffer, bytes, MPI_BYTE, first, 0, MPI_COMM_WORLD, &request);
    } else if (0 == strcmp("recv", command)) {
        MPI_Recv(buffer, MOST_BYTES, MPI_BYTE, first < 0 ? MPI_ANY_SOURCE : first, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (0 == strcmp("irecv", command)) {
        MPI_Irecv(buffer, MOST_BYTES, MPI_BYTE, first, 0, MPI_COMM_WORLD, &request);
    } else if (0 == strcmp("probe", command)) {
        MPI_Probe(first, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (0 == strcmp("wait", command)) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (0 == strcmp("test", command) || 0 == strcmp("poll", command)) {
        do {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        } while (!done && 'p' == *command);
    } else if (0 == strcmp("barrier", command)) {
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (0 == strcmp("ibarrier", command)) {
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
    } else if (0 == strcmp("host-barrier", command)) {
        MPI_Barrier(host);
    } else if (0 == strcmp("dup", command)) {
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    } else if (0 == strcmp("window", command)) {
        MPI_Win_create(buffer, 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    } else if (0 == strcmp("fence", command)) {
        MPI_Win_fence(0, window);
    } else if (0 == strcmp("split", command)) {
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    } else if (0 == strcmp("sleep", command)) {
        usleep(1000 * first);
    } else {
        abort();
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static FILE *open_own(const char *prefix, int rank, const char *mode)
{
    char name[32];
    (void) snprintf(name, sizeof(name), "%s.%d", prefix, rank);
    FILE *file = fopen(name, mode);
    if (NULL == file) {
        perror(name);
        exit(EXIT_FAILURE);
    }
    return file;
}

int main(int argc, char **argv)
{
    char line[64] = "";
    int rank;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FILE *pid = open_own("pid", rank, "w");
    (void) fprintf(pid, "%d\n", getpid());
    (void) fclose(pid);
    FILE *told = open_own("told", rank, "a+");
    FILE *done = open_own("done", rank, "w");
    for (;;) {
        char command[16];
        int numbers[2] = {0};
        if (NULL == fgets(line, sizeof(line), told)) {
            clearerr(told);
            usleep(2000);
        } else if (sscanf(line, "%15s %d %d", command, numbers, numbers + 1) < 1
                   || 0 == strcmp("end", command)) {
            break;
        } else {
            obey(command, numbers[0], numbers[1]);
            (void) fputs(line, done);
            (void) fflush(done);
        }
    }
    (void) fclose(told);
    (void) fclose(done);
    MPI_Finalize();
    return 0;
}
