// As lines.c, for C++. It fails unless its exceptions unwind, also out of MPI.
#include <mpi.h>
#include <stdexcept>

namespace grid {

class Ring {
  public:
    Ring()
    {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
    }

    virtual ~Ring()
    {
        MPI_Finalize(); // in grid::Ring::~Ring
        rank = -1;
    }

    __attribute__((noinline)) int shift() const
    {
        MPI_Request request;
        int value;

        MPI_Irecv(&value, 1, MPI_INT, at(-1), 1, world, &request); // in grid::Ring::shift
        MPI_Send(&rank, 1, MPI_INT, at(1), 1, world);              // in grid::Ring::shift
        MPI_Wait(&request, MPI_STATUS_IGNORE);                     // in grid::Ring::shift
        return value;
    }

    int swap() const
    {
        MPI_Status status;
        int value = rank;

        MPI_Sendrecv_replace(&value, 1, MPI_INT, at(1), 2, at(-1), 2, world, &status); // in grid::Ring::swap
        return value;
    }

  private:
    int at(int step) const
    {
        return (rank + size + step) % size;
    }

    MPI_Comm world = MPI_COMM_WORLD;
    int rank;
    int size;
};

template <typename T> __attribute__((noinline)) T sum(T value)
{
    T total;

    MPI_Allreduce(&value, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // in grid::sum<int>
    return total;
}

struct Meeting {
    int &count;

    ~Meeting()
    {
        MPI_Barrier(MPI_COMM_WORLD); // in grid::Meeting::~Meeting
        count++;
    }
};

} // namespace grid

static void on_error(MPI_Comm *, int *, ...)
{
    throw std::runtime_error("failed");
}

// The exception passes through Open MPI, and then a destructor calls it.
static __attribute__((noinline)) void fail(int &count)
{
    const grid::Meeting meeting{count};
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Comm self = MPI_COMM_SELF;
    int values[2] = {};

    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(self, handler);
    MPI_Errhandler_free(&handler);
    MPI_Isend(values, 1, MPI_INT, 0, 3, self, &request);           // in fail
    MPI_Recv(values + 1, 1, MPI_INT, 0, 3, self, MPI_STATUS_IGNORE); // in fail
    MPI_Wait(&request, MPI_STATUS_IGNORE);                          // in fail
    MPI_Comm_call_errhandler(self, MPI_ERR_OTHER);
}

#if OMPI_BUILD_CXX_BINDINGS && !defined(OMPI_SKIP_MPICXX)
static __attribute__((noinline)) int by_bindings(const MPI::Comm &comm)
{
    int sent = 0, got;

    MPI::Request request = comm.Irecv(&got, 1, MPI::INT, 0, 4); // MPI_Irecv in by_bindings
    comm.Ssend(&sent, 1, MPI::INT, 0, 4);                       // MPI_Ssend in by_bindings
    request.Wait();                                             // MPI_Wait in by_bindings
    return got;
}
#endif

int main(int argc, char **argv)
{
    int count = 0;

    MPI_Init(&argc, &argv); // in main
    const grid::Ring ring;
    for (int turn = 0; turn < 3; turn++) {
        ring.shift();
    }
    ring.swap();
    try {
        fail(count);
    } catch (const std::runtime_error &) {
        count++;
    }
    grid::sum(count);
#if OMPI_BUILD_CXX_BINDINGS && !defined(OMPI_SKIP_MPICXX)
    by_bindings(MPI::COMM_SELF);
#endif
    return 2 != count;
}
