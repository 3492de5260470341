/*
 * What is true of the job as a whole: its name, its Slurm id and where it was launched. A rank's
 * own environment and working directory may differ from the others', so rank 0 tells them.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_launch.h"

#include "opal/mca/common/timed/common_timed.h"

#include <stdlib.h>
#include <unistd.h>

#define DIRECTORY_KEY "btl.timed.directory"
#define SLURM_KEY "btl.timed.slurm"
#define MAX_ANCESTORS 32

/* Reads a process's name and its parent. Returns false if it cannot be seen. */
static bool read_process(pid_t pid, char name[32], pid_t *parent)
{
    char text[128];

    (void) snprintf(text, sizeof(text), "/proc/%d/stat", (int) pid);
    FILE *file = fopen(text, "re");
    if (NULL == file) {
        return false;
    }
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    (void) fclose(file);
    /* It starts "PID (NAME) S PARENT", and the name may hold anything. */
    const char *first = strchr(text, '(');
    const char *last = strrchr(text, ')');
    if (NULL == first || NULL == last || strlen(last) < sizeof(") S ")) {
        return false;
    }
    (void) snprintf(name, 32, "%.*s", (int) (last - first - 1), first + 1);
    *parent = (pid_t) strtol(last + strlen(") S "), NULL, 10);
    return true;
}

/* Distributions add suffixes, as in mpirun.openmpi. */
static bool is_launcher(const char *name)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun", NULL};

    for (int i = 0; NULL != launchers[i]; i++) {
        if (0 == strncmp(name, launchers[i], strlen(launchers[i]))) {
            return true;
        }
    }
    return false;
}

/* Returns the first string of /proc/PID/FILE that `match` accepts, to be freed, or NULL. */
static char *find_string(pid_t pid, const char *file, bool (*match)(const char *))
{
    char path[64];
    char *text = NULL;
    size_t size = 0;
    bool found = false;

    (void) snprintf(path, sizeof(path), "/proc/%d/%s", (int) pid, file);
    FILE *strings = fopen(path, "re");
    if (NULL == strings) {
        return NULL;
    }
    while (!found && getdelim(&text, &size, '\0', strings) > 0) {
        found = match(text);
    }
    (void) fclose(strings);
    if (!found) {
        free(text);
    }
    return found ? text : NULL;
}

/* An application file can hold a -wdir too. */
static bool sets_directory(const char *argument)
{
    static const char *const options[] = {"wdir", "wd", "app", "set-cwd-to-session-dir", NULL};

    return '-' == *argument && timed_parse_word(argument + strspn(argument, "-"), options) >= 0;
}

static bool is_pwd(const char *variable)
{
    return 0 == strncmp(variable, "PWD=/", strlen("PWD=/"));
}

/*
 * mpirun moves into each -wdir and stays there, and then only the PWD that it was given tells where
 * it began. That is the second choice, because only shells keep PWD true.
 */
static char *launcher_directory(pid_t pid)
{
    char *option = find_string(pid, "cmdline", sets_directory);
    char *pwd = NULL == option ? NULL : find_string(pid, "environ", is_pwd);
    char link[64];

    (void) snprintf(link, sizeof(link), "/proc/%d/cwd", (int) pid);
    char *directory = realpath(NULL == pwd ? link : pwd + strlen("PWD="), NULL);
    free(pwd);
    free(option);
    return directory;
}

/*
 * Where mpirun was run if that was on this host, and otherwise the rank's working directory. Open
 * MPI tells a rank only the directory of its own program.
 */
static char *own_directory(void)
{
    pid_t pid = getppid();
    pid_t parent = 0;
    char name[32];

    for (int i = 0; i < MAX_ANCESTORS && read_process(pid, name, &parent); i++, pid = parent) {
        if (is_launcher(name)) {
            char *directory = launcher_directory(pid);
            return NULL == directory ? getcwd(NULL, 0) : directory;
        }
    }
    return getcwd(NULL, 0);
}

static bool own_slurm_id(char *id, size_t size)
{
    const char *job = getenv("SLURM_JOB_ID");
    const char *step = getenv("SLURM_STEP_ID");

    if (NULL != job) {
        (void) snprintf(id, size, "%s.%s", job, NULL == step ? "batch" : step);
    }
    return NULL != job;
}

void opal_common_timed_launch_offer(void)
{
    char id[sizeof(opal_common_timed.ring.page->slurm)];

    if (0 != OPAL_PROC_MY_NAME.vpid) {
        return;
    }
    opal_common_timed_compat_offer_nonce();
    if (own_slurm_id(id, sizeof(id))) {
        opal_common_timed_compat_offer(SLURM_KEY, id);
    }
    char *directory = opal_common_timed_params_have_relative_path() ? own_directory() : NULL;
    if (NULL != directory) {
        opal_common_timed_compat_offer(DIRECTORY_KEY, directory);
    }
    free(directory);
}

char *opal_common_timed_launch_directory(void)
{
    char *directory = opal_common_timed_compat_fetch(DIRECTORY_KEY);

    /* Hosts need not share a file system. */
    if (NULL != directory && 0 == access(directory, X_OK)) {
        return directory;
    }
    free(directory);
    return own_directory();
}

void opal_common_timed_launch_slurm_id(char *id, size_t size)
{
    char *offered = own_slurm_id(id, size) ? NULL : opal_common_timed_compat_fetch(SLURM_KEY);

    if (NULL != offered) {
        (void) snprintf(id, size, "%s", offered);
    }
    free(offered);
}

/* Every rank must reach the same name even if the others are not timed. */
void opal_common_timed_launch_name(char *job, size_t size)
{
    /* Only ranks that srun itself started can lack a namespace, and they all have Slurm's id. */
    const char *namespace = getenv("PMIX_NAMESPACE");
    const char *launch = NULL == namespace ? getenv("SLURM_JOB_ID") : namespace;
    uint64_t hash = timed_hash(opal_common_timed_compat_nonce() + OPAL_PROC_MY_NAME.jobid);

    if (NULL != launch) {
        hash = timed_hash_bytes(hash, launch, strlen(launch));
    }
    if (1 == opal_common_timed_runtime->world_size()) {
        hash = timed_hash(hash + (uint64_t) timed_clock_read_ns(CLOCK_REALTIME));
    }
    /* The letter keeps spreadsheets from reading it as a number. */
    (void) snprintf(job, size, "j%08x", (unsigned) (hash >> 32));
}
