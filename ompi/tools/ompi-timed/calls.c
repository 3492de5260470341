/* ompi-timed calls */
#include "listing.h"
#include "tool.h"

static const column_t columns[] = {
    {"rank", true, 0},
    {"call", false, 13},
    {"comm", false, 14},
    {"peer", true, 0},
    {"bytes", true, 8},
    {"begin_ns", true, INSTANT_WIDTH},
    {"end_ns", true, INSTANT_WIDTH},
    {"count", true, 0},
    {0},
};

static facets_t facets(const timed_row_t *row)
{
    return (facets_t){
        .rank = row->call->rank, .peer = row->call->peer, .begin_ns = row->call->begin_ns};
}

static void write_row(table_t *table, const timed_row_t *row)
{
    const timed_call_t *call = row->call;

    table_rank(table, call->rank);
    table_text(table, call->call);
    table_text(table, call->comm);
    table_rank(table, call->peer);
    table_number(table, call->bytes);
    table_instant(table, call->begin_ns);
    table_instant(table, call->end_ns);
    table_number(table, call->count);
}

static int run(int argc, char **argv)
{
    static const listing_t listing = {.table = TIMED_TABLE_CALLS,
                                      .columns = columns,
                                      .filters = FILTER_PEER | FILTER_TIME,
                                      .facets = facets,
                                      .write = write_row};
    return listing_run(&listing, argc, argv);
}

const command_t calls_command = {
    .name = "calls",
    .summary = "print each send, receive, wait and collective",
    .help
    = "Usage: ompi-timed calls [SOURCE...] [OPTION...]\n"
      "Prints a row for each call, as it returns; a spin of tests or probes is one row.\n"
      "Calls that have not returned come last, with no end_ns.\n\n" LISTING_HELP PEER_HELP TIME_HELP
      "\nExamples:\n"
      "  ompi-timed calls --rank 0 --follow\n"
      "  ompi-timed calls run1 --since 2s --until 2.5s --format jsonl\n",
    .run = run,
};
