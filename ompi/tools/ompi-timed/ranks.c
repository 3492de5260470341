/* ompi-timed ranks */
#include "listing.h"
#include "tool.h"

static void warn_of_distant_rails(const timed_row_t *row, const timed_cell_t *cells)
{
    static bool warned;
    const timed_cell_t *distant = &cells[timed_table_find_column(row->table, "distant_rails")];

    if (!distant->empty && !warned) {
        say(DISTANT_FINDING ". " DISTANT_REMEDY, row->rank->rank, distant->text);
        warned = true;
    }
}

static int run(int argc, char **argv)
{
    static const listing_t listing = {.table = TIMED_TABLE_RANKS, .note = warn_of_distant_rails};
    return listing_run(&listing, argc, argv);
}

const command_t ranks_command = {
    .name = "ranks",
    .summary = "list a job's ranks, and their state",
    .help
    = "Usage: ompi-timed ranks [SOURCE...] [OPTION...]\n"
      "Prints a row for each of a job's ranks on this host, on others or in a recording.\n"
      "With --follow, a rank has a row when it appears and another when it ends.\n\n" LISTING_HELP
      "\nExamples:\n"
      "  ompi-timed ranks\n"
      "  ompi-timed ranks --job 4242.0 --format jsonl\n",
    .run = run,
};
