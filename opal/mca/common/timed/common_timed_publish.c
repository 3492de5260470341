#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_publish.h"

#include "opal/mca/common/timed/common_timed.h"
#include "opal/mca/common/timed/common_timed_launch.h"
#include "opal/mca/common/timed/common_timed_place.h"
#include "opal/mca/common/timed/common_timed_run.h"
#include "opal/timed/ring_file.h"
#include "opal/timed/room.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Only the helper reads a ring that has no file, and more than this would be wasted on it. */
#define MAX_PRIVATE_RECORDS (UINT64_C(1) << 16)

static timed_ring_file_t file = {.lock_fd = -1};
static void *private_memory;
static size_t private_bytes;

/* The last resort. It holds totals, and no records are written to it. */
static timed_status_page_t bare_page;

static int host_ranks(void)
{
    return (int) opal_process_info.num_local_peers + 1;
}

static void describe_rank(timed_status_page_t *page, const char *job)
{
    page->start_ns = opal_common_timed_now_ns();
    page->epoch_offset_ns = opal_common_timed.clock.epoch_offset_ns;
    page->rank = opal_common_timed_rank_of(OPAL_PROC_MY_NAME);
    page->first_rank = opal_common_timed_run_first_rank();
    page->ranks = opal_common_timed_runtime->world_size();
    page->host_ranks = host_ranks();
    page->pid = getpid();
    page->level = opal_common_timed.params.level;
    page->kept = opal_common_timed.params.keep;
    (void) snprintf(page->job, sizeof(page->job), "%s", job);
    opal_common_timed_launch_slurm_id(page->slurm, sizeof(page->slurm));
    gethostname(page->host, sizeof(page->host) - 1);
    (void) snprintf(page->ompi_version, sizeof(page->ompi_version), "%.31s", OPAL_IDENT_STRING);
    (void) snprintf(page->program, sizeof(page->program), "%s", program_invocation_short_name);
    opal_common_timed_place_rank(page);
}

/* A child that kept the lock would make a dead rank seem to be running. */
static void drop_lock_in_child(void)
{
    if (file.lock_fd >= 0) {
        close(file.lock_fd);
        file.lock_fd = -1;
    }
}

static void *create_file(const char *job, size_t bytes)
{
    const opal_common_timed_params_t *params = &opal_common_timed.params;
    int rc = timed_ring_file_create(&file, params->dir, job,
                                    opal_common_timed_rank_of(OPAL_PROC_MY_NAME), bytes,
                                    params->group);
    if (0 != rc) {
        opal_common_timed_warn(
            "Cannot make the ring %s of %zu bytes: %s. The job goes on, but no "
            "reader will see this rank; see btl_timed_dir, _ring_size and _group.",
            file.path, bytes, strerror(-rc));
        return NULL;
    }
    pthread_atfork(NULL, NULL, drop_lock_in_child);
    if (!params->keep) {
        opal_common_timed_compat_remove_at_exit(file.path);
    }
    return file.memory;
}

/* Returns the capacity that the directory can spare, or 0. */
static uint64_t fit(const char *job, uint64_t wanted)
{
    const char *dir = opal_common_timed.params.dir;
    const timed_ring_owner_t owner
        = {job, opal_common_timed_run_first_rank(), opal_common_timed_runtime->world_size()};
    timed_ring_room_t room;

    /* What is wrong with the directory is said when the ring cannot be made. */
    if (0 != timed_ring_room_measure(dir, &owner, &room)) {
        return wanted;
    }
    const uint64_t capacity = timed_ring_room_capacity(&room, host_ranks(), wanted);
    if (0 == capacity && 0 == opal_process_info.my_local_rank) {
        opal_common_timed_warn(
            "Cannot make the rings %s/" TIMED_RING_PREFIX "%s.*: No space to spare "
            "for %d. The job goes on, but no live reader will see this host's ranks; "
            "see btl_timed_dir and 'ompi-timed doctor'.",
            dir, job, host_ranks());
    }
    return capacity;
}

static void *create_private(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    private_memory = MAP_FAILED == memory ? NULL : memory;
    private_bytes = bytes;
    return private_memory;
}

static size_t site_table_bytes(uint64_t capacity)
{
    return timed_level_has_calls(opal_common_timed.params.level)
               ? timed_ring_site_table_bytes(capacity)
               : 0;
}

static size_t sample_bytes(uint64_t capacity)
{
    return timed_level_has_samples(opal_common_timed.params.level)
               ? timed_ring_sample_bytes(capacity)
               : 0;
}

/* The totals take far less than the slots whose place they take. */
static uint32_t totals_room(uint64_t capacity)
{
    return TIMED_LEVEL_PROFILE == opal_common_timed.params.level
               ? (uint32_t) MIN(MAX(capacity / 16, 256), TIMED_MAX_TOTALS_ROOM)
               : 0;
}

static uint64_t slots(uint64_t capacity)
{
    return 0 == totals_room(capacity) ? capacity : 1;
}

static size_t ring_bytes(uint64_t capacity)
{
    return timed_ring_bytes(slots(capacity)) + site_table_bytes(capacity) + sample_bytes(capacity)
           + timed_totals_bytes(totals_room(capacity));
}

void opal_common_timed_publish_open(void)
{
    opal_common_timed_params_t *params = &opal_common_timed.params;
    const uint64_t wanted = TIMED_LEVEL_COUNTERS == params->level ? 1 : params->ring_records;
    const char *job = opal_common_timed_run_name();

    uint64_t capacity = NULL == params->dir ? 0 : fit(job, wanted);
    void *memory = 0 == capacity ? NULL : create_file(job, ring_bytes(capacity));
    opal_common_timed.ring_is_shrunk
        = NULL != memory && capacity < wanted && timed_level_has_records(params->level);
    memset(opal_common_timed.gets, 0, sizeof(opal_common_timed.gets));
    if (NULL == memory) {
        capacity = wanted < MAX_PRIVATE_RECORDS ? wanted : MAX_PRIVATE_RECORDS;
        memory = create_private(ring_bytes(capacity));
    }
    if (NULL == memory) {
        opal_common_timed_warn("There is no memory for a ring, so this rank keeps totals only.");
        memory = memset(&bare_page, 0, sizeof(bare_page));
        params->level = TIMED_LEVEL_COUNTERS;
    }
    timed_ring_init(&opal_common_timed.ring, memory, slots(capacity));
    if (timed_level_has_calls(params->level)) {
        timed_ring_add_site_table(&opal_common_timed.ring, site_table_bytes(capacity),
                                  params->stack);
    }
    timed_ring_add_sample_room(&opal_common_timed.ring, sample_bytes(capacity));
    timed_ring_add_totals(&opal_common_timed.ring, totals_room(capacity));
    describe_rank(opal_common_timed.ring.page, job);
    opal_common_timed.recording = timed_level_has_records(params->level);
}

__attribute__((noinline, flatten)) void opal_common_timed_publish(const timed_record_t *records,
                                                                  unsigned count)
{
    const timed_ring_t *ring = &opal_common_timed.ring;

    if (opal_common_timed_keeps_totals()) {
        for (unsigned i = 0; i < count; i++) {
            opal_common_timed_count(&records[i]);
        }
        return;
    }
    if (OPAL_UNLIKELY(opal_common_timed_ring_is_crowded())) {
        opal_common_timed_helper_wait_for_space();
    }
    if (!opal_common_timed_ring_is_shared()) {
        for (unsigned i = 0; i < count; i++) {
            timed_ring_append(ring, &records[i]);
        }
    } else if (OPAL_LIKELY(1 == count)) {
        timed_ring_append_shared(ring, records, 1); /* This copy has no loops. */
    } else {
        timed_ring_append_shared(ring, records, count);
    }
}

void opal_common_timed_publish_close(void)
{
    /* No record tells when such a rank ended. */
    if (opal_common_timed_keeps_totals()) {
        atomic_store_explicit(&opal_common_timed.ring.page->fate.alive_ns,
                              opal_common_timed_now_ns(), memory_order_relaxed);
    }
    /* A reader that acquires this has every record before it. */
    atomic_store_explicit(&opal_common_timed.ring.page->state, TIMED_PAGE_FINISHED,
                          memory_order_release);
    if (NULL != file.memory) {
        timed_ring_file_close(&file, opal_common_timed.params.keep);
    } else if (NULL != private_memory) {
        munmap(private_memory, private_bytes);
        private_memory = NULL;
    }
    opal_common_timed.started = false;
    opal_common_timed.recording = false;
    opal_common_timed.ring.page = NULL;
}
