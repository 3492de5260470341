/*
 * Rank 0 produces small items, and rank 1 consumes them at a cost for each message. Both watch the
 * timed BTL's performance variables, and rank 0 packs more items into a message when either sees
 * that rank 1 falls behind. Without the variables it sends one item a message.
 *
 *     mpicc aggregate.c -o aggregate && mpirun -n 2 --mca btl timed,self ./aggregate
 */
#include <mpi.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ITEMS = 20000,
    MAX_BATCH = 256,
    ITEM_US = 10,       /* To produce an item. */
    MESSAGE_US = 80,    /* To consume a message, however many items it has. */
    DEEP_QUEUE = 32,    /* In messages. */
    LONG_QUEUE = 65536, /* In bytes. */
};

enum {
    ITEMS_TAG,
    BEHIND_TAG,
    UNUSED_TAG,
};

static MPI_T_pvar_session session;

static MPI_T_pvar_handle open_level(const char *name)
{
    MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
    int index;
    int count;

    if (MPI_SUCCESS == MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_LEVEL, &index)) {
        MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    }
    return handle;
}

static unsigned long long read_level(MPI_T_pvar_handle handle)
{
    unsigned long long value = 0;

    if (MPI_T_PVAR_HANDLE_NULL != handle) {
        MPI_T_pvar_read(session, handle, &value);
    }
    return value;
}

static void work(int us)
{
    const double end = MPI_Wtime() + us * 1e-6;
    while (MPI_Wtime() < end) {
    }
}

/* Takes one note from the consumer if there is one. It says at which batch size it fell behind. */
static int complaint(void)
{
    int found;
    int batch = 0;

    MPI_Iprobe(1, BEHIND_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (found) {
        MPI_Recv(&batch, 1, MPI_INT, 1, BEHIND_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return batch;
}

static void produce(void)
{
    MPI_T_pvar_handle queued_bytes = open_level("btl_timed_queued_bytes");
    int items[MAX_BATCH];
    int batch = 1;
    int count = 0;

    for (int item = 1; item <= ITEMS; item++) {
        work(ITEM_US);
        items[count++] = item;
        if (count == batch || ITEMS == item) {
            MPI_Send(items, count, MPI_INT, 1, ITEMS_TAG, MPI_COMM_WORLD);
            count = 0;
            const bool behind = batch == complaint() || read_level(queued_bytes) > LONG_QUEUE;
            batch = behind && batch < MAX_BATCH ? 2 * batch : batch;
        }
    }
    /* The consumer's last note is 0. */
    while (0 != batch) {
        MPI_Recv(&batch, 1, MPI_INT, 1, BEHIND_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* A message counts only once MPI has fetched it, which a fruitless probe makes it do. */
static bool is_behind(MPI_T_pvar_handle unexpected)
{
    unsigned long long before;
    unsigned long long depth = read_level(unexpected);

    do {
        int found;
        before = depth;
        MPI_Iprobe(0, UNUSED_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        depth = read_level(unexpected);
    } while (depth > before && depth <= DEEP_QUEUE);
    return depth > DEEP_QUEUE;
}

static void consume(void)
{
    MPI_T_pvar_handle unexpected = open_level("btl_timed_unexpected");
    int items[MAX_BATCH];
    int complained_of = 0;
    int messages = 0;
    long sum = 0;

    for (int received = 0, count; received < ITEMS; received += count, messages++) {
        MPI_Status status;
        MPI_Recv(items, MAX_BATCH, MPI_INT, 0, ITEMS_TAG, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        for (int i = 0; i < count; i++) {
            sum += items[i];
        }
        work(MESSAGE_US);
        if (count > complained_of && is_behind(unexpected)) {
            complained_of = count;
            MPI_Send(&count, 1, MPI_INT, 0, BEHIND_TAG, MPI_COMM_WORLD);
        }
    }
    MPI_Send(&(int){0}, 1, MPI_INT, 0, BEHIND_TAG, MPI_COMM_WORLD);
    printf("items=%d messages=%d sum=%ld\n", ITEMS, messages, sum);
}

int main(void)
{
    int provided;
    int rank;
    int size;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (2 != size) {
        (void) fprintf(stderr, "aggregate needs two ranks.\n");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    if (0 == rank) {
        produce();
    } else {
        consume();
    }
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    return MPI_Finalize();
}
