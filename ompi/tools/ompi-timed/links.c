/* ompi-timed links */
#include "listing.h"
#include "tool.h"

#include <inttypes.h>
#include <stdlib.h>

static timed_reader_t *source;
static bool lacks_foreign;

static void begin(timed_reader_t *reader)
{
    size_t count = 0;
    size_t unsampled = 0;

    source = reader;
    for (const timed_rank_t *rank; NULL != (rank = timed_reader_rank(reader, count)); count++) {
        unsampled += !rank->has_samples && !rank->counters_only;
    }
    if (unsampled > 0) {
        say("%zu of %zu ranks have no samples, which timed takes from 0.2.0 on.", unsampled, count);
    }
}

static void note(const timed_row_t *row, const timed_cell_t *cells)
{
    (void) cells;
    lacks_foreign = lacks_foreign || (row->link->has_rail && row->link->foreign_bytes < 0);
}

static void end(int status)
{
    const timed_rank_t *rank;
    uint64_t lost = 0;

    (void) status;
    for (size_t i = 0; NULL != source && NULL != (rank = timed_reader_rank(source, i)); i++) {
        lost += rank->lost_samples;
    }
    if (lost > 0) {
        say("%" PRIu64 " sample%s lost, so rows are missing. A larger btl_timed_ring_size holds "
            "more, and btl_timed_record keeps all.",
            lost, 1 == lost ? "" : "s");
    }
    if (lacks_foreign) {
        mention("foreign_bytes is empty where some of the job's own bytes were not seen: those of "
                "RDMA, or of a rank without samples.");
    }
}

static int run(int argc, char **argv)
{
    static const listing_t listing = {.table = TIMED_TABLE_LINKS,
                                      .filters = FILTER_TIME,
                                      .begin = begin,
                                      .note = note,
                                      .end = end};
    return listing_run(&listing, argc, argv);
}

const command_t links_command = {
    .name = "links",
    .summary = "print each link's rate, round trip, losses and foreign traffic",
    .help
    = "Usage: ompi-timed links [SOURCE...] [OPTION...]\n"
      "Prints a row for each host, rail and peer host, five times a second while\n"
      "anything happens there. A rail's own figures are on one of its rows.\n\n" HOST_LISTING_HELP
          TIME_HELP "\nExamples:\n"
      "  ompi-timed links --follow\n"
      "  ompi-timed links run1 --columns host,peer_host,start_ns,retransmits\n",
    .run = run,
};
