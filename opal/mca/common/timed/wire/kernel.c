/* The driver's stamp, taken as it hands a packet to the device. */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/sources.h"

/* A message that has the NIC's time is the NIC's. */
static int64_t time_of(const struct sock_extended_err *error, const struct scm_timestamping *times)
{
    return SCM_TSTAMP_SND == error->ee_info && 0 == timed_timespec_ns(times->ts[2])
               ? timed_timespec_ns(times->ts[0])
               : 0;
}

const opal_common_timed_wire_source_t opal_common_timed_wire_kernel = {
    .stamp = TIMED_STAMP_KERNEL,
    .marks_departure = true,
    .flags = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE,
    .time_of = time_of,
};
