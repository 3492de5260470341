/* ompi-timed fragments, messages and calls: the tables that print their rows and nothing else. */
#include "listing.h"
#include "tool.h"

static int run_fragments(int argc, char **argv)
{
    return listing_run(&(listing_t){.table = TIMED_TABLE_FRAGMENTS,
                                    .filters = FILTER_PEER | FILTER_CLASS | FILTER_TIME},
                       argc, argv);
}

const command_t fragments_command = {
    .name = "fragments",
    .summary = "print when each fragment was posted, hit the wire and completed",
    .help = "Usage: ompi-timed fragments [SOURCE...] [OPTION...]\n"
            "Prints a row for each fragment that a job's ranks sent or received.\n"
            "Except on a terminal, instants are nanoseconds since the Unix epoch.\n\n" LISTING_HELP
                PEER_HELP CLASS_HELP TIME_HELP "\nExamples:\n"
            "  ompi-timed fragments --follow --format csv >fragments.csv\n"
            "  ompi-timed fragments --rank 0 --peer 1-3 --class data --since 1.5s\n",
    .run = run_fragments,
};

static int run_messages(int argc, char **argv)
{
    return listing_run(
        &(listing_t){.table = TIMED_TABLE_MESSAGES,
                     .filters = FILTER_PEER | FILTER_CALL | FILTER_PURPOSE | FILTER_TIME},
        argc, argv);
}

const command_t messages_command = {
    .name = "messages",
    .summary = "follow each message from the sender's call to its delivery",
    .help
    = "Usage: ompi-timed messages [SOURCE...] [OPTION...]\n"
      "Prints a row for each message. --rank chooses senders, and --peer receivers.\n"
      "What was not observed, such as another host's side of a live job, is empty.\n\n" LISTING_HELP
          PEER_HELP CALL_HELP PURPOSE_HELP TIME_HELP "\nExamples:\n"
      "  ompi-timed messages --follow\n"
      "  ompi-timed messages run1 --rank 0 --peer 3 --format csv\n"
      "  ompi-timed messages run1 --call allreduce --columns sender,receiver,wire\n",
    .run = run_messages,
};

static int run_calls(int argc, char **argv)
{
    return listing_run(&(listing_t){.table = TIMED_TABLE_CALLS,
                                    .filters = FILTER_PEER | FILTER_CALL | FILTER_TIME},
                       argc, argv);
}

const command_t calls_command = {
    .name = "calls",
    .summary = "print each send, receive, wait and collective",
    .help = "Usage: ompi-timed calls [SOURCE...] [OPTION...]\n"
            "Prints a row for each call, as it returns; a spin of tests or probes is one row.\n"
            "Calls that have not returned come last, with no end_ns.\n\n" LISTING_HELP PEER_HELP
                CALL_HELP TIME_HELP "\nExamples:\n"
            "  ompi-timed calls --rank 0 --follow\n"
            "  ompi-timed calls run1 --since 2s --until 2.5s --format jsonl\n",
    .run = run_calls,
};
