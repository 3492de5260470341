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

char *opal_common_timed_compat_fetch_of(const char *key, opal_process_name_t name)
{
    char *text = NULL;
    int rc;

    OPAL_MODEX_RECV_VALUE_OPTIONAL(rc, key, &name, &text, OPAL_STRING);
    return OPAL_SUCCESS == rc ? text : NULL;
}

bool opal_common_timed_compat_job_offset(uint32_t *offset)
{
    opal_process_name_t job = {.jobid = OPAL_PROC_MY_NAME.jobid, .vpid = OPAL_VPID_WILDCARD};
    int rc;

    OPAL_MODEX_RECV_VALUE_OPTIONAL(rc, OPAL_PMIX_NPROC_OFFSET, &job, &offset, OPAL_UINT32);
    return OPAL_SUCCESS == rc;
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

/* Returns a value to be released, or NULL. */
static pmix_value_t *get(const char *key, opal_process_name_t name)
{
    pmix_info_t optional = {.key = PMIX_OPTIONAL, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value = NULL;
    pmix_proc_t proc;

    OPAL_PMIX_CONVERT_NAME(&proc, &name);
    return PMIX_SUCCESS == PMIx_Get(&proc, key, &optional, 1, &value) ? value : NULL;
}

char *opal_common_timed_compat_fetch_of(const char *key, opal_process_name_t name)
{
    pmix_value_t *value = get(key, name);
    char *text = NULL;

    if (NULL != value) {
        text = PMIX_STRING == value->type ? strdup(value->data.string) : NULL;
        PMIX_VALUE_RELEASE(value);
    }
    return text;
}

bool opal_common_timed_compat_job_offset(uint32_t *offset)
{
    pmix_value_t *value = get(PMIX_NPROC_OFFSET,
                              (opal_process_name_t){OPAL_PROC_MY_NAME.jobid, OPAL_VPID_WILDCARD});
    if (NULL == value) {
        return false;
    }
    /* Launchers differ in which of the two they give. */
    const bool is_number = PMIX_PROC_RANK == value->type || PMIX_UINT32 == value->type;
    if (is_number) {
        *offset = PMIX_PROC_RANK == value->type ? value->data.rank : value->data.uint32;
    }
    PMIX_VALUE_RELEASE(value);
    return is_number;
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

char *opal_common_timed_compat_fetch(const char *key)
{
    return opal_common_timed_compat_fetch_of(key,
                                             (opal_process_name_t){OPAL_PROC_MY_NAME.jobid, 0});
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
