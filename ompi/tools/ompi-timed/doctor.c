/* ompi-timed doctor */
#include "driver_probe.h"
#include "escape.h"
#include "install.h"
#include "listing.h"
#include "ompi_info.h"
#include "stamp_probe.h"
#include "tool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool needs_mending;

/* Prints a finding, which it frees. `remedy` is NULL if all is well. */
static void report(const char *subject, char *finding, const char *remedy)
{
    char *safe = escape_for_terminal(finding);
    printf("%-4s  %-9s  %s\n", NULL == remedy ? "ok" : "MEND", subject, safe);
    if (NULL != remedy) {
        printf("%17s%s\n", "", remedy);
        needs_mending = true;
    }
    free(safe);
    free(finding);
}

static void check_version(const char *version)
{
    if (0 == strcmp(version, TIMED_OMPI_VERSION)) {
        report("Open MPI", text_of("%s, which timed was built for", version), NULL);
    } else {
        report("Open MPI",
               text_of("%s is on the PATH, but timed was built for " TIMED_OMPI_VERSION
                       " in " TIMED_OMPI_BINDIR,
                       version),
               "Put that one first on the PATH, or build timed again with --with-ompi=DIR.");
    }
}

static void check_component(const ompi_info_t *info)
{
    char *dir = installed_path(TIMED_COMPONENT_DIR);
    char *file = text_of("%s/mca_btl_timed.so", dir);

    if (info->has_timed) {
        report("component", text_of("Open MPI finds it"), NULL);
    } else if (0 != access(file, R_OK)) {
        report("component", text_of("%s: %s", file, strerror(errno)),
               "Run 'make install' in the build directory.");
    } else if (NULL == strstr(info->component_path, dir)) {
        report("component", text_of("Open MPI does not look in %s", dir),
               "Run: eval \"$(ompi-timed env)\"");
    } else {
        report(
            "component", text_of("Open MPI does not load %s", file),
            "'ompi_info --mca mca_base_component_show_load_errors 1 --param btl timed' says why.");
    }
    free(file);
    free(dir);
}

/* Whether a selection such as "ob1,cm" or "^ucx" lets a component run. */
static bool selects(const char *selection, const char *component)
{
    const bool excludes = '^' == *selection;
    char *list = text_of(",%s,", selection + excludes);
    char *name = text_of(",%s,", component);
    const bool listed = NULL != strstr(list, name);
    free(name);
    free(list);
    return '\0' == *selection || listed != excludes;
}

static void check_pml(const ompi_info_t *info)
{
    if (selects(info->pml, "ob1") || (info->has_ucx && selects(info->pml, "ucx"))
        || (info->has_cm && selects(info->pml, "cm"))) {
        report("PML", text_of("ob1, ucx and cm can all be timed, and one of them may be chosen"),
               NULL);
    } else {
        report("PML",
               text_of("pml is set to '%s', which leaves none of ob1, ucx and cm", info->pml),
               "Unset OMPI_MCA_pml, or take pml out of the parameter file.");
    }
}

static void check_open_mpi(void)
{
    if ('\0' == TIMED_OMPI_VERSION[0]) {
        report("component", text_of("none, as this installation is only for reading"), NULL);
        return;
    }
    ompi_info_t info;
    const int rc = ompi_info_ask(&info);
    if (0 != rc) {
        report("Open MPI",
               text_of("cannot run ompi_info: %s", -EPROTO == rc ? "it failed" : strerror(-rc)),
               "Put a working Open MPI on the PATH. timed was built for " TIMED_OMPI_BINDIR ".");
        return;
    }
    check_version(info.version);
    check_component(&info);
    check_pml(&info);
}

/* Says what the component would give a job with a rank on each CPU. Returns 0 or an error. */
static int report_room(const char *dir)
{
    const int ranks = (int) sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t bytes;
    uint64_t default_bytes;
    uint64_t used_bytes;
    const int rc = timed_ring_room(dir, ranks, &bytes, &default_bytes, &used_bytes);
    if (0 != rc) {
        return rc;
    }
    const char *remedy
        = used_bytes > 0
              ? "Enlarge it, set btl_timed_dir, or free kept rings with 'ompi-timed clean --all'."
              : "Enlarge it (docker run --shm-size), or set btl_timed_dir.";

    if (0 == bytes) {
        report("rings",
               text_of("%s can spare room for 0 rings in a job of %d ranks, so no live reader "
                       "would see it",
                       dir, ranks),
               remedy);
    } else {
        report("rings",
               text_of("%s can spare %" PRIu64 " KiB for each ring of a job of %d ranks%s", dir,
                       bytes >> 10, ranks,
                       default_bytes == bytes ? "" : ", which is less than the default"),
               default_bytes == bytes ? NULL : remedy);
    }
    return 0;
}

static void check_dir(const char *dir)
{
    static const char remedy[] = "Mend that, or give jobs another with '--mca btl_timed_dir DIR'.";
    char *path = text_of("%s/timed-doctor.XXXXXX", dir);
    const int fd = mkstemp(path);
    const int rc = fd < 0 ? -errno : report_room(dir);

    if (0 != rc) {
        report("rings", text_of("cannot write in %s: %s", dir, strerror(-rc)), remedy);
    }
    if (fd >= 0) {
        unlink(path);
        close(fd);
    }
    free(path);
}

/* It names one rank of a job; the ranks table has them all. */
static void check_rails(const char *dir, const char *job)
{
    timed_reader_t *reader = must(timed_reader_new());
    bool found = false;
    const timed_rank_t *rank;

    if (0 == timed_reader_set_dir(reader, dir) && 0 == timed_reader_set_job(reader, job)
        && 0 == timed_reader_open(reader, 0)) {
        for (size_t i = 0; !found && NULL != (rank = timed_reader_rank(reader, i)); i++) {
            const timed_row_t row = {.table = TIMED_TABLE_RANKS, .rank = rank};
            const timed_cell_t *cells = timed_reader_cells(reader, &row);
            const char *distant = cells[timed_table_find_column(row.table, "distant_rails")].text;
            const char *numa = cells[timed_table_find_column(row.table, "rail_numa")].text;
            found = '\0' != *distant;
            if (found) {
                report("rails", text_of("in job %s, " DISTANT_FINDING, job, rank->rank, distant),
                       DISTANT_REMEDY);
            } else if (0 == i && '\0' != *numa) {
                report("rails", text_of("job %s has %s on NUMA nodes %s", job, rank->rails, numa),
                       NULL);
            }
        }
    }
    timed_reader_free(reader);
}

static void check_jobs(const char *dir)
{
    timed_jobs_t *jobs = NULL;
    const int count = timed_jobs_list(dir, NULL, &jobs);
    int in_state[TIMED_STATE_UNREADABLE + 1] = {0};

    if (count < 0) {
        report("jobs", text_of("cannot list %s: %s", dir, strerror(-count)),
               "Give --dir a directory that you may read.");
        return;
    }
    for (int i = 0; i < count; i++) {
        const timed_job_t *job = timed_jobs_get(jobs, i);
        in_state[TIMED_STATE_DEAD == job->state && job->kept ? TIMED_STATE_FINISHED : job->state]++;
        check_rails(dir, job->id);
    }
    timed_jobs_free(jobs);
    const char *remedy = NULL;
    if (in_state[TIMED_STATE_UNREADABLE] > 0) {
        remedy = "'ompi-timed clean --all' frees their memory, and that of kept jobs.";
    } else if (in_state[TIMED_STATE_DEAD] > 0) {
        remedy = "'ompi-timed clean' frees the dead jobs' memory.";
    }
    report("jobs",
           text_of("%d running, %d kept, %d dead, %d unreadable", in_state[TIMED_STATE_RUNNING],
                   in_state[TIMED_STATE_FINISHED], in_state[TIMED_STATE_DEAD],
                   in_state[TIMED_STATE_UNREADABLE]),
           remedy);
}

/* Nothing that a user can mend: without the driver's stamp, the core's is used. */
static void report_driver(char *finding)
{
    report("driver", finding, NULL);
}

static void check_stamps(void)
{
    const char *step;
    const int rc = stamp_probe(&step);
    if (0 == rc) {
        report("stamps", text_of("the kernel can stamp TCP transmissions"), NULL);
    } else {
        report("stamps", text_of("cannot %s: %s", step, strerror(-rc)),
               "wire_ns on tcp needs SO_TIMESTAMPING, and this test needs 'ip link set lo up'.");
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[]
        = {{"dir", required_argument, NULL, 'd'}, HELP_OPTION, {0}};
    const char *dir = source_default_dir();

    while (0 < next_option(argc, argv, "", options)) {
        dir = optarg;
    }
    check_open_mpi();
    check_dir(dir);
    check_jobs(dir);
    check_stamps();
    driver_probe_each(report_driver);
    return needs_mending ? EXIT_FAILURE : EXIT_SUCCESS;
}

const command_t doctor_command = {
    .name = "doctor",
    .summary = "check the set-up, and say what to mend",
    .help
    = "Usage: ompi-timed doctor [--dir DIR]\n"
      "Checks Open MPI, the component, the PML, the rings' directory, and the stamps of\n"
      "the kernel and of each interface. Exits with 1 if something needs mending.\n\n" DIR_HELP
      "\nExamples:\n"
      "  ompi-timed doctor\n"
      "  srun --ntasks-per-node 1 --label ompi-timed doctor\n",
    .run = run,
};
