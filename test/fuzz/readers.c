/*
 * A libFuzzer harness for the readers of rings and recordings, with every table selected.
 *
 * An input is a plan_t and then the records of two ranks, half each. They are laid out as sound
 * files, which the plan then damages; otherwise few inputs would get past the header.
 */
#include "opal/timed/recording.h"
#include "opal/timed/ring.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <timed.h>
#include <unistd.h>

#define CAPACITY 256

typedef struct {
    uint8_t as_ring;
    uint8_t one_host;
    uint16_t cut_bytes; /* From the end of the second file. */
    struct {
        uint16_t at; /* 0 for no damage. */
        uint8_t value;
        uint8_t rank;
    } damage[15];
} plan_t;

static struct {
    timed_recording_header_t header;
    timed_status_page_t page;
    timed_record_t records[CAPACITY];
} image;

static size_t lay_out(const plan_t *plan, int rank, const uint8_t *records, size_t count)
{
    timed_ring_t ring;

    memset(&image, 0, sizeof(image));
    image.header = (timed_recording_header_t){.magic = TIMED_RECORDING_MAGIC,
                                              .version = TIMED_FORMAT_VERSION};
    image.page = (timed_status_page_t){
        .start_ns = 1,
        .rank = rank,
        .ranks = 2,
        .level = TIMED_LEVEL_MESSAGES,
        .job = "j",
        .route_count = 2,
        .activity_count = 1,
        .routes
        = {{.btl = "tcp", .rail = "eth0", .flags = TIMED_ROUTE_NETWORK | TIMED_ROUTE_STAMPED},
           {.btl = "sm", .rail = "shm"}}};
    image.page.host[0] = (char) ('a' + (0 == plan->one_host ? rank : 0));
    timed_ring_init(&ring, &image.page, CAPACITY);
    timed_ring_publish(&ring);
    for (size_t i = 0; i < count && (0 != plan->as_ring || i < CAPACITY); i++) {
        timed_record_t record;
        memcpy(&record, records + i * sizeof(record), sizeof(record));
        timed_ring_append(&ring, &record);
    }
    for (size_t i = 0; i < sizeof(plan->damage) / sizeof(plan->damage[0]); i++) {
        if (0 != plan->damage[i].at && rank == plan->damage[i].rank % 2) {
            ((uint8_t *) &image)[plan->damage[i].at % sizeof(image)] = plan->damage[i].value;
        }
    }
    const size_t bytes = 0 != plan->as_ring || count > CAPACITY
                             ? sizeof(image)
                             : TIMED_RECORDING_START + count * sizeof(timed_record_t);
    return 1 == rank && plan->cut_bytes < bytes - sizeof(image.header) ? bytes - plan->cut_bytes
                                                                       : bytes;
}

static void save(const char *path, size_t from, size_t to)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if ((ssize_t) (to - from) != write(fd, (char *) &image + from, to - from) || 0 != close(fd)) {
        perror(path);
        abort();
    }
}

/* Touches each text, so that the sanitizer sees one that is not terminated. */
static size_t measure(const timed_row_t *row)
{
    switch (row->table) {
    case TIMED_TABLE_RANKS:
        return strlen(row->rank->job) + strlen(row->rank->host) + strlen(row->rank->rails)
               + strlen(row->rank->bypass);
    case TIMED_TABLE_FRAGMENTS:
        return strlen(row->fragment->btl) + strlen(row->fragment->rail)
               + strlen(timed_kind_name(row->fragment->kind))
               + strlen(timed_op_name(row->fragment->op));
    case TIMED_TABLE_MESSAGES:
        return strlen(row->message->comm) + strlen(row->message->call) + strlen(row->message->rail);
    case TIMED_TABLE_CALLS:
        return strlen(row->call->comm) + strlen(row->call->call);
    default:
        return strlen(row->gap->host) + strlen(row->gap->rail);
    }
}

static void read_all(bool as_ring)
{
    static volatile size_t measured;
    timed_reader_t *reader = timed_reader_new();
    const timed_row_t *row;

    for (timed_table_t table = TIMED_TABLE_RANKS; table <= TIMED_TABLE_GAPS; table++) {
        timed_reader_select(reader, table);
    }
    (as_ring ? timed_reader_set_dir : timed_reader_add_source)(reader, ".");
    if (0 == timed_reader_open(reader, 0)) {
        while (timed_reader_next(reader, &row, 0) > 0) {
            measured += measure(row);
        }
        for (size_t i = 0; NULL != timed_reader_route(reader, 0, i); i++) {
            timed_reader_open_call(reader, 0, i);
        }
    }
    timed_reader_free(reader);
}

/* It works in the current directory. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[2][2]
        = {{"0.timed", "1.timed"}, {"timed.j.0.aaaaaa", "timed.j.1.aaaaaa"}};
    plan_t plan;

    if (size < sizeof(plan)) {
        return 0;
    }
    memcpy(&plan, data, sizeof(plan));
    const size_t count = (size - sizeof(plan)) / sizeof(timed_record_t) / 2;
    const bool as_ring = 0 != plan.as_ring;
    for (int rank = 0; rank < 2; rank++) {
        const size_t bytes = lay_out(
            &plan, rank, data + sizeof(plan) + rank * count * sizeof(timed_record_t), count);
        save(names[as_ring][rank], as_ring ? sizeof(image.header) : 0, bytes);
    }
    read_all(as_ring);
    return 0;
}
