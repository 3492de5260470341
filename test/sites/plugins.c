/*
 * plugins FILE...: loads each in turn, prints where it is, calls the nth n times from another
 * directory, and unloads it. With NAME and LINE defined this is such a plugin, whose code does not
 * depend on them.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

#ifdef NAME

static __attribute__((noinline)) int NAME(int tag)
{
    int found;

#    line LINE
    MPI_Iprobe(0, tag, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    return found;
}

int (*const entry)(int) = NAME;

#else

int main(int argc, char **argv)
{
    char here[4096];

    MPI_Init(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        int (*const *entry)(int) = NULL == plugin ? NULL : dlsym(plugin, "entry");
        if (NULL == entry || NULL == getcwd(here, sizeof(here)) || 0 != chdir("/")) {
            return 1;
        }
        printf("%p\n", (void *) *entry);
        for (int call = 0; call < i; call++) {
            (*entry)(call);
        }
        if (0 != chdir(here) || 0 != dlclose(plugin)) {
            return 1;
        }
    }
    return MPI_Finalize();
}

#endif
