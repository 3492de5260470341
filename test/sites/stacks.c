/*
 * stacks DEPTH SCENE...: each rank sends to itself from stacks that are hard to walk. For each send
 * it writes a line to expected.RANK, as frames.c prints it, from the C library's backtrace().
 */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
/* After a call, this keeps it from being a tail call. */
#define KEEP(data) __asm__ volatile("" : : "r"(data) : "memory")

#define STACK_BYTES (256 << 10)
#define KINDS 4
#define THREADS 4

static FILE *expected;
static int depth;
static atomic_int next_tag;
static _Thread_local int searches; /* Of the loader's list, from inside MPI_Send. */
static _Thread_local bool is_sending;

/* Learning a site begins with this. */
int dl_iterate_phdr(int (*callback)(struct dl_phdr_info *, size_t, void *), void *data)
{
    __typeof__(&dl_iterate_phdr) real = dlsym(RTLD_NEXT, "dl_iterate_phdr");

    searches += is_sending;
    return real(callback, data);
}

static void note(int tag, void **frames, int count)
{
    flockfile(expected);
    fprintf(expected, "%d", tag);
    for (int i = 1; i < count; i++) {
        struct link_map *module;
        Dl_info info;
        char *path = 0 == dladdr1(frames[i], &info, (void **) &module, RTLD_DL_LINKMAP)
                         ? NULL
                         : realpath(info.dli_fname, NULL);
        if (NULL == path) {
            abort();
        }
        fprintf(expected, " %s+%lx", basename(path), (uintptr_t) frames[i] - module->l_addr);
        free(path);
    }
    fputc('\n', expected);
    funlockfile(expected);
}

/* The walk is to end after `most` frames. */
static FRAME void send_from(int most)
{
    const int tag = next_tag++;
    void *frames[17];
    int count = backtrace(frames, 1 + (most < depth ? most : depth));
    Dl_info ours, first;

    is_sending = true;
    MPI_Send(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF);
    is_sending = false;
    MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    /* A sanitizer's backtrace() adds a frame of its own. */
    const int extra = 0 != dladdr(frames[0], &first) && 0 != dladdr(&depth, &ours)
                      && first.dli_fbase != ours.dli_fbase;
    count -= extra;
    count = count < most ? count : most;
    note(tag, frames + extra, count < depth ? count : depth);
}

/* Each digit of `path`, in base KINDS, chooses a kind of frame. A leading 1 ends it. */
typedef void step_t(unsigned path, size_t bytes);
static step_t plain, grown, realigned, large;

static inline __attribute__((always_inline)) void go_on(unsigned path, size_t bytes)
{
    static step_t *const kinds[KINDS] = {plain, grown, realigned, large};

    if (path < KINDS) {
        send_from(16);
    } else {
        kinds[path % KINDS](path / KINDS, bytes);
    }
}

static FRAME void plain(unsigned path, size_t bytes)
{
    go_on(path, bytes);
    KEEP(path);
}

/* It leaves its room as it is, with the return addresses of earlier calls. */
static FRAME void grown(unsigned path, size_t bytes)
{
    char *room = alloca(bytes);

    go_on(path, bytes);
    KEEP(room);
}

static FRAME void realigned(unsigned path, size_t bytes)
{
    _Alignas(128) char aligned[128];
    char room[bytes];

    KEEP(aligned);
    go_on(path, bytes);
    KEEP(room);
}

static FRAME void large(unsigned path, size_t bytes)
{
    char room[70000];

    go_on(path, bytes);
    KEEP(room);
}

/* Takes each path of three frames. After the first round, every site is known. */
static FRAME void *shapes(void *seed)
{
    for (volatile int round = 0; round < 4; round++) {
        searches = 0;
        for (unsigned path = KINDS * KINDS * KINDS; path < 2 * KINDS * KINDS * KINDS; path++) {
            plain(path, 1 + (size_t) rand_r(seed) % 300);
        }
#ifdef DLFO_STRUCT_HAS_EH_DBASE
        if (round > 0 && 0 != searches) {
            fprintf(stderr, "stacks: a known site was learnt again\n");
            abort();
        }
#endif
    }
    return NULL;
}

static void threads(void)
{
    pthread_t threads[THREADS];
    unsigned seeds[THREADS];

    for (unsigned i = 0; i < THREADS; i++) {
        seeds[i] = i;
        pthread_create(&threads[i], NULL, shapes, &seeds[i]);
    }
    for (unsigned i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

static FRAME void many(void)
{
    for (unsigned path = 256; path < 256 + 200; path++) {
        plain(path, 8);
    }
}

static FRAME void at_top(void)
{
    send_from(2);
    KEEP(0);
}

static FRAME void on_signal(int number)
{
    send_from(2);
    KEEP(number);
}

/* Returns a stack with a page above it, which may be read or not. */
static char *new_stack(int protection)
{
    const size_t page_bytes = (size_t) sysconf(_SC_PAGESIZE);
    char *stack = mmap(NULL, STACK_BYTES + page_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (MAP_FAILED == stack || 0 != mprotect(stack + STACK_BYTES, page_bytes, protection)) {
        abort();
    }
    return stack;
}

static void contexts(void)
{
    for (int i = 0; i < 2; i++) {
        ucontext_t back, context;
        getcontext(&context);
        context.uc_stack = (stack_t){.ss_sp = new_stack(PROT_NONE), .ss_size = STACK_BYTES};
        context.uc_link = &back;
        makecontext(&context, at_top, 0);
        swapcontext(&back, &context);
    }
}

#ifdef __x86_64__

/* Their unwind tables say that they stay on their stack, as those of careless fibres do. */
void switch_first(char *top, void (*function)(void));
void switch_second(char *top, void (*function)(void));
#    define SWITCH(name)                                                                           \
        __asm__(                                                                                   \
            ".pushsection .text\n" #name ": .cfi_startproc\n"                                      \
            "push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx\n"    \
            "ret; .cfi_endproc; .popsection")
SWITCH(switch_first);
SWITCH(switch_second);

/* backtrace() would fault here, so it keeps its own account. */
static FRAME void in_fibre(void)
{
    const int tag = next_tag++;

    MPI_Send(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    note(tag, (void *[]){NULL, __builtin_return_address(0)}, depth < 2 ? depth : 2);
}

static void fibres(void)
{
    switch_first(new_stack(PROT_NONE) + STACK_BYTES, in_fibre);
    switch_second(new_stack(PROT_READ) + STACK_BYTES, in_fibre);
    switch_second(new_stack(PROT_NONE) + STACK_BYTES, in_fibre);
}

/* Code in no module calls MPI_Send: sub $8, %rsp; mov $MPI_Send, %rax; call *%rax; pop; ret. */
static void generated(void)
{
    unsigned char code[] = {0x48, 0x83, 0xec, 8, 0x48, 0xb8, [14] = 0xff, 0xd0, 0x59, 0xc3};
    const uintptr_t target = (uintptr_t) MPI_Send;
    char *page = new_stack(PROT_NONE);

    memcpy(code + 6, &target, sizeof(target));
    memcpy(page, code, sizeof(code));
    for (int i = 0; i < 2 && 0 == mprotect(page, sizeof(code), PROT_READ | PROT_EXEC); i++) {
        const int tag = next_tag++;
        ((__typeof__(&MPI_Send)) page)(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        fprintf(expected, "%d none\n", tag);
    }
}

#endif

static void strange(void)
{
    contexts();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    (void) raise(SIGUSR1);
#ifdef __x86_64__
    fibres();
    generated();
#endif
}

int main(int argc, char **argv)
{
    const bool has_threads = 0 == strcmp("threads", argv[argc - 1]);
    unsigned seed = 1;
    char name[32];
    int rank;

    MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &rank);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    (void) snprintf(name, sizeof(name), "expected.%d", rank);
    if (NULL == (expected = fopen(name, "w"))) {
        return 1;
    }
    depth = (int) strtol(argv[1], NULL, 10);
    for (int i = 2; i < argc; i++) {
        if (0 == strcmp("shapes", argv[i])) {
            shapes(&seed);
        } else if (0 == strcmp("strange", argv[i])) {
            strange();
        } else if (0 == strcmp("many", argv[i])) {
            many();
        } else {
            threads();
        }
    }
    MPI_Finalize();
    return fclose(expected);
}
