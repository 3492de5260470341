#include "source/guard.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

/* With the usual model, a thread's first access could allocate, which a handler must not do. */
static _Thread_local timed_mapping_t *volatile guarded __attribute__((tls_model("initial-exec")));
static struct sigaction previous;

static void on_sigbus(int number, siginfo_t *info, void *context)
{
    timed_mapping_t *mapping = guarded;

    if (NULL != mapping && info->si_code > 0
        && (uintptr_t) info->si_addr - (uintptr_t) mapping->memory < mapping->bytes
        && MAP_FAILED
               != mmap(mapping->memory, mapping->bytes, PROT_READ,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)) {
        mapping->shrank = 1;
    } else if (SIG_DFL == previous.sa_handler || SIG_IGN == previous.sa_handler) {
        /* The kernel does not let a process ignore a fault, only a signal that was sent. */
        if (SIG_DFL == previous.sa_handler || info->si_code > 0) {
            (void) signal(number, SIG_DFL);
            (void) raise(number);
        }
    } else if (0 != (previous.sa_flags & SA_SIGINFO)) {
        previous.sa_sigaction(number, info, context);
    } else {
        previous.sa_handler(number);
    }
}

static void install(void)
{
    struct sigaction action = {.sa_sigaction = on_sigbus, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGBUS, &action, &previous);
}

/* The fences keep the compiler from moving a read of the mapping out of the guarded span. */
void timed_guard_enter(timed_mapping_t *mapping)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    guarded = mapping;
    atomic_signal_fence(memory_order_seq_cst);
}

void timed_guard_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    guarded = NULL;
}
