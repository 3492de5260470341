/* client RECORDING [off]: prints the function and site of rank 0's MPI_Scan, with names or without.
 */
#include <stdio.h>
#include <string.h>
#include <timed.h>

int main(int argc, char **argv)
{
    timed_reader_t *reader = timed_reader_new();
    const timed_row_t *row;

    if (0 != timed_reader_add_source(reader, argv[1])
        || 0 != timed_reader_select(reader, TIMED_TABLE_CALLS)
        || 0 != timed_reader_set_names(reader, argc < 3) || 0 != timed_reader_open(reader, 0)) {
        return 1;
    }
    while (timed_reader_next(reader, &row, 0) > 0) {
        if (0 == row->call->rank && 0 == strcmp("MPI_Scan", row->call->api)) {
            printf("%s,%s\n", row->call->function, row->call->site);
        }
    }
    timed_reader_free(reader);
    return 0;
}
