#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_publish.h"

#include "opal/timed/map.h"
#include "opal/timed/ring_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only the helper reads a ring that has no file, and more than this would be wasted on it. */
#define MAX_PRIVATE_RECORDS (UINT64_C(1) << 16)

static timed_ring_file_t file = {.lock_fd = -1};
static void *private_memory;
static size_t private_bytes;

/* The last resort. It holds totals, and no records are written to it. */
static timed_status_page_t bare_page;

static uint64_t hash_variable(uint64_t hash, const char *name)
{
    const char *value = getenv(name);
    return NULL == value ? hash : timed_hash_bytes(hash, value, strlen(value));
}

/* Every rank must reach the same name without a word to the others, which may not be timed. */
static void name_job(char *job, size_t size)
{
    uint64_t hash = timed_hash(mca_btl_timed_compat_nonce() + OPAL_PROC_MY_NAME.jobid);
    hash = hash_variable(hash, "PMIX_NAMESPACE");
    hash = hash_variable(hash, "SLURM_JOB_ID");
    if (1 == mca_btl_timed_upper.world_size()) {
        hash = timed_hash(hash + (uint64_t) timed_clock_read_ns(CLOCK_REALTIME));
    }
    /* The letter keeps spreadsheets from reading it as a number. */
    (void) snprintf(job, size, "j%08x", (unsigned) (hash >> 32));
}

static void describe_rank(timed_status_page_t *page, const char *job)
{
    const char *slurm_job = getenv("SLURM_JOB_ID");
    const char *slurm_step = getenv("SLURM_STEP_ID");

    page->start_ns = mca_btl_timed_now_ns();
    page->epoch_offset_ns = mca_btl_timed.clock.epoch_offset_ns;
    page->rank = (int32_t) OPAL_PROC_MY_NAME.vpid;
    page->ranks = mca_btl_timed_upper.world_size();
    page->host_ranks = (int32_t) opal_process_info.num_local_peers + 1;
    page->pid = getpid();
    page->level = mca_btl_timed.params.level;
    page->kept = mca_btl_timed.params.keep;
    (void) snprintf(page->job, sizeof(page->job), "%s", job);
    if (NULL != slurm_job) {
        (void) snprintf(page->slurm, sizeof(page->slurm), "%s.%s", slurm_job,
                        NULL == slurm_step ? "batch" : slurm_step);
    }
    gethostname(page->host, sizeof(page->host) - 1);
    (void) snprintf(page->ompi_version, sizeof(page->ompi_version), "%.31s", OPAL_IDENT_STRING);
    (void) snprintf(page->program, sizeof(page->program), "%s", program_invocation_short_name);
    mca_btl_timed_place_rank(page);
}

/* A child that kept the lock would make a dead rank look alive. */
static void drop_lock_in_child(void)
{
    if (file.lock_fd >= 0) {
        close(file.lock_fd);
        file.lock_fd = -1;
    }
}

static void *create_file(const char *job, size_t bytes)
{
    const mca_btl_timed_params_t *params = &mca_btl_timed.params;
    int rc = timed_ring_file_create(&file, params->dir, job, (int) OPAL_PROC_MY_NAME.vpid, bytes,
                                    params->group);
    if (0 != rc) {
        mca_btl_timed_warn("Cannot make the ring %s of %zu bytes: %s. The job goes on, but no "
                           "reader will see this rank; see btl_timed_dir, _ring_size and _group.",
                           file.path, bytes, strerror(-rc));
        return NULL;
    }
    pthread_atfork(NULL, NULL, drop_lock_in_child);
    /* The launcher has another working directory. */
    char *path = realpath(file.path, NULL);
    if (NULL != path) {
        (void) snprintf(file.path, sizeof(file.path), "%s", path);
        free(path);
    }
    if (!params->keep) {
        mca_btl_timed_compat_remove_at_exit(file.path);
    }
    return file.memory;
}

static void *create_private(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    private_memory = MAP_FAILED == memory ? NULL : memory;
    private_bytes = bytes;
    return private_memory;
}

void mca_btl_timed_publish_open(void)
{
    mca_btl_timed_params_t *params = &mca_btl_timed.params;
    uint64_t capacity = TIMED_LEVEL_COUNTERS == params->level ? 1 : params->ring_records;
    char job[16];

    name_job(job, sizeof(job));
    void *memory = create_file(job, timed_ring_bytes(capacity));
    if (NULL == memory) {
        capacity = capacity < MAX_PRIVATE_RECORDS ? capacity : MAX_PRIVATE_RECORDS;
        memory = create_private(timed_ring_bytes(capacity));
    }
    if (NULL == memory) {
        mca_btl_timed_warn("There is no memory for a ring, so this rank keeps totals only.");
        memory = memset(&bare_page, 0, sizeof(bare_page));
        params->level = TIMED_LEVEL_COUNTERS;
    }
    timed_ring_init(&mca_btl_timed.ring, memory, capacity);
    describe_rank(mca_btl_timed.ring.page, job);
    mca_btl_timed.recording = params->level >= TIMED_LEVEL_FRAGMENTS;
}

void mca_btl_timed_publish_close(void)
{
    /* A reader that acquires this has every record before it. */
    atomic_store_explicit(&mca_btl_timed.ring.page->state, TIMED_PAGE_FINISHED,
                          memory_order_release);
    if (NULL != file.memory) {
        timed_ring_file_close(&file, mca_btl_timed.params.keep);
    } else if (NULL != private_memory) {
        munmap(private_memory, private_bytes);
        private_memory = NULL;
    }
    mca_btl_timed.started = false;
    mca_btl_timed.recording = false;
    mca_btl_timed.ring.page = NULL;
}
