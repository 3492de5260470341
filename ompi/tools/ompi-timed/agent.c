/* ompi-timed agent */
#include "tool.h"

#include <stdlib.h>
#include <string.h>
#include <timed.h>
#include <unistd.h>

static int run(int argc, char **argv)
{
    static const struct option options[] = {HELP_OPTION, {0}};

    (void) next_option(argc, argv, "", options);
    if (1 == isatty(STDIN_FILENO)) {
        say("agent is for --hosts and --slurm to run, without a terminal.");
        return EXIT_FAILURE;
    }
    const int rc = timed_agent_serve(STDIN_FILENO, STDOUT_FILENO);
    if (0 != rc) {
        say("cannot go on: %s.", strerror(-rc));
    }
    return 0 == rc ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command_t agent_command = {
    .name = "agent",
    .summary = "what --hosts and --slurm run on each host",
    .help = "Usage: ompi-timed agent\n"
            "Answers another host's ompi-timed from this host's rings, on standard input and\n"
            "output. It ends with its input, or after ten minutes without any. You need not run\n"
            "it yourself.\n"
            "\nExample:\n"
            "  ompi-timed top --hosts n1,n2\n",
    .run = run,
};
