/* The stamp that the kernel's core takes, on every device, as a packet enters the device's queue.
 */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/sources.h"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define LARGEST_PACKET_BYTES 65536

/* Stacked devices give one for each layer. The first counts, as for a retransmission. */
static int64_t time_of(const struct sock_extended_err *error, const struct scm_timestamping *times)
{
    return SCM_TSTAMP_SCHED == error->ee_info ? timed_timespec_ns(times->ts[0]) : 0;
}

/*
 * A socket is charged for a packet, by more than its bytes, until the driver lets go of it. One
 * that a full queue refused has been stamped all the same, and counts as unsent again.
 */
static uint64_t waiting_bytes(int fd)
{
    uint32_t memory[SK_MEMINFO_VARS];
    socklen_t length = sizeof(memory);
    int unsent = 0;

    if (0 != ioctl(fd, SIOCOUTQNSD, &unsent)
        || 0 != getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &length)) {
        return UINT64_MAX;
    }
    return (uint64_t) memory[SK_MEMINFO_WMEM_ALLOC]
           + (uint64_t) (unsent < LARGEST_PACKET_BYTES ? unsent : LARGEST_PACKET_BYTES);
}

const opal_common_timed_wire_source_t opal_common_timed_wire_queued = {
    .stamp = TIMED_STAMP_QUEUED,
    .flags = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_SOFTWARE,
    .time_of = time_of,
    .waiting_bytes = waiting_bytes,
};
