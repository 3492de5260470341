/*
 * A PMPI tool, to be preloaded: it counts and times every call that LAMMPS or HPC Challenge makes
 * and that can wait. Each rank writes "FUNCTION COUNT NANOSECONDS" lines to pmpi.PID when it exits.
 *
 * Every argument of these functions is an integer or a pointer, so one signature passes them all
 * on.
 */
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* clang-format off */
#define EACH_FUNCTION(X) \
    X(Allgather) X(Allgatherv) X(Allreduce) X(Alltoall) X(Alltoallv) X(Barrier) X(Bcast) X(Cancel) \
    X(Cart_create) X(Comm_create) X(Comm_dup) X(Comm_free) X(Comm_split) X(File_close) \
    X(File_get_size) X(File_open) X(File_read_at) X(File_read_at_all) X(File_set_size) X(File_sync) \
    X(File_write_at) X(File_write_at_all) X(Finalize) X(Gather) X(Gatherv) X(Init) X(Iprobe) \
    X(Irecv) X(Isend) X(Issend) X(Recv) X(Reduce) X(Reduce_scatter) X(Rsend) X(Scan) X(Scatter) \
    X(Scatterv) X(Send) X(Sendrecv) X(Ssend) X(Test) X(Testany) X(Wait) X(Waitall) X(Waitany)
/* clang-format on */

#define PARAMETERS                                                                                 \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#define WRAP(Name)                                                                                 \
    static int64_t Name##_count, Name##_ns;                                                        \
    int PMPI_##Name(PARAMETERS);                                                                   \
    int MPI_##Name(PARAMETERS)                                                                     \
    {                                                                                              \
        const int64_t begin_ns = now_ns();                                                         \
        const int rc = PMPI_##Name(a, b, c, d, e, f, g, h, i, j, k, l);                            \
        Name##_ns += now_ns() - begin_ns;                                                          \
        Name##_count++;                                                                            \
        return rc;                                                                                 \
    }
EACH_FUNCTION(WRAP)

#define PRINT(Name) (void) fprintf(file, "MPI_" #Name " %ld %ld\n", Name##_count, Name##_ns);

static __attribute__((destructor)) void write_totals(void)
{
    char name[32];

    (void) snprintf(name, sizeof(name), "pmpi.%d", getpid());
    FILE *file = 0 == Init_count ? NULL : fopen(name, "w");
    if (NULL != file) {
        EACH_FUNCTION(PRINT)
        (void) fclose(file);
    }
}
