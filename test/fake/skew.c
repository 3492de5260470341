/*
 * Rewrites ranks' recordings as if their host's clock had been ahead, and had run fast.
 *
 *   skew OFFSET_NS DRIFT_PPM FILE...
 *
 * The offset is that at the first file's start.
 */
#include "opal/timed/recording.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int64_t origin_ns;
static int64_t offset_ns;
static double drift;

static void skew(int64_t *instant_ns)
{
    if (0 != *instant_ns) {
        *instant_ns += offset_ns + (int64_t) (drift * (double) (*instant_ns - origin_ns));
    }
}

static void skew_record(timed_record_t *record)
{
    skew(&record->time_ns);
    if (TIMED_RECORD_OUTCOME == record->type) {
        skew(&record->outcome.posted_ns);
    } else if (TIMED_RECORD_CALL == record->type) {
        skew(&record->call.begin_ns);
    } else if (TIMED_RECORD_SPIN == record->type) {
        skew(&record->spin.begin_ns);
    }
}

int main(int argc, char **argv)
{
    for (int i = 3; i < argc; i++) {
        const int fd = open(argv[i], O_RDWR);
        const off_t bytes = lseek(fd, 0, SEEK_END);
        char *file = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (MAP_FAILED == file) {
            perror(argv[i]);
            return EXIT_FAILURE;
        }
        char *start
            = file + sizeof(timed_recording_header_t) + offsetof(timed_status_page_t, start_ns);
        if (3 == i) {
            origin_ns = *(int64_t *) start;
            offset_ns = strtoll(argv[1], NULL, 10);
            drift = strtod(argv[2], NULL) / 1e6;
        }
        skew((int64_t *) start);
        for (size_t at = TIMED_RECORDING_START; at < (size_t) bytes; at += sizeof(timed_record_t)) {
            skew_record((timed_record_t *) (file + at));
        }
        munmap(file, bytes);
        close(fd);
    }
    return argc > 3 ? EXIT_SUCCESS : 2;
}
