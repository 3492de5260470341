/*
 * SIGTERM is left alone. An application that sets its own handler later would find ours in place of
 * the default, and could act differently.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_death.h"

#include "opal/mca/common/timed/common_timed.h"
#include "opal/mca/common/timed/common_timed_helper.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Other handlers that ask for an alternate stack, and bring none, will run on it too. */
#define STACK_BYTES (1 << 20)
#define GUARD_BYTES (1 << 16)

/*
 * MPI_Abort waits this long, so that the other ranks save their records before mpirun ends them. A
 * fault or exit() must not: the application's other threads would run on, and could end it
 * otherwise.
 */
#define ABORT_DELAY_NS (150 * TIMED_NS_PER_MS)

/* A program that survives this many of a signal uses it, as garbage collectors do. */
#define MAX_SURVIVED 8

static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
static struct sigaction previous[NSIG];
static _Atomic uint64_t handed_over; /* The signals whose earlier action is back, as a mask. */
static atomic_uint counts[NSIG];
static void (*real_delay_abort)(void);
static bool is_watching;
static _Atomic(timed_status_page_t *) watched;
static atomic_int exit_status;
static pid_t launcher;
static pthread_t mpi_thread;

static bool is_handled(int number)
{
    struct sigaction action;

    return 0 == sigaction(number, NULL, &action) && SIG_DFL != action.sa_handler;
}

/* A signal is blocked in its handler. Other threads than the first often block them all. */
static bool is_told_to_end(const sigset_t *blocked)
{
    return getpid() == syscall(SYS_gettid)
           && ((1 == sigismember(blocked, SIGTERM) && is_handled(SIGTERM))
               || (1 == sigismember(blocked, SIGINT) && is_handled(SIGINT)));
}

/* Open MPI aborts a rank that has lost its launcher, in the thread that listens to that. */
static bool is_orphan(void)
{
    bool (*is_funneled)(void) = opal_common_timed_runtime->is_funneled;

    return launcher != getppid()
           || (!opal_common_timed.threaded && NULL != is_funneled && is_funneled()
               && !pthread_equal(mpi_thread, pthread_self()));
}

/* Whether an end of this kind only follows from the one that is shown. */
static bool follows(timed_death_t shown, timed_death_t death, const sigset_t *blocked)
{
    if (TIMED_DEATH_SIGNAL != shown.kind) {
        return TIMED_DEATH_NONE != shown.kind;
    }
    return 1 == sigismember(blocked, shown.code)
           && (TIMED_DEATH_SIGNAL != death.kind || SIGABRT == death.code);
}

static void show(timed_death_kind_t kind, int code)
{
    timed_status_page_t *page = atomic_load(&watched);
    timed_death_t death = {.kind = kind, .code = code};
    sigset_t blocked;

    /* A forked child shares the page. */
    if (NULL == page || getpid() != page->pid || 0 != pthread_sigmask(SIG_BLOCK, NULL, &blocked)
        || follows(timed_fate_death(&page->fate), death, &blocked)) {
        return;
    }
    if (((TIMED_DEATH_SIGNAL != kind || SIGABRT == code) && is_told_to_end(&blocked))
        || (TIMED_DEATH_FATAL == kind && is_orphan())) {
        death = (timed_death_t){.kind = TIMED_DEATH_TERMINATED};
    } else if (TIMED_DEATH_ABORT == kind || TIMED_DEATH_FATAL == kind) {
        opal_common_timed_connections_check();
        if (NULL != opal_common_timed_runtime->site_here) {
            death.site = opal_common_timed_runtime->site_here();
        }
    }
    timed_fate_set_death(&page->fate, death, timed_clock_exact_ns(&opal_common_timed.clock));
}

void opal_common_timed_death_by_abort(int code)
{
    show(TIMED_DEATH_ABORT, code);
}

void opal_common_timed_death_deny(int64_t now_ns)
{
    timed_fate_t *fate = &opal_common_timed.ring.page->fate;

    atomic_store_explicit(&fate->alive_ns, now_ns, memory_order_relaxed);
    atomic_store_explicit(&fate->outlives_term, is_handled(SIGTERM), memory_order_relaxed);
}

/*
 * Puts the earlier action back, and has the kernel deliver the signal again when we return. So that
 * action has the stack, the mask and the cause that it would have had, and no backtrace shows us.
 */
static void hand_over(int number, siginfo_t *info)
{
    sigaction(number, &previous[number], NULL);
    if (NULL == info
        || 0 != syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info)) {
        (void) raise(number);
    }
    atomic_fetch_or(&handed_over, UINT64_C(1) << number);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    const struct sigaction *next = &previous[number];
    const int error = errno;
    struct sigaction present;

    /* A handler that was set after ours may be calling it, and must stay in place. */
    sigaction(number, NULL, &present);
    const bool from_kernel = on_fault == present.sa_sigaction;

    /* Most handlers end the process. One that has let it go on before will probably do so again. */
    const unsigned survived = atomic_fetch_add(&counts[number], 1);
    const bool is_fatal
        = 0 == survived || SIG_DFL == next->sa_handler || 0 != (next->sa_flags & SA_RESETHAND);
    if (is_fatal || survived < MAX_SURVIVED) {
        show(TIMED_DEATH_SIGNAL, number);
        opal_common_timed_helper_seal(is_fatal);
    }
    if (from_kernel || SIG_DFL == next->sa_handler) {
        hand_over(number, from_kernel && 0 != (present.sa_flags & SA_SIGINFO) ? info : NULL);
        errno = error;
        return;
    }
    errno = error;
    if (0 != (next->sa_flags & SA_SIGINFO)) {
        next->sa_sigaction(number, info, context);
    } else {
        next->sa_handler(number);
    }
}

/* Comes before `previous`, unless that is no longer the signal's action. */
static void watch_fault(int number)
{
    const struct sigaction *expected = &previous[number];
    const struct sigaction action
        = {.sa_sigaction = on_fault,
           .sa_flags = SA_SIGINFO | SA_ONSTACK | (expected->sa_flags & SA_RESTART)};
    struct sigaction found;

    if (SIG_IGN == expected->sa_handler || 0 != sigaction(number, NULL, &found)
        || found.sa_handler != expected->sa_handler) {
        return;
    }
    /* Another thread may have set a handler in between. */
    if (0 == sigaction(number, &action, &found) && found.sa_handler != expected->sa_handler) {
        sigaction(number, &found, NULL);
    }
}

void opal_common_timed_death_watch_again(void)
{
    for (uint64_t numbers = atomic_exchange(&handed_over, 0); 0 != numbers;
         numbers &= numbers - 1) {
        const int number = __builtin_ctzll(numbers);
        if (atomic_load(&counts[number]) < MAX_SURVIVED) {
            watch_fault(number);
        }
    }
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
    show(TIMED_DEATH_FATAL, 0);
    if (opal_common_timed_helper_seal(true)) {
        (void) nanosleep(&(struct timespec){.tv_nsec = ABORT_DELAY_NS}, NULL);
    }
    real_delay_abort();
}

static void note_status(int status, void *unused)
{
    (void) unused;
    atomic_store(&exit_status, status);
}

/* This runs after the application's own handlers for exit(), which may yet call MPI_Finalize. */
static __attribute__((destructor)) void on_exit_of_process(void)
{
    if (is_watching) {
        opal_common_timed_helper_let_dying_thread_end();
        show(TIMED_DEATH_EXIT, atomic_load(&exit_status));
        opal_common_timed_helper_seal(true);
    }
}

void opal_common_timed_death_unwatch(void)
{
    atomic_store(&watched, NULL);
}

void opal_common_timed_death_watch(void)
{
    launcher = getppid();
    mpi_thread = pthread_self();
    atomic_store(&watched, opal_common_timed.ring.page);
    /* A later handler may keep our address, so this code must never be unloaded. */
    if (is_watching || !opal_common_timed_stay_loaded()) {
        return;
    }
    is_watching = true;
    (void) on_exit(note_status, NULL);
    give_thread_a_stack();
    for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++) {
        sigaction(faults[i], NULL, &previous[faults[i]]);
        watch_fault(faults[i]);
    }
    /* Open MPI's libraries are in our scope, even where they are not in the global one. */
    if (NULL != (real_delay_abort = dlsym(RTLD_DEFAULT, "opal_delay_abort"))) {
        opal_common_timed_redirect(&(opal_common_timed_redirect_t){.name = "opal_delay_abort",
                                                                   .replacement = delay_abort});
    }
}
