/*
 * frames RING: prints the tag of each MPI_Send in a kept ring, and its site's frames but for the
 * first, as MODULE+ADDRESS. Last come the calls that have no site, and the rank's count of them.
 */
#include "opal/timed/call_names.h"
#include "opal/timed/site_table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void print(int tag, const timed_raw_site_t *site)
{
    printf("%d%s", tag, 0 == site->depth ? " none" : "");
    for (size_t i = 1; i < site->depth; i++) {
        printf(" %s+%" PRIx64, basename(site->frames[i].module->path), site->frames[i].address);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    const int fd = 2 == argc ? open(argv[1], O_RDONLY) : -1;
    static timed_site_table_t table;
    timed_cursor_t cursor = {0};
    timed_record_t record;
    timed_ring_t ring;
    struct stat about;
    uint64_t unknown = 0;

    if (fd < 0 || 0 != fstat(fd, &about)) {
        return 1;
    }
    const void *memory = mmap(NULL, (size_t) about.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (MAP_FAILED == memory || 0 != timed_ring_attach(&ring, memory, (size_t) about.st_size)
        || 0 != timed_site_table_add(&table, 0, ring.site_table, timed_ring_site_bytes(&ring))) {
        return 1;
    }
    while (1 == timed_ring_read(&ring, &cursor, true, &record, 1)) {
        if (TIMED_RECORD_CALL == record.type && 0 == (record.flags & TIMED_CALL_IS_NESTED)) {
            const timed_raw_site_t *site = timed_site_table_get(&table, record.call.site);
            unknown += NULL == site;
            if (NULL != site && TIMED_CALL_SEND == record.call.call) {
                print(record.call.tag, site);
            }
        }
    }
    printf("unknown %" PRIu64 " %" PRIu64 "\n", unknown, (uint64_t) ring.page->calls_without_site);
    return 0 != cursor.lost;
}
