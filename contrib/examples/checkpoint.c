/*
 * A job whose ranks write checkpoints from a thread, while MPI leaves the network free.
 *
 *   mpicc checkpoint.c $(pkg-config --cflags --libs timed) -pthread -o checkpoint
 *   mpirun --mca btl timed,self ./checkpoint FOLDER [RAIL]
 */
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timed.h>
#include <unistd.h>

enum {
    CELLS = 1 << 20,
    STEPS = 20,
    CHECKPOINT_STEP = 5,
    COMPUTE_US = 20000,
    MIN_RATE = 4 << 20, /* The job's last wait for the thread must end, whatever other ranks do. */
};

static int state[CELLS];
static int snapshot[CELLS];
static char path[4096];
static const char *rail;
static int error;

/* The page cache would send whenever it liked, so each piece is synced before the next. */
static int write_snapshot(timed_pace_t *pace, int fd)
{
    for (size_t done = 0; done < sizeof(snapshot);) {
        const ssize_t piece = timed_pace_begin(pace, sizeof(snapshot) - done, TIMED_FOREVER);
        if (-EINTR == piece) {
            continue;
        }
        if (piece < 0) {
            return (int) piece;
        }
        const ssize_t written = write(fd, (char *) snapshot + done, (size_t) piece);
        if (written < 0 || 0 != fdatasync(fd)) {
            return -errno;
        }
        timed_pace_end(pace, (size_t) written);
        done += (size_t) written;
    }
    printf("%s: yielded for %.3f s\n", path, (double) timed_pace_status(pace)->yielded_ns / 1e9);
    return 0;
}

static void *checkpoint(void *unused)
{
    timed_pace_t *pace;

    error = -timed_pace_open(getenv("OMPI_MCA_btl_timed_dir"), rail, -1, &pace);
    if (0 == error) {
        timed_pace_set_min_rate(pace, MIN_RATE);
        const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
        error = fd < 0 ? errno : -write_snapshot(pace, fd);
        close(fd);
        timed_pace_close(pace);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    int provided;
    int rank;

    if (argc < 2 || argc > 3) {
        (void) fputs("usage: checkpoint FOLDER [RAIL]\n", stderr);
        return 2;
    }
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    (void) snprintf(path, sizeof(path), "%s/checkpoint.%d", argv[1], rank);
    rail = argv[2];

    for (int step = 1; step <= STEPS; step++) {
        usleep(COMPUTE_US);
        for (int i = 0; i < CELLS; i++) {
            state[i] += rank + 1;
        }
        int largest;
        MPI_Allreduce(state, &largest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (CHECKPOINT_STEP == step) {
            memcpy(snapshot, state, sizeof(state));
            if (0 != pthread_create(&thread, NULL, checkpoint, NULL)) {
                MPI_Abort(MPI_COMM_WORLD, 1);
            }
        }
    }
    pthread_join(thread, NULL);
    if (0 != error) {
        (void) fprintf(stderr, "%s: %s\n", path, strerror(error));
    }
    MPI_Finalize();
    return 0 != error;
}
