#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_recording.h"

#include "opal/timed/map.h"
#include "opal/timed/recording.h"

#include <errno.h>
#include <unistd.h>

#define PAGE_INTERVAL_NS (250 * TIMED_NS_PER_MS)

static timed_recording_t recording = {.fd = -1};
static timed_status_page_t page;
static uint64_t saved_hash;
static int64_t saved_ns;
static bool warned;
static bool made;

static void warn_once(int rc)
{
    if (0 == rc || warned) {
        return;
    }
    warned = true;
    if (-EFBIG == rc) {
        opal_common_timed_warn(
            "The recording %s ends here, at its limit of %llu bytes. The job goes "
            "on; see btl_timed_record_limit and ulimit -f.",
            recording.path, (unsigned long long) recording.limit_bytes);
    } else if (recording.out_of_room) {
        opal_common_timed_warn(
            "The recording %s ends here. No space is left on its disk but the %llu "
            "bytes that stay free for the job, which goes on.",
            recording.path, (unsigned long long) recording.room.reserve_bytes);
    } else {
        opal_common_timed_warn(
            "Cannot write the recording %s: %s. It ends here, and the job goes on.", recording.path,
            strerror(-rc));
    }
}

/* A child that kept the lock would make a killed rank's recording look as if it went on. */
static void drop_in_child(void)
{
    if (recording.fd >= 0) {
        close(recording.fd);
        recording.fd = -1;
    }
}

void opal_common_timed_recording_open(void)
{
    warned = false;
    if (NULL != opal_common_timed.params.record) {
        timed_status_copy_identity(&page, opal_common_timed.ring.page);
        timed_status_copy_all(&page, opal_common_timed.ring.page);
        warn_once(timed_recording_create(&recording, opal_common_timed.params.record, &page,
                                         opal_common_timed.params.record_limit_bytes));
        pthread_atfork(NULL, NULL, drop_in_child);
    }
    made = recording.fd >= 0;
}

bool opal_common_timed_recording_was_made(void)
{
    return made;
}

bool opal_common_timed_recording_wants_records(void)
{
    return recording.fd >= 0 && TIMED_RECORDING_OPEN == recording.header.end;
}

static void save_page(void)
{
    timed_status_copy_all(&page, opal_common_timed.ring.page);
    warn_once(timed_recording_update(&recording, &page));
}

void opal_common_timed_recording_add(const timed_record_t *records, size_t count)
{
    if (!opal_common_timed_recording_wants_records()) {
        return;
    }
    /* No record may be on disk before the route that it names. */
    if (page.route_count
        != atomic_load_explicit(&opal_common_timed.ring.page->route_count, memory_order_relaxed)) {
        save_page();
    }
    int rc = timed_recording_append(&recording, records, count);
    if (0 != rc) {
        warn_once(rc);
        save_page();
    }
}

void opal_common_timed_recording_tick(int64_t waited_ns)
{
    const int64_t now_ns = timed_clock_exact_ns(&opal_common_timed.clock);

    if (!opal_common_timed_recording_wants_records() || now_ns - saved_ns < PAGE_INTERVAL_NS) {
        return;
    }
    saved_ns = now_ns;
    recording.header.waited_ns = waited_ns;
    timed_status_copy_all(&page, opal_common_timed.ring.page);
    /* A rank that computes for hours leaves the file system alone. */
    const uint64_t hash = timed_hash_bytes(0, &page,
                                           offsetof(timed_status_page_t, routes)
                                               + page.route_count * sizeof(page.routes[0]));
    if (hash != saved_hash) {
        saved_hash = hash;
        warn_once(timed_recording_update(&recording, &page));
    }
}

void opal_common_timed_recording_close(int64_t waited_ns)
{
    if (recording.fd >= 0) {
        recording.header.waited_ns = waited_ns;
        timed_status_copy_all(&page, opal_common_timed.ring.page);
        atomic_init(&page.state, TIMED_PAGE_FINISHED);
        warn_once(timed_recording_close(&recording, &page, TIMED_RECORDING_WHOLE));
    }
}
