/* ompi-timed ranks */
#include "listing.h"
#include "routes.h"
#include "tool.h"

#include <math.h>
#include <stdlib.h>

static const column_t columns[] = {
    {"job", false, 0},
    {"rank", true, 0},
    {"host", false, 0},
    {"pid", true, 7},
    {"cpus", false, 0},
    {"numa", false, 0},
    {"btls", false, 9},
    {"rails", false, 8},
    {"state", false, 10},
    {"records", true, 9},
    {"lost", true, 9},
    {"rail_numa", false, 0},
    {"distant_rails", false, 0},
    {"devices", false, 0},
    {"unexpected", true, 0},
    {"max_unexpected", true, 0},
    {"cut", false, 0},
    {"waited_ns", true, 0},
    {"clock_offset_ns", true, 0},
    {"clock_drift_ppb", true, 0},
    {"clock_error_ns", true, 0},
    {0},
};

static timed_reader_t *reader;
static bool recorded;

static void begin(timed_reader_t *opened)
{
    reader = opened;
    recorded = timed_reader_job(reader)->recorded;
}

static facets_t facets(const timed_row_t *row)
{
    return (facets_t){.rank = row->rank->rank};
}

static void write_routes(table_t *table, const timed_rank_t *rank)
{
    static bool warned;
    char *lists[]
        = {routes_numa(reader, rank), routes_distant(reader, rank), routes_devices(reader, rank)};

    if ('\0' != *lists[1] && !warned) {
        say(DISTANT_FINDING ". " DISTANT_REMEDY, rank->rank, lists[1]);
        warned = true;
    }
    for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
        table_text(table, lists[i]);
        free(lists[i]);
    }
}

static void write_if(table_t *table, bool known, int64_t value)
{
    if (known) {
        table_signed(table, value);
    } else {
        table_none(table);
    }
}

static void write_row(table_t *table, const timed_row_t *row)
{
    const timed_rank_t *rank = row->rank;

    table_text(table, rank->job);
    table_rank(table, rank->rank);
    table_text(table, rank->host);
    table_number(table, (uint32_t) rank->pid);
    table_text(table, rank->cpus);
    table_text(table, rank->numa);
    table_text(table, rank->btls);
    table_text(table, rank->rails);
    table_text(table, timed_state_name(rank->state));
    table_number(table, rank->records);
    table_number(table, rank->lost);
    write_routes(table, rank);
    write_if(table, rank->has_calls, (int64_t) rank->unexpected);
    write_if(table, rank->has_calls, (int64_t) rank->max_unexpected);
    table_text(table, timed_cut_name(rank->cut));
    write_if(table, recorded, rank->waited_ns);

    const bool aligned = recorded && rank->clock_error_ns >= 0;
    write_if(table, aligned, rank->clock_offset_ns);
    write_if(table, aligned, llround(rank->clock_drift * 1e9));
    write_if(table, aligned, rank->clock_error_ns);
}

static int run(int argc, char **argv)
{
    static const listing_t listing = {.table = TIMED_TABLE_RANKS,
                                      .columns = columns,
                                      .begin = begin,
                                      .facets = facets,
                                      .write = write_row};
    return listing_run(&listing, argc, argv);
}

const command_t ranks_command = {
    .name = "ranks",
    .summary = "list a job's ranks, and their state",
    .help = "Usage: ompi-timed ranks [SOURCE...] [OPTION...]\n"
            "Prints a row for each of a job's ranks on this host, or in a recording. With\n"
            "--follow, a rank has a row when it appears and another when it ends.\n\n" LISTING_HELP
            "\nExamples:\n"
            "  ompi-timed ranks\n"
            "  ompi-timed ranks --job 4242.0 --format jsonl\n",
    .run = run,
};
