/*
 * A user of timed.h, in the C that C++ also takes. It reads two tables at once from DIR, and prints
 * what only the library shows. Given `fault`, it then takes a SIGBUS of its own.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <timed.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            (void) fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                         \
            exit(EXIT_FAILURE);                                                                    \
        }                                                                                          \
    } while (0)

static void own_handler(int number)
{
    _exit(100 + number);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1 && SIG_ERR != signal(SIGBUS, own_handler));
    timed_reader_t *reader = timed_reader_new();
    const timed_row_t *row;

    CHECK(-EBADF == timed_reader_next(reader, &row, 0));
    CHECK(0 == timed_reader_set_dir(reader, argv[1]));
    CHECK(0 == timed_reader_select(reader, TIMED_TABLE_RANKS));
    CHECK(0 == timed_reader_select(reader, TIMED_TABLE_FRAGMENTS));
    CHECK(0 == timed_reader_open(reader, 0));
    CHECK(-EBUSY == timed_reader_set_follow(reader, true));

    unsigned long rows[2] = {0, 0};
    while (timed_reader_next(reader, &row, 0) > 0) {
        rows[row->table]++;
    }
    CHECK(0 == timed_reader_next(reader, &row, 0));
    printf("ranks=%lu fragments=%lu lost=%" PRIu64 "\n", rows[TIMED_TABLE_RANKS],
           rows[TIMED_TABLE_FRAGMENTS], timed_reader_lost(reader));

    const timed_route_info_t *route;
    for (size_t i = 0; NULL != (route = timed_reader_route(reader, 0, i)); i++) {
        printf("%s sent=%" PRIu64 " received=%" PRIu64 "\n", route->rail,
               route->sent_bytes[TIMED_CLASS_DATA], route->received_bytes[TIMED_CLASS_DATA]);
    }
    timed_reader_free(reader);
    return argc > 2 ? raise(SIGBUS) : EXIT_SUCCESS;
}
