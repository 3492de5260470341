/* ompi-timed fragments */
#include "listing.h"
#include "tool.h"

static const column_t columns[] = {
    {"rank", true, 0},
    {"peer", true, 0},
    {"btl", false, 5},
    {"rail", false, 6},
    {"op", false, 4},
    {"class", false, 7},
    {"kind", false, 5},
    {"bytes", true, 8},
    {"posted_ns", true, INSTANT_WIDTH},
    {"wire_ns", true, INSTANT_WIDTH},
    {"wire_source", false, 0},
    {"complete_ns", true, INSTANT_WIDTH},
    {"acked_ns", true, 0},
    {"status", false, 7},
    {"message", false, 0},
    {"coalesced", true, 0},
    {0},
};

static facets_t facets(const timed_row_t *row)
{
    const timed_fragment_t *fragment = row->fragment;
    return (facets_t){.rank = fragment->rank,
                      .peer = fragment->peer,
                      .class_ = fragment->class_,
                      .begin_ns = TIMED_OP_RECV == fragment->op ? fragment->complete_ns
                                                                : fragment->posted_ns};
}

static void write_row(table_t *table, const timed_row_t *row)
{
    const timed_fragment_t *fragment = row->fragment;
    char message[TIMED_MESSAGE_NAME_MAX];

    table_rank(table, fragment->rank);
    table_rank(table, fragment->peer);
    table_text(table, fragment->btl);
    table_text(table, fragment->rail);
    table_text(table, timed_op_name(fragment->op));
    table_text(table, timed_class_name(fragment->class_));
    table_text(table, timed_kind_name(fragment->kind));
    table_number(table, fragment->bytes);
    table_instant(table, fragment->posted_ns);
    table_instant(table, fragment->wire_ns);
    table_text(table, timed_wire_source_name(fragment->wire_source));
    table_instant(table, fragment->complete_ns);
    table_instant(table, fragment->acked_ns);
    table_text(table, timed_status_name(fragment->status));
    table_text(table, timed_message_name(&fragment->message, message));
    table_number(table, fragment->coalesced);
}

static int run(int argc, char **argv)
{
    static const listing_t listing = {.table = TIMED_TABLE_FRAGMENTS,
                                      .columns = columns,
                                      .filters = FILTER_PEER | FILTER_CLASS | FILTER_TIME,
                                      .facets = facets,
                                      .write = write_row};
    return listing_run(&listing, argc, argv);
}

const command_t fragments_command = {
    .name = "fragments",
    .summary = "print when each fragment was posted, hit the wire and completed",
    .help = "Usage: ompi-timed fragments [SOURCE...] [OPTION...]\n"
            "Prints a row for each fragment that a job's ranks sent or received.\n"
            "Instants are nanoseconds since the Unix epoch.\n\n" LISTING_HELP PEER_HELP CLASS_HELP
                TIME_HELP "\nExamples:\n"
            "  ompi-timed fragments --follow --format csv >fragments.csv\n"
            "  ompi-timed fragments --rank 0 --peer 1-3 --class data --since 1.5s\n",
    .run = run,
};
