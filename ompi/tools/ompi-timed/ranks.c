/* ompi-timed ranks */
#include "listing.h"
#include "tool.h"

static const column_t columns[] = {
    {"job", false, 0},    {"rank", true, 0},    {"host", false, 0}, {"pid", true, 7},
    {"cpus", false, 0},   {"numa", false, 0},   {"btls", false, 9}, {"rails", false, 8},
    {"state", false, 10}, {"records", true, 9}, {"lost", true, 9},  {0},
};

static facets_t facets(const timed_row_t *row)
{
    return (facets_t){.rank = row->rank->rank};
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
}

static int run(int argc, char **argv)
{
    static const listing_t listing
        = {.table = TIMED_TABLE_RANKS, .columns = columns, .facets = facets, .write = write_row};
    return listing_run(&listing, argc, argv);
}

const command_t ranks_command = {
    .name = "ranks",
    .summary = "list a job's ranks on this host, and their state",
    .help = "Usage: ompi-timed ranks [OPTION...]\n"
            "Prints a row for each of a job's ranks on this host. With --follow, a rank has\n"
            "a row when it appears and another when it ends.\n\n" LISTING_HELP "\nExamples:\n"
            "  ompi-timed ranks\n"
            "  ompi-timed ranks --job 4242.0 --format jsonl\n",
    .run = run,
};
