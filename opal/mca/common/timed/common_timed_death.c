/*
 * SIGTERM is left alone. An application that sets its own handler later would find ours in place of
 * the default, and could act differently. Instead a dying rank lingers until the others have saved
 * their records, as mpirun sends them no signal before it has gone.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_death.h"

#include "opal/mca/common/timed/common_timed_helper.h"
#include "opal/mca/common/timed/common_timed_redirect.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Other handlers that ask for an alternate stack, and bring none, will run on it too. */
#define STACK_BYTES (1 << 20)
#define GUARD_BYTES (1 << 16)

static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
static struct sigaction previous[NSIG];
static void (*real_delay_abort)(void);
static bool is_watching;

/* Whether the action serves once at most: the default, or a handler such as Open MPI's. */
static bool is_last_resort(const struct sigaction *action)
{
    return SIG_DFL == action->sa_handler || 0 != (action->sa_flags & SA_RESETHAND);
}

/*
 * Puts the earlier action back, and has the kernel deliver the signal again when we return. So a
 * backtrace or a core file shows the same frames and the same cause as without us.
 */
static void deliver_again(int number, siginfo_t *info)
{
    sigaction(number, &previous[number], NULL);
    if (NULL == info
        || 0 != syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info)) {
        (void) raise(number);
    }
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    const struct sigaction *next = &previous[number];
    const int error = errno;
    struct sigaction present;

    /* A handler that was set after ours may be calling it, and must stay in place. */
    sigaction(number, NULL, &present);
    const bool from_kernel = on_fault == present.sa_sigaction;

    opal_common_timed_helper_seal(is_last_resort(next));
    errno = error;
    if (SIG_DFL == next->sa_handler || (from_kernel && is_last_resort(next))) {
        deliver_again(number, from_kernel && 0 != (present.sa_flags & SA_SIGINFO) ? info : NULL);
    } else if (0 != (next->sa_flags & SA_SIGINFO)) {
        next->sa_sigaction(number, info, context);
    } else {
        next->sa_handler(number);
    }
}

static void watch_fault(int number)
{
    if (0 != sigaction(number, NULL, &previous[number]) || SIG_IGN == previous[number].sa_handler) {
        return;
    }
    /* A handler that we call ourselves must find the mask and the stack that it asked for. */
    struct sigaction action = previous[number];
    action.sa_sigaction = on_fault;
    action.sa_flags |= SA_SIGINFO;
    if (is_last_resort(&previous[number])) {
        action.sa_flags = (action.sa_flags | SA_ONSTACK) & ~(SA_RESETHAND | SA_NODEFER);
    }
    sigaction(number, &action, NULL);
}

/* No handler can run on a stack that has overflowed. */
static void give_thread_a_stack(void)
{
    stack_t stack;

    if (0 != sigaltstack(NULL, &stack) || 0 == (stack.ss_flags & SS_DISABLE)) {
        return;
    }
    char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (MAP_FAILED != memory) {
        mprotect(memory, GUARD_BYTES, PROT_NONE);
        sigaltstack(&(stack_t){.ss_sp = memory + GUARD_BYTES, .ss_size = STACK_BYTES}, NULL);
    }
}

/* ompi_mpi_abort() calls this before it tells the launcher, and then ends with _exit(). */
static void delay_abort(void)
{
    opal_common_timed_helper_seal(true);
    real_delay_abort();
}

/* This runs after the application's own handlers for exit(), which may yet call MPI_Finalize. */
static __attribute__((destructor)) void on_exit_of_process(void)
{
    if (is_watching) {
        opal_common_timed_helper_seal(true);
    }
}

void opal_common_timed_death_watch(void)
{
    Dl_info self;

    /* A later handler may keep our address, so this code must never be unloaded. */
    if (is_watching || 0 == dladdr(&is_watching, &self)
        || NULL == dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) {
        return;
    }
    is_watching = true;
    give_thread_a_stack();
    for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++) {
        watch_fault(faults[i]);
    }
    /* Open MPI's libraries are in our scope, even where they are not in the global one. */
    if (NULL != (real_delay_abort = dlsym(RTLD_DEFAULT, "opal_delay_abort"))) {
        opal_common_timed_redirect("opal_delay_abort", delay_abort);
    }
}
