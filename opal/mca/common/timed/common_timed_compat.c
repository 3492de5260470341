#include "opal_config.h"

#include "opal/mca/common/timed/common_timed_compat.h"

#include "opal/timed/clock.h"
#include "opal/timed/map.h"

#include "opal/util/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if OPAL_MAJOR_VERSION < 5

#    include "opal/mca/pmix/pmix.h"

void opal_common_timed_compat_remove_at_exit(char *path)
{
    if (NULL != opal_pmix.register_cleanup) {
        opal_pmix.register_cleanup(path, false, false, false);
    }
}

void opal_common_timed_compat_offer(const char *key, const char *text)
{
    opal_value_t value = {.key = (char *) key, .type = OPAL_STRING, .data.string = (char *) text};

    if (NULL != opal_pmix.put) {
        opal_pmix.put(OPAL_PMIX_GLOBAL, &value);
    }
}

char *opal_common_timed_compat_fetch(const char *key)
{
    opal_process_name_t first = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = 0};
    char *text = NULL;
    int rc;

    OPAL_MODEX_RECV_VALUE_OPTIONAL(rc, key, &first, &text, OPAL_STRING);
    return OPAL_SUCCESS == rc ? text : NULL;
}

#    define OFFSET_KEY OPAL_PMIX_NPROC_OFFSET
#    define SIZE_KEY OPAL_PMIX_JOB_SIZE

static bool job_number(opal_jobid_t jobid, const char *key, uint32_t *number)
{
    opal_process_name_t job = {.jobid = jobid, .vpid = OPAL_VPID_WILDCARD};
    int rc;

    if (jobid == OPAL_PROC_MY_NAME.jobid) {
        OPAL_MODEX_RECV_VALUE_OPTIONAL(rc, key, &job, &number, OPAL_UINT32);
    } else {
        OPAL_MODEX_RECV_VALUE_IMMEDIATE(rc, key, &job, &number, OPAL_UINT32);
    }
    return OPAL_SUCCESS == rc;
}

char *opal_common_timed_compat_host_of(opal_vpid_t vpid)
{
    opal_process_name_t name = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = vpid};
    char *host = NULL;
    int rc;

    OPAL_MODEX_RECV_VALUE_OPTIONAL(rc, OPAL_PMIX_HOSTNAME, &name, &host, OPAL_STRING);
    return OPAL_SUCCESS == rc ? host : NULL;
}

/* The high half names the launcher. It starts job 1, and all later ones descend from that. */
bool opal_common_timed_compat_job_ancestor(opal_jobid_t jobid, opal_jobid_t *ancestor)
{
    *ancestor = (jobid & 0xffff0000) | 1;
    return *ancestor != jobid;
}

void *opal_common_timed_compat_peek_bytes(const mca_base_component_t *component,
                                          opal_process_name_t name)
{
    char *key = mca_base_component_to_string(component);
    opal_byte_object_t *object = NULL;
    int rc = OPAL_ERR_OUT_OF_RESOURCE;

    if (NULL != key) {
        OPAL_MODEX_RECV_VALUE_OPTIONAL(rc, key, &name, &object, OPAL_BYTE_OBJECT);
    }
    void *bytes = OPAL_SUCCESS == rc ? object->bytes : NULL;
    free(object);
    free(key);
    return bytes;
}

void opal_common_timed_compat_offer_nonce(void)
{
}

uint64_t opal_common_timed_compat_nonce(void)
{
    /* mpirun draws this key at random for each job. */
    const char *key = getenv("OMPI_MCA_orte_precondition_transports");
    return NULL == key ? 0 : timed_hash_bytes(0, key, strlen(key));
}

#else

#    include "opal/mca/pmix/pmix-internal.h"

#    define NONCE_KEY "btl.timed.nonce"

void opal_common_timed_compat_remove_at_exit(char *path)
{
    opal_pmix_register_cleanup(path, false, false, false);
}

void opal_common_timed_compat_offer(const char *key, const char *text)
{
    pmix_value_t value = {.type = PMIX_STRING, .data.string = (char *) text};

    PMIx_Put(PMIX_GLOBAL, key, &value);
}

char *opal_common_timed_compat_fetch(const char *key)
{
    pmix_proc_t first = opal_process_info.myprocid;
    pmix_info_t optional = {.key = PMIX_OPTIONAL, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value = NULL;
    char *text = NULL;

    first.rank = 0;
    if (PMIX_SUCCESS == PMIx_Get(&first, key, &optional, 1, &value)) {
        text = PMIX_STRING == value->type ? strdup(value->data.string) : NULL;
        PMIX_VALUE_RELEASE(value);
    }
    return text;
}

#    define OFFSET_KEY PMIX_NPROC_OFFSET
#    define SIZE_KEY PMIX_JOB_SIZE

/* Returns a value to be released, or NULL. A rank has all that is known of its own job. */
static pmix_value_t *ask_launcher(opal_jobid_t jobid, pmix_rank_t rank, const char *key)
{
    pmix_info_t cached = {.key = PMIX_OPTIONAL, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_info_t at_once = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_proc_t proc = {.rank = rank};
    pmix_value_t *value = NULL;

    if (OPAL_SUCCESS != opal_pmix_convert_jobid(proc.nspace, jobid)) {
        return NULL;
    }
    const pmix_info_t *how = jobid == OPAL_PROC_MY_NAME.jobid ? &cached : &at_once;
    return PMIX_SUCCESS == PMIx_Get(&proc, key, how, 1, &value) ? value : NULL;
}

static bool job_number(opal_jobid_t jobid, const char *key, uint32_t *number)
{
    pmix_value_t *value = ask_launcher(jobid, PMIX_RANK_WILDCARD, key);

    if (NULL == value) {
        return false;
    }
    const bool is_number = PMIX_PROC_RANK == value->type || PMIX_UINT32 == value->type;
    if (is_number) {
        *number = PMIX_PROC_RANK == value->type ? value->data.rank : value->data.uint32;
    }
    PMIX_VALUE_RELEASE(value);
    return is_number;
}

bool opal_common_timed_compat_job_ancestor(opal_jobid_t jobid, opal_jobid_t *ancestor)
{
    pmix_value_t *value = ask_launcher(jobid, 0, PMIX_PARENT_ID);

    if (NULL == value) {
        return false;
    }
    const bool is_known
        = PMIX_PROC == value->type && NULL != value->data.proc
          && OPAL_SUCCESS == opal_pmix_convert_nspace(ancestor, value->data.proc->nspace);
    PMIX_VALUE_RELEASE(value);
    return is_known;
}

char *opal_common_timed_compat_host_of(opal_vpid_t vpid)
{
    pmix_value_t *value = ask_launcher(OPAL_PROC_MY_NAME.jobid, vpid, PMIX_HOSTNAME);
    char *host = NULL;

    if (NULL != value) {
        host = PMIX_STRING == value->type ? strdup(value->data.string) : NULL;
        PMIX_VALUE_RELEASE(value);
    }
    return host;
}

static bool has_full_exchange(void)
{
    return !opal_pmix_base_async_modex && opal_pmix_collect_all_data;
}

void *opal_common_timed_compat_peek_bytes(const mca_base_component_t *component,
                                          opal_process_name_t name)
{
    void *bytes = NULL;
    size_t count = 0;
    int rc;

    /* The launcher then has it already, but neither an optional nor an immediate fetch finds it. */
    if (has_full_exchange() && name.jobid == OPAL_PROC_MY_NAME.jobid) {
        return opal_common_timed_compat_fetch_bytes(component, name);
    }
    OPAL_MODEX_RECV_OPTIONAL(rc, component, &name, &bytes, &count);
    return OPAL_SUCCESS == rc && count > 0 ? bytes : NULL;
}

void opal_common_timed_compat_offer_nonce(void)
{
    char nonce[24];

    /* Without a full exchange, only some ranks would learn it. */
    if (has_full_exchange()) {
        (void) snprintf(nonce, sizeof(nonce), "%lld",
                        (long long) timed_clock_read_ns(CLOCK_REALTIME));
        opal_common_timed_compat_offer(NONCE_KEY, nonce);
    }
}

uint64_t opal_common_timed_compat_nonce(void)
{
    char *text = opal_common_timed_compat_fetch(NONCE_KEY);
    const uint64_t nonce = NULL == text ? 0 : strtoull(text, NULL, 10);

    free(text);
    return nonce;
}

#endif

bool opal_common_timed_compat_job_offset(opal_jobid_t jobid, uint32_t *offset)
{
    return job_number(jobid, OFFSET_KEY, offset);
}

bool opal_common_timed_compat_job_size(opal_jobid_t jobid, uint32_t *size)
{
    return job_number(jobid, SIZE_KEY, size);
}

void *opal_common_timed_compat_fetch_bytes(const mca_base_component_t *component,
                                           opal_process_name_t name)
{
    void *bytes = NULL;
    size_t count = 0;
    int rc;

    OPAL_MODEX_RECV(rc, component, &name, &bytes, &count);
    return OPAL_SUCCESS == rc && count > 0 ? bytes : NULL;
}
