/*
 * Follows a job and prints how long each fragment waited before it left.
 *
 *   cc sidecar.c $(pkg-config --cflags --libs timed) -o sidecar && ./sidecar [RING-DIRECTORY]
 */
#include <inttypes.h>
#include <stdio.h>
#include <timed.h>

int main(int argc, char **argv)
{
    timed_reader_t *reader = timed_reader_new();
    if (NULL == reader || 0 != timed_reader_set_dir(reader, argc > 1 ? argv[1] : NULL)
        || 0 != timed_reader_select(reader, TIMED_TABLE_FRAGMENTS)) {
        return 1;
    }
    timed_reader_set_follow(reader, true);

    const timed_row_t *row;
    int rc = timed_reader_open(reader, TIMED_FOREVER);
    while (rc >= 0 && (rc = timed_reader_next(reader, &row, TIMED_FOREVER)) > 0) {
        const timed_fragment_t *f = row->fragment;
        if (TIMED_WIRE_NONE != f->wire_source) {
            printf("%d -> %d: %" PRIu64 " bytes left %" PRId64 " ns after they were posted (%s)\n",
                   f->rank, f->peer, f->bytes, f->wire_ns - f->posted_ns,
                   timed_wire_source_name(f->wire_source));
        }
    }
    printf("%" PRIu64 " records lost\n", timed_reader_lost(reader));
    if (rc < 0) {
        (void) fprintf(stderr, "%s\n", timed_reader_error(reader));
    }
    timed_reader_free(reader);
    return rc < 0;
}
