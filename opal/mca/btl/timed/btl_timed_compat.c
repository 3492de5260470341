#include "opal_config.h"

#include "opal/mca/btl/timed/btl_timed_compat.h"

#include "opal/timed/clock.h"
#include "opal/timed/map.h"

#include "opal/util/proc.h"

#include <stdlib.h>
#include <string.h>

#if OPAL_MAJOR_VERSION < 5

#    include "opal/mca/pmix/pmix.h"

void mca_btl_timed_compat_remove_at_exit(char *path)
{
    if (NULL != opal_pmix.register_cleanup) {
        opal_pmix.register_cleanup(path, false, false, false);
    }
}

void mca_btl_timed_compat_offer_nonce(void)
{
}

uint64_t mca_btl_timed_compat_nonce(void)
{
    /* mpirun draws this key at random for each job. */
    const char *key = getenv("OMPI_MCA_orte_precondition_transports");
    return NULL == key ? 0 : timed_hash_bytes(0, key, strlen(key));
}

#else

#    include "opal/mca/pmix/pmix-internal.h"

#    define NONCE_KEY "btl.timed.nonce"

void mca_btl_timed_compat_remove_at_exit(char *path)
{
    opal_pmix_register_cleanup(path, false, false, false);
}

void mca_btl_timed_compat_offer_nonce(void)
{
    /* Without a full exchange, only some ranks would learn it. */
    if (0 == OPAL_PROC_MY_NAME.vpid && !opal_pmix_base_async_modex && opal_pmix_collect_all_data) {
        pmix_value_t nonce
            = {.type = PMIX_UINT64, .data.uint64 = (uint64_t) timed_clock_read_ns(CLOCK_REALTIME)};
        PMIx_Put(PMIX_GLOBAL, NONCE_KEY, &nonce);
    }
}

uint64_t mca_btl_timed_compat_nonce(void)
{
    pmix_proc_t first = opal_process_info.myprocid;
    pmix_info_t optional = {.key = PMIX_OPTIONAL, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_value_t *value = NULL;
    uint64_t nonce = 0;

    first.rank = 0;
    if (PMIX_SUCCESS == PMIx_Get(&first, NONCE_KEY, &optional, 1, &value)) {
        nonce = value->data.uint64;
        PMIX_VALUE_RELEASE(value);
    }
    return nonce;
}

#endif
