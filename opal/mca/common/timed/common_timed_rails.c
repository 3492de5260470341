#include "opal/mca/common/timed/common_timed_rails.h"

/* A slow rail keeps this share of the fastest one's data, to show when it has recovered. */
#define PROBE_SHARE 0.005

static double equal(const opal_common_timed_rail_facts_t *rails, size_t count, size_t i)
{
    (void) count;
    return rails[i].part;
}

/* A rail that has not been measured yet counts as the fastest. */
static double measured(const opal_common_timed_rail_facts_t *rails, size_t count, size_t i)
{
    double best = 0;
    for (size_t k = 0; k < count; k++) {
        best = rails[k].measured > best ? rails[k].measured : best;
    }
    if (0 == rails[i].measured) {
        return 0 == best ? rails[i].claimed : best;
    }
    return rails[i].measured > PROBE_SHARE * best ? rails[i].measured : PROBE_SHARE * best;
}

static double numa(const opal_common_timed_rail_facts_t *rails, size_t count, size_t i)
{
    for (size_t k = 0; k < count; k++) {
        if (rails[k].distance < rails[i].distance) {
            return 0;
        }
    }
    return rails[i].claimed;
}

const opal_common_timed_policy_t opal_common_timed_policies[] = {
    {"stock", NULL}, {"equal", equal}, {"measured", measured}, {"numa", numa}, {0},
};
