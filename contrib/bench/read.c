/*
 * Reads one table of a recording through timed.h, for contrib/bench/reading.
 *
 *   read TABLE SOURCE      prints the records, the rows and the seconds of CPU time
 */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <timed.h>

int main(int argc, char **argv)
{
    static const char *const tables[] = {"ranks", "fragments", "messages", "calls", "gaps"};
    timed_reader_t *reader = timed_reader_new();
    unsigned long long records = 0;
    unsigned long long rows = 0;

    for (timed_table_t table = 0; 3 == argc && table <= TIMED_TABLE_GAPS; table++) {
        if (0 == strcmp(argv[1], tables[table])) {
            timed_reader_select(reader, table);
            timed_reader_add_source(reader, argv[2]);
        }
    }
    const clock_t start = clock();
    int rc = timed_reader_open(reader, 0);
    for (const timed_row_t *row; rc >= 0 && (rc = timed_reader_next(reader, &row, 0)) > 0;) {
        rows++;
    }
    const double seconds = (double) (clock() - start) / CLOCKS_PER_SEC;
    for (size_t i = 0; NULL != timed_reader_rank(reader, i); i++) {
        records += timed_reader_rank(reader, i)->records;
    }
    if (rc < 0) {
        (void) fprintf(stderr, "%s\n", timed_reader_error(reader));
    } else {
        printf("%llu %llu %f\n", records, rows, seconds);
    }
    timed_reader_free(reader);
    return rc < 0;
}
