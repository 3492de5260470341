#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_recording.h"

#include "opal/mca/common/timed/common_timed_names.h"
#include "opal/mca/common/timed/common_timed_publish.h"
#include "opal/mca/common/timed/common_timed_zstd.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* A rank that has written nothing for this long may be in a call that never returns. */
#define QUIET_NS (15 * TIMED_NS_PER_MS)

/* The page is then saved early, but no more often than this. */
#define EARLY_UPDATE_NS (50 * TIMED_NS_PER_MS)

static timed_recording_t recording = {.fd = -1};
static timed_status_page_t page;
static timed_total_list_t totals;
static timed_compressor_t compressor;
static uint64_t next_index;    /* That of the first record that it has not had. */
static uint64_t flushed_index; /* ... as of the last flush, */
static uint64_t updated_index; /* and of the last update. */
static int64_t flushed_ns;
static int64_t updated_ns;
static int64_t saved_died_ns;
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

static void create(const char *dir)
{
    /* The first copy allocates, which the helper must not. */
    const char *problem
        = !opal_common_timed_keeps_totals() ? opal_common_timed_zstd_open(&compressor)
          : 0 != timed_totals_copy(&totals, &opal_common_timed.ring.totals) ? strerror(ENOMEM)
                                                                            : NULL;

    if (NULL != problem) {
        opal_common_timed_warn("Cannot record in %s: %s. The job goes on.", dir, problem);
        return;
    }
    timed_status_copy_identity(&page, opal_common_timed.ring.page);
    timed_status_copy_all(&page, opal_common_timed.ring.page);
    warn_once(timed_recording_create(&recording, dir, &page,
                                     opal_common_timed.params.record_limit_bytes, compressor));
    recording.totals = &totals;
    pthread_atfork(NULL, NULL, drop_in_child);
}

void opal_common_timed_recording_open(void)
{
    warned = false;
    next_index = flushed_index = updated_index = 0;
    if (NULL != opal_common_timed.params.record) {
        create(opal_common_timed.params.record);
    }
    made = recording.fd >= 0;
}

bool opal_common_timed_recording_was_made(void)
{
    return made;
}

static bool is_open(void)
{
    return recording.fd >= 0 && TIMED_RECORDING_OPEN == recording.header.end;
}

bool opal_common_timed_recording_wants_records(void)
{
    return is_open() && !opal_common_timed_keeps_totals();
}

static int save_sites(void)
{
    return timed_recording_add_sites(&recording, opal_common_timed.ring.site_table,
                                     timed_ring_site_bytes(&opal_common_timed.ring));
}

/* In this order no call is both in the totals and open, and the sites include those of all. */
static void copy_page(void)
{
    if (opal_common_timed_keeps_totals()) {
        (void) timed_totals_copy(&totals, &opal_common_timed.ring.totals);
    }
    timed_status_copy_all(&page, opal_common_timed.ring.page);
    if (opal_common_timed_keeps_totals()) {
        atomic_init(&page.fate.alive_ns, timed_clock_exact_ns(&opal_common_timed.clock));
    }
    warn_once(save_sites());
}

static void save_page(void)
{
    copy_page();
    warn_once(timed_recording_update(&recording, &page));
}

/* No record may be on disk before the route that it names, or word of its peer's job. */
static void save_new_routes(void)
{
    const timed_status_page_t *now = opal_common_timed.ring.page;

    if (page.route_count != atomic_load_explicit(&now->route_count, memory_order_relaxed)
        || page.worlds_met != atomic_load_explicit(&now->worlds_met, memory_order_relaxed)) {
        save_page();
    }
}

void opal_common_timed_recording_add(const timed_record_t *records, size_t count, bool in_a_hurry)
{
    if (!opal_common_timed_recording_wants_records() || 0 == count) {
        return;
    }
    const uint64_t index = timed_record_index(records);
    const uint64_t known = next_index > index ? next_index - index : 0;
    if (known >= count) {
        return;
    }
    next_index = index + count;
    recording.in_a_hurry = in_a_hurry;
    save_new_routes();
    int rc = save_sites();
    rc = 0 != rc ? rc : timed_recording_append(&recording, records + known, count - known);
    if (0 != rc) {
        warn_once(rc);
        save_page();
    }
    recording.in_a_hurry = false;
}

void opal_common_timed_recording_add_sample(const timed_sample_t *sample, uint64_t index)
{
    if (opal_common_timed_recording_wants_records()) {
        save_new_routes();
    }
    if (is_open()) {
        warn_once(timed_recording_add_samples(&recording, sample, 1, index));
    }
}

void opal_common_timed_recording_tick(int64_t waited_ns)
{
    const int64_t now_ns = timed_clock_exact_ns(&opal_common_timed.clock);
    const bool fell_quiet = next_index == flushed_index && next_index != updated_index
                            && now_ns - flushed_ns >= QUIET_NS;

    if (!opal_common_timed_recording_wants_records()) {
        return;
    }
    if (now_ns - updated_ns >= (fell_quiet ? EARLY_UPDATE_NS : TIMED_RECORDING_UPDATE_NS)) {
        updated_ns = now_ns;
        updated_index = fell_quiet ? next_index : updated_index;
        recording.header.waited_ns = waited_ns;
        /* An update that writes the header serves as a beat. */
        recording.header.alive_ns = 0 == recording.header.alive_ns ? 0 : now_ns;
        save_page();
    }
    if (next_index != flushed_index && now_ns - flushed_ns >= TIMED_RECORDING_FLUSH_NS) {
        flushed_ns = now_ns;
        flushed_index = next_index;
        warn_once(timed_recording_flush(&recording));
    }
}

void opal_common_timed_recording_beat(int64_t alive_ns)
{
    /* A beat can come a little early. */
    const int64_t slack_ns = alive_ns - page.start_ns < TIMED_SLOW_BEAT_AGE_NS
                                 ? 0
                                 : TIMED_SLOW_BEAT_NS - TIMED_BEAT_NS / 4;

    if (opal_common_timed_recording_wants_records()) {
        warn_once(timed_recording_beat(&recording, alive_ns, slack_ns));
    } else if (is_open()) {
        timed_status_copy_progress(&page, opal_common_timed.ring.page);
        if (timed_recording_is_due(&recording, &page)) {
            save_page();
        }
    }
}

void opal_common_timed_recording_seal(bool sealed, int64_t waited_ns)
{
    if (recording.fd < 0) {
        return;
    }
    recording.header.waited_ns = waited_ns;
    /* The helper asks again and again while the seal lasts, and a snapshot is needed only once. */
    if (sealed
        && (!opal_common_timed_keeps_totals()
            || saved_died_ns != opal_common_timed.ring.page->fate.died_ns)) {
        saved_died_ns = opal_common_timed.ring.page->fate.died_ns;
        recording.in_a_hurry = true;
        save_page();
        recording.in_a_hurry = false;
    }
    if (sealed != (0 != (recording.header.flags & TIMED_RECORDING_IS_SEALED))) {
        warn_once(timed_recording_seal(&recording, sealed));
    }
}

static bool saves_names(void)
{
    return opal_common_timed.params.record_names && 0 != opal_common_timed.ring.page->stack;
}

void opal_common_timed_recording_expect_close(void)
{
    if (recording.fd >= 0 && saves_names()) {
        opal_common_timed_names_expect();
    }
}

void opal_common_timed_recording_close(int64_t waited_ns)
{
    if (recording.fd >= 0) {
        recording.header.waited_ns = waited_ns;
        copy_page();
        atomic_init(&page.state, TIMED_PAGE_FINISHED);
        warn_once(timed_recording_close(&recording, &page, TIMED_RECORDING_WHOLE, true));
        if (saves_names()) {
            opal_common_timed_names_save(recording.path);
        }
    }
    free(totals.items);
    totals = (timed_total_list_t){0};
    opal_common_timed_zstd_close(&compressor);
}
