/* What the commands that print a table share: their options, their filters and their loop. */
#ifndef LISTING_H
#define LISTING_H

#include "source.h"
#include "table.h"

/* The filters that a table has, beside --rank. */
enum {
    FILTER_PEER = 1 << 0,
    FILTER_CLASS = 1 << 1,
    FILTER_TIME = 1 << 2,
    FILTER_CALL = 1 << 3,
    FILTER_PURPOSE = 1 << 4,
};

typedef struct {
    timed_table_t table;
    unsigned filters;
    /* All are optional. They are called before the first row, with each printed one, and last. */
    void (*begin)(timed_reader_t *reader);
    void (*note)(const timed_row_t *row, const timed_cell_t *cells);
    void (*end)(int status);
} listing_t;

/* Runs a table's command, and returns its exit status. */
int listing_run(const listing_t *listing, int argc, char **argv);

#define HOST_LISTING_HELP                                                                          \
    TABLE_HELP                                                                                     \
    "  -f, --follow     wait for a job, and print rows until it ends or Ctrl-C\n"                  \
    "  --timeout TIME   with --follow, give up if no job appears in this time\n" SOURCE_HELP       \
        HOSTS_HELP
#define LISTING_HELP HOST_LISTING_HELP "  --rank LIST      only these ranks, such as 0-3,8\n"

#define PEER_HELP "  --peer LIST      only rows with these peers\n"
#define CALL_HELP                                                                                  \
    "  --call LIST      only these functions that the program called, such as\n"                   \
    "                   MPI_Send,allreduce or 'file_*'\n"
#define PURPOSE_HELP "  --purpose WORD   only data, collective or sync\n"
#define CLASS_HELP "  --class CLASS    only control or only data\n"
#define TIME_HELP                                                                                  \
    "  --since TIME     only rows that began then or later: a time from the job's\n"               \
    "                   start, such as 1.5s, or an instant as the table shows it\n"                \
    "  --until TIME     only rows that began then or earlier\n"

/* What the ranks table and doctor say of a rank's distant_rails. */
#define DISTANT_FINDING "rank %d sends through %s, on another NUMA node than its cores"
#define DISTANT_REMEDY "Try '--mca btl_timed_rails numa', or bind the rank nearer."

#endif
