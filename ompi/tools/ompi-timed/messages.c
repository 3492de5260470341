/* ompi-timed messages */
#include "listing.h"
#include "tool.h"

static const column_t columns[] = {
    {"message", false, 12},
    {"sender", true, 0},
    {"receiver", true, 0},
    {"comm", false, 14},
    {"tag", true, 0},
    {"bytes", true, 8},
    {"call", false, 13},
    {"protocol", false, 0},
    {"fragments", true, 0},
    {"issued_ns", true, INSTANT_WIDTH},
    {"started_ns", true, INSTANT_WIDTH},
    {"wire_ns", true, INSTANT_WIDTH},
    {"complete_ns", true, INSTANT_WIDTH},
    {"arrived_ns", true, INSTANT_WIDTH},
    {"recv_posted_ns", true, INSTANT_WIDTH},
    {"delivered_ns", true, INSTANT_WIDTH},
    {"unexpected", true, 0},
    {"wire_source", false, 0},
    {0},
};

static facets_t facets(const timed_row_t *row)
{
    const timed_message_t *message = row->message;
    const int64_t sent_ns = 0 != message->issued_ns ? message->issued_ns : message->started_ns;
    return (facets_t){.rank = message->message.sender,
                      .peer = message->message.receiver,
                      .begin_ns = 0 != sent_ns ? sent_ns : message->arrived_ns};
}

static void write_row(table_t *table, const timed_row_t *row)
{
    const timed_message_t *message = row->message;
    char name[TIMED_MESSAGE_NAME_MAX];

    table_text(table, timed_message_name(&message->message, name));
    table_rank(table, message->message.sender);
    table_rank(table, message->message.receiver);
    table_text(table, message->comm);
    table_signed(table, message->tag);
    table_number(table, message->bytes);
    table_text(table, message->call);
    table_text(table, timed_protocol_name(message->protocol));
    table_number(table, message->fragments);
    table_instant(table, message->issued_ns);
    table_instant(table, message->started_ns);
    table_instant(table, message->wire_ns);
    table_instant(table, message->complete_ns);
    table_instant(table, message->arrived_ns);
    table_instant(table, message->recv_posted_ns);
    table_instant(table, message->delivered_ns);
    if (message->unexpected < 0) {
        table_none(table);
    } else {
        table_signed(table, message->unexpected);
    }
    table_text(table, timed_wire_source_name(message->wire_source));
}

static int run(int argc, char **argv)
{
    static const listing_t listing = {.table = TIMED_TABLE_MESSAGES,
                                      .columns = columns,
                                      .filters = FILTER_PEER | FILTER_TIME,
                                      .facets = facets,
                                      .write = write_row};
    return listing_run(&listing, argc, argv);
}

const command_t messages_command = {
    .name = "messages",
    .summary = "follow each message from the sender's call to its delivery",
    .help
    = "Usage: ompi-timed messages [SOURCE...] [OPTION...]\n"
      "Prints a row for each message. --rank chooses senders, and --peer receivers.\n"
      "What was not observed, such as another host's side of a live job, is empty.\n\n" LISTING_HELP
          PEER_HELP TIME_HELP "\nExamples:\n"
      "  ompi-timed messages --follow\n"
      "  ompi-timed messages run1 --rank 0 --peer 3 --format csv\n",
    .run = run,
};
