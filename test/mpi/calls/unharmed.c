/* unharmed PLUGIN: prints what redirecting its calls might change. It runs as one rank. */
#define _GNU_SOURCE
#include <mpi.h>

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr,readability-non-const-parameter) */

static uintptr_t table[2];
static pthread_barrier_t meeting;
static jmp_buf back;
static int (*volatile initialised)(MPI_Comm *) = MPI_Comm_disconnect;

/* As GOTCHA does. */
static int unprotect(struct dl_phdr_info *info, size_t size, void *data)
{
    (void) size, (void) data;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (PT_GNU_RELRO == info->dlpi_phdr[i].p_type) {
            const uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
            table[0] = start & -(uintptr_t) getpagesize();
            table[1] = start + info->dlpi_phdr[i].p_memsz;
        }
    }
    printf("mprotect %d\n",
           mprotect((void *) table[0], table[1] - table[0], PROT_READ | PROT_WRITE));
    return 1;
}

static void use_file(void)
{
    MPI_Status status = {0};
    char bytes[100] = {0};
    MPI_File file;
    int count;

    (void) fclose(fopen("empty", "w"));
    MPI_File_open(MPI_COMM_SELF, "empty", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_Status_set_elements(&status, MPI_CHAR, 3);
    int rc = MPI_File_write(file, bytes, sizeof(bytes), MPI_CHAR, &status);
    MPI_Get_count(&status, MPI_CHAR, &count);
    printf("write %d, count %d\n", rc, count);
    rc = MPI_File_read(file, bytes, sizeof(bytes), MPI_CHAR, &status);
    MPI_Get_count(&status, MPI_CHAR, &count);
    printf("read %d, count %d\n", rc, count);
    MPI_File_close(&file);
}

void in_constructor(void);
void in_constructor(void)
{
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
}

static void *load(void *path)
{
    return dlopen(path, RTLD_LAZY);
}

static void use_loader(char *path)
{
    pthread_t thread;
    void *plugin;

    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&thread, NULL, load, path);
    pthread_barrier_wait(&meeting);
    alarm(20);
    MPI_Barrier(MPI_COMM_WORLD);
    alarm(0);
    pthread_barrier_wait(&meeting);
    pthread_join(thread, &plugin);

    void (*in_plugin)(void) = (void (*)(void)) dlsym(plugin, "in_plugin");
    (void) dlopen("libm.so.6", RTLD_LAZY);
    (void) dlopen("libutil.so.1", RTLD_LAZY);
    (void) dlopen("./absent.so", RTLD_LAZY);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("dlerror %d\n", NULL != dlerror());
    in_plugin();
}

static void jump(MPI_Comm *comm, int *error, ...)
{
    (void) comm, (void) error;
    longjmp(back, 1);
}

static void talk(void)
{
    MPI_Send(NULL, 0, MPI_INT, 0, 7, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* The frames that were left lie untouched in the buffer. */
static __attribute__((no_sanitize_address)) void talk_below_buffer(void)
{
    char buffer[2048];

    __asm__ volatile("" : : "r"(buffer));
    talk();
}

static __attribute__((no_sanitize_address)) void fail(int way)
{
    char buffer[512];
    MPI_Comm comm;

    if (0 == way) {
        MPI_Bcast(buffer, 1, MPI_CHAR, 99, MPI_COMM_WORLD);
    } else if (1 == way) {
        MPI_Sendrecv_replace(buffer, 1, MPI_CHAR, 99, 0, 99, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Comm_split(MPI_COMM_WORLD, -5, 0, &comm);
    }
}

static void fail_then(int way, void (*next)(void))
{
    if (0 == setjmp(back)) {
        fail(way);
    }
    next();
}

static void finalize(MPI_Comm *comm, int *error, ...)
{
    (void) comm, (void) error;
    MPI_Finalize();
    puts("finalized");
    exit(0);
}

int main(int argc, char **argv)
{
    int (*volatile stored)(MPI_Comm *) = MPI_Comm_disconnect;
    MPI_Errhandler handler;
    MPI_Comm comm;
    int provided;

    dl_iterate_phdr(unprotect, NULL);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    *(volatile char *) (table[1] - 1) = *(volatile char *) (table[1] - 1);
    printf("addresses %d %d\n", MPI_Comm_disconnect == stored, initialised == stored);
    use_file();
    use_loader(argv[1]);

    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    fail_then(0, talk);
    fail_then(0, talk_below_buffer);
    fail_then(1, talk_below_buffer);
    fail_then(2, talk);

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(finalize, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Bcast(&provided, 1, MPI_INT, 99, comm);
    return 1;
}

/* NOLINTEND(performance-no-int-to-ptr,readability-non-const-parameter) */
