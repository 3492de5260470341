/* ompi-timed wait-idle */
#include "../tool.h"
#include "../values.h"
#include "gated.h"
#include "tally.h"

#include <errno.h>
#include <stdlib.h>

static void explain_timeout(const char *rail, const timed_gate_view_t *view, int64_t length_ns)
{
    if (TIMED_RAIL_UNOBSERVED == view->state) {
        say("timed out: a job's traffic cannot be seen. 'ompi-timed ranks' says why.");
    } else if (view->unexplained_rdma) {
        say("timed out: RDMA that no timed job explains is using %s.", rail_in_words(rail));
    } else if (0 == length_ns) {
        say("timed out: MPI is using %s.", rail_in_words(rail));
    } else if (view->unpromising) {
        say("timed out: the job is still running.");
    } else {
        say("timed out: no gap of %g ms was promised on %s. 'ompi-timed gaps' shows the job's "
            "gaps.",
            (double) length_ns / 1e6, rail_in_words(rail));
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"for", required_argument, NULL, 'f'},
        {"timeout", required_argument, NULL, 't'},
        GATE_OPTIONS,
        HELP_OPTION,
        {0},
    };
    gated_t gated = {.dir = source_default_dir()};
    int64_t length_ns = 0;
    int64_t timeout_ns = TIMED_FOREVER;

    for (int option; 0 < (option = next_option(argc, argv, "", options));) {
        if ('f' == option) {
            length_ns = value_duration_ns("--for", optarg);
        } else if ('t' == option) {
            timeout_ns = value_duration_ns("--timeout", optarg);
        } else {
            (void) gated_take_option(&gated, option, optarg);
        }
    }
    timed_gate_t *gate = gated_open_gate(&gated);
    if (0 != length_ns && timed_gate_look(gate)->unpromising) {
        say("a job keeps only totals, so no gap can be promised until it ends. Leave out --for, or "
            "run jobs with '--mca btl_timed_level messages'.");
    }
    const int rc = timed_gate_wait(gate, length_ns, timeout_ns);
    const timed_gate_view_t *view = timed_gate_look(gate);

    (void) gated_mention_foreign(gated.rail, view, 0);
    if (0 != rc) {
        explain_timeout(gated.rail, view, length_ns);
    }
    timed_gate_close(gate);
    return 0 == rc ? EXIT_SUCCESS : EXIT_TIMEOUT;
}

const command_t wait_idle_command = {
    .name = "wait-idle",
    .summary = "wait until MPI leaves the network free",
    .help = "Usage: ompi-timed wait-idle [OPTION...]\n"
            "Returns when no timed job on this host uses the network, and no RDMA port is busy.\n\n"
            "  --for DURATION   only when a gap is promised to last that much longer\n"
            "  --timeout DURATION\n"
            "                   give up after that long, with status 124\n"
            "  --rail NAME      watch this rail alone (default: all that leave the host)\n" DIR_HELP
            "\nExample:\n"
            "  ompi-timed wait-idle --for 2s --timeout 10min && cp state.dat /scratch/\n",
    .run = run,
};
