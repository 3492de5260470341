/*
 * Two ranks exchange 50 messages, and then rank 1 takes the steps that its arguments name, while
 * rank 0 waits in a barrier.
 *
 *   dies [before:HANDLER | threads] STEP...
 *
 *   mpi_abort, mpi_error, exit, _exit, abort, kill     as they say
 *   segv, fpe, ill, overflow, heap                     faults; the last is inside free()
 *   on_term          has SIGTERM call MPI_Abort, as PETSc does
 *   after:HANDLER    sets a handler of SIGSEGV, as before: does before MPI_Init
 *   send             sends rank 0 one more message, with tag 8
 *   child:STEP       a forked child takes that step
 *   thread:STEP      another thread takes that step, and this one goes on 60 ms later
 *   touch:FILE, pause
 *
 * A HANDLER prints its name and then does as it says: recovers, exits (with 42, by _exit), aborts
 * (by MPI_Abort) or chains (to the one before). With `threads`, another thread keeps calling MPI.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *handler;
static struct sigaction earlier;
static sigjmp_buf recovery;
static int *volatile nowhere = (int *) 0x120; /* NOLINT(performance-no-int-to-ptr) */

static const char *value_of(const char *word, const char *key)
{
    return 0 == strncmp(word, key, strlen(key)) ? word + strlen(key) : NULL;
}

static void on_segv(int number, siginfo_t *info, void *context)
{
    sigset_t blocked;

    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    dprintf(STDERR_FILENO, "handler %s at %p, masked %d\n", handler, info->si_addr,
            sigismember(&blocked, SIGUSR1));
    if (0 == strcmp(handler, "recovers")) {
        siglongjmp(recovery, 1);
    } else if (0 == strcmp(handler, "aborts")) {
        MPI_Abort(MPI_COMM_WORLD, 43);
    } else if (0 == strcmp(handler, "chains")) {
        earlier.sa_sigaction(number, info, context);
        return;
    }
    _exit(42);
}

static void set_handler(const char *name)
{
    struct sigaction action = {.sa_sigaction = on_segv, .sa_flags = SA_SIGINFO};

    handler = name;
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(SIGSEGV, &action, &earlier);
}

static void on_term(int number)
{
    MPI_Abort(MPI_COMM_WORLD, number);
}

static int overflow(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[1024] = {(char) depth};
    return NULL == nowhere ? 0 : overflow(depth + 1) + frame[depth % 1024];
}

/* glibc finds the next chunk's size to be wrong while it holds the arena's lock, and aborts. */
static void spoil_heap(void)
{
    char *volatile chunk = malloc(20000);
    char *volatile next = malloc(20000);

    memset(chunk + 20000, 0, (size_t) (next - chunk) == 20016 ? 16 : 0);
    free(chunk);
    free(next);
    abort();
}

static void *call_mpi(void *unused)
{
    for (char byte = 0;;) {
        MPI_Sendrecv_replace(&byte, 1, MPI_BYTE, 0, 9, 0, 9, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        usleep(100);
    }
    return unused;
}

static void take(const char *step)
{
    const char *value;

    if (0 == strcmp(step, "mpi_abort")) {
        MPI_Abort(MPI_COMM_WORLD, 3);
    } else if (0 == strcmp(step, "mpi_error")) {
        MPI_Send(NULL, 0, MPI_BYTE, 99, 0, MPI_COMM_WORLD);
    } else if (0 == strcmp(step, "exit")) {
        exit(5);
    } else if (0 == strcmp(step, "_exit")) {
        _exit(5);
    } else if (0 == strcmp(step, "abort")) {
        abort();
    } else if (0 == strcmp(step, "kill") || 0 == strcmp(step, "fpe")) {
        (void) raise('k' == *step ? SIGKILL : SIGFPE);
    } else if (0 == strcmp(step, "segv") && 0 == sigsetjmp(recovery, 1)) {
        *nowhere = 1;
    } else if (0 == strcmp(step, "ill")) {
        (void) raise(SIGILL);
    } else if (0 == strcmp(step, "overflow")) {
        overflow(0);
    } else if (0 == strcmp(step, "heap")) {
        spoil_heap();
    } else if (0 == strcmp(step, "send")) {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 8, MPI_COMM_WORLD);
    } else if (0 == strcmp(step, "on_term")) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, NULL);
    } else if (0 == strcmp(step, "pause")) {
        sleep(20);
    } else if (NULL != (value = value_of(step, "after:"))) {
        set_handler(value);
    } else if (NULL != (value = value_of(step, "touch:"))) {
        close(creat(value, 0600));
    }
}

static atomic_bool has_begun;

static void *take_in_thread(void *step)
{
    has_begun = true;
    take(step);
    return NULL;
}

int main(int argc, char **argv)
{
    const bool threads = argc > 1 && 0 == strcmp(argv[1], "threads");
    pthread_t thread;
    int provided, rank;
    char byte = 0;

    if (argc > 1 && NULL != value_of(argv[1], "before:")) {
        set_handler(value_of(argv[1], "before:"));
    }
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (threads && 1 == rank) {
        pthread_create(&thread, NULL, call_mpi, NULL);
    }
    for (int i = 0; i < 50; i++) {
        MPI_Sendrecv_replace(&byte, 1, MPI_BYTE, !rank, 7, !rank, 7, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    }
    for (int i = 1; 1 == rank && i < argc; i++) {
        const char *in_child = value_of(argv[i], "child:");
        const char *in_thread = value_of(argv[i], "thread:");
        if (NULL != in_thread) {
            pthread_create(&thread, NULL, take_in_thread, (void *) in_thread);
            while (!has_begun) {
                usleep(1000);
            }
            usleep(60000);
        } else if (NULL == in_child) {
            take(argv[i]);
        } else if (0 == fork()) {
            take(in_child);
            _exit(0);
        } else {
            wait(NULL);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
