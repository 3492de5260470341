/* The kernel's stamp of the peer's acknowledgement. */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/sources.h"

static int64_t time_of(const struct sock_extended_err *error, const struct scm_timestamping *times)
{
    return SCM_TSTAMP_ACK == error->ee_info ? timed_timespec_ns(times->ts[0]) : 0;
}

const opal_common_timed_wire_source_t opal_common_timed_wire_ack = {
    .stamp = TIMED_STAMP_ACK,
    .option = "ack",
    .flags = SOF_TIMESTAMPING_TX_ACK | SOF_TIMESTAMPING_SOFTWARE,
    .time_of = time_of,
};
