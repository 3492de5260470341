#include "source/ring_stream.h"

#include "source/guard.h"
#include "opal/timed/clock.h"
#include "opal/timed/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reading a hole in tmpfs allocates it, and a true ring has none unless it was copied. */
#define MAX_HOLE_BYTES (INT64_C(256) << 20)

/* Asking the kernel whether a rank lives costs a system call, so not every look does. */
#define LIFE_CHECK_NS (20 * TIMED_NS_PER_MS)

/* How long the last look waits, in all, for records that a live rank is in the middle of. */
#define PATIENCE_MS 100

typedef struct {
    timed_stream_t base;
    timed_mapping_t mapping;
    timed_ring_t ring;
    timed_cursor_t cursor;
    int fd; /* To ask about the rank's lock; -1 once the rank has ended. */
    int64_t life_checked_ns;
    int waited_ms;
    bool last_look;
} ring_stream_t;

static void note_vanished(ring_stream_t *stream)
{
    const uint64_t unread = stream->base.records - stream->cursor.next;
    const uint64_t capacity = stream->ring.mask + 1;
    stream->base.vanished = unread > capacity ? unread - capacity : 0;
}

static bool still_alive(ring_stream_t *stream, bool ask_now)
{
    const int64_t now_ns = timed_clock_read_ns(CLOCK_MONOTONIC_COARSE);
    if (!ask_now && now_ns - stream->life_checked_ns < LIFE_CHECK_NS) {
        return true;
    }
    stream->life_checked_ns = now_ns;
    return timed_ring_file_alive(stream->fd);
}

/* Without memory for them, the sites are unknown until a later try. */
static void copy_sites(ring_stream_t *stream)
{
    timed_site_table_t *sites = &stream->base.sites;
    const size_t bytes = timed_ring_site_bytes(&stream->ring);

    if (bytes > sites->bytes) {
        (void) timed_site_table_add(sites, sites->bytes, stream->ring.site_table + sites->bytes,
                                    bytes - sites->bytes);
    }
}

/* Without memory for them, there are none until a later try. */
static void ring_update_profile(timed_stream_t *base)
{
    ring_stream_t *stream = (ring_stream_t *) base;

    if (0 != stream->ring.totals.room && !stream->last_look && 0 == stream->mapping.shrank) {
        timed_guard_enter(&stream->mapping);
        (void) timed_totals_copy(&base->totals, &stream->ring.totals);
        copy_sites(stream);
        timed_guard_leave();
    }
}

static void ring_look(timed_stream_t *base, bool last)
{
    ring_stream_t *stream = (ring_stream_t *) base;
    if (stream->last_look) {
        return;
    }
    /* Life, state, head: in this order a rank that ends meanwhile loses no record to us. */
    const bool alive = still_alive(stream, last);
    /* They come before the page, so that no call is both in them and open. */
    if (last) {
        ring_update_profile(base);
    }
    timed_guard_enter(&stream->mapping);
    timed_status_copy_progress(base->page, stream->ring.page);
    copy_sites(stream);
    timed_guard_leave();

    const uint32_t state = base->page->state;
    const uint64_t head = base->page->head;
    base->records = head > base->records ? head : base->records;
    note_vanished(stream);
    if (TIMED_PAGE_FINISHED == state || !alive) {
        base->state = TIMED_PAGE_FINISHED == state ? TIMED_STATE_FINISHED : TIMED_STATE_DEAD;
        close(stream->fd);
        stream->fd = -1;
        ring_update_profile(base);
    }
    stream->last_look = last || TIMED_STATE_RUNNING != base->state;
}

static size_t read_batch(ring_stream_t *stream, timed_record_t *records, size_t max)
{
    timed_cursor_t *cursor = &stream->cursor;
    const uint64_t end = stream->base.records;
    const bool writers_gone
        = TIMED_STATE_RUNNING != stream->base.state || stream->waited_ms >= PATIENCE_MS;

    timed_guard_enter(&stream->mapping);
    size_t count = timed_ring_read(&stream->ring, cursor, writers_gone, records,
                                   end - cursor->next < max ? end - cursor->next : max);
    timed_status_copy_routes(stream->base.page, stream->ring.page);
    copy_sites(stream);
    timed_guard_leave();

    if (0 != stream->mapping.shrank || (0 == count && writers_gone && cursor->next < end)) {
        /* The file was cut or its head went back: the rest will never come. */
        cursor->lost += count + (end - cursor->next);
        cursor->next = end;
        return 0;
    }
    if (cursor->next > end) {
        /* The writer lapped us. What lies past the end is for the next look. */
        const uint64_t excess = cursor->next - end;
        const size_t surplus = excess < count ? excess : count;
        cursor->lost -= excess - surplus;
        cursor->next = end;
        count -= surplus;
    }
    return count;
}

static void ring_update_totals(timed_stream_t *base, size_t route)
{
    ring_stream_t *stream = (ring_stream_t *) base;
    timed_route_totals_t totals;

    if (MAP_FAILED == stream->mapping.memory) {
        return;
    }
    timed_guard_enter(&stream->mapping);
    timed_status_copy_totals(&totals, &stream->ring.page->routes[route].totals);
    timed_guard_leave();
    if (0 == stream->mapping.shrank) {
        memcpy(&base->page->routes[route].totals, &totals, sizeof(totals));
    }
}

/* A mapping keeps a removed ring in memory, and a job may spawn ranks for as long as it runs. */
static void let_go(ring_stream_t *stream)
{
    const timed_stream_t *base = &stream->base;

    if (MAP_FAILED != stream->mapping.memory && base->finished && TIMED_STATE_RUNNING != base->state
        && stream->cursor.next >= base->records
        && !(base->wants_samples && base->next_sample < base->page->samples)) {
        for (size_t route = 0; route < stream->base.page->route_count; route++) {
            ring_update_totals(&stream->base, route);
        }
        munmap(stream->mapping.memory, stream->mapping.bytes);
        stream->mapping.memory = MAP_FAILED;
    }
}

static ssize_t ring_read(timed_stream_t *base, timed_record_t *records, size_t max)
{
    ring_stream_t *stream = (ring_stream_t *) base;
    size_t count = 0;

    while (stream->cursor.next < base->records) {
        count = read_batch(stream, records, max);
        if (count > 0 || !stream->last_look || stream->cursor.next == base->records) {
            break;
        }
        usleep(1000);
        stream->waited_ms++;
    }
    base->missed = stream->cursor.lost;
    note_vanished(stream);
    base->finished = 0 == count && (stream->last_look || 0 != stream->mapping.shrank);
    let_go(stream);
    return 0 != stream->mapping.shrank ? -ESTALE : (ssize_t) count;
}

static bool ring_read_sample(timed_stream_t *base, timed_sample_t *sample)
{
    ring_stream_t *stream = (ring_stream_t *) base;
    const uint64_t capacity = stream->ring.sample_capacity;
    const uint64_t end = base->page->samples;
    bool is_read = false;

    if (MAP_FAILED == stream->mapping.memory || 0 == capacity || base->next_sample >= end) {
        return false;
    }
    timed_stream_skip_samples(base, end - (end < capacity ? end : capacity));
    timed_guard_enter(&stream->mapping);
    for (; !is_read && base->next_sample < end; base->next_sample++) {
        is_read = timed_ring_read_sample(&stream->ring, base->next_sample, sample)
                  && 0 == stream->mapping.shrank;
        base->lost_samples += !is_read;
    }
    timed_guard_leave();
    let_go(stream);
    return is_read;
}

static void ring_close(timed_stream_t *base)
{
    ring_stream_t *stream = (ring_stream_t *) base;
    if (stream->fd >= 0) {
        close(stream->fd);
    }
    if (MAP_FAILED != stream->mapping.memory) {
        munmap(stream->mapping.memory, stream->mapping.bytes);
    }
    timed_site_table_clear(&base->sites);
    free(base->totals.items);
    free(base->page);
    free(base->path);
    free(stream);
}

static int attach(ring_stream_t *stream, const timed_ring_entry_t *entry)
{
    stream->mapping.bytes = (size_t) entry->stat.st_size;
    stream->mapping.memory = mmap(NULL, stream->mapping.bytes, PROT_READ, MAP_SHARED, entry->fd, 0);
    if (MAP_FAILED == stream->mapping.memory) {
        return -errno;
    }
    stream->base.path = strdup(entry->path);
    stream->base.page = aligned_alloc(_Alignof(timed_status_page_t), sizeof(timed_status_page_t));
    if (NULL == stream->base.path || NULL == stream->base.page) {
        return -ENOMEM;
    }
    timed_guard_enter(&stream->mapping);
    int rc = timed_ring_attach(&stream->ring, stream->mapping.memory, stream->mapping.bytes);
    if (0 == rc) {
        timed_status_copy_identity(stream->base.page, stream->ring.page);
    }
    timed_guard_leave();
    if (0 != rc) {
        return rc;
    }
    if (0 != stream->mapping.shrank || stream->base.page->rank < 0
        || entry->stat.st_size - entry->stat.st_blocks * S_BLKSIZE > MAX_HOLE_BYTES) {
        return -EBADMSG;
    }
    stream->fd = fcntl(entry->fd, F_DUPFD_CLOEXEC, 0);
    return stream->fd < 0 ? -errno : 0;
}

int timed_ring_stream_open(const timed_ring_entry_t *entry, timed_stream_t **result)
{
    static const timed_stream_ops_t ops = {.look = ring_look,
                                           .read = ring_read,
                                           .read_sample = ring_read_sample,
                                           .update_totals = ring_update_totals,
                                           .update_profile = ring_update_profile,
                                           .close = ring_close};
    if (0 == entry->stat.st_size) {
        return -EAGAIN;
    }
    ring_stream_t *stream = malloc(sizeof(*stream));
    if (NULL == stream) {
        return -ENOMEM;
    }
    *stream = (ring_stream_t){.base = {.ops = &ops, .state = TIMED_STATE_RUNNING},
                              .fd = -1,
                              .life_checked_ns = -LIFE_CHECK_NS};
    int rc = attach(stream, entry);
    if (0 != rc) {
        ring_close(&stream->base);
        return rc;
    }
    ring_look(&stream->base, false);
    *result = &stream->base;
    return 0;
}
