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

void *opal_common_timed_compat_fetch_bytes(const mca_base_component_t *component,
                                           opal_process_name_t name)
{
    void *bytes = NULL;
    size_t count = 0;
    int rc;

    OPAL_MODEX_RECV(rc, component, &name, &bytes, &count);
    return OPAL_SUCCESS == rc && count > 0 ? bytes : NULL;
}
