/* A NIC's own clock. We only use hardware stamps that are switched on: PTP may own the setting. */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/ptp_clock.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLOCK_SAMPLES 3

static bool ask_device(const char *interface, unsigned long question, void *answer)
{
    struct ifreq request = {.ifr_data = answer};
    (void) snprintf(request.ifr_name, sizeof(request.ifr_name), "%.15s", interface);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return false;
    }
    bool answered = 0 == ioctl(fd, question, &request);
    close(fd);
    return answered;
}

int opal_common_timed_nic_open(const char *interface)
{
    struct ethtool_ts_info info = {.cmd = ETHTOOL_GET_TS_INFO};
    struct hwtstamp_config config = {0};
    char why[128] = "it has no hardware stamps";
    int fd = -1;

    if (ask_device(interface, SIOCETHTOOL, &info) && info.phc_index >= 0
        && 0 != (info.so_timestamping & SOF_TIMESTAMPING_TX_HARDWARE)) {
        char path[32];
        (void) snprintf(path, sizeof(path), "/dev/ptp%d", info.phc_index);
        if (!ask_device(interface, SIOCGHWTSTAMP, &config) || HWTSTAMP_TX_OFF == config.tx_type) {
            (void) snprintf(why, sizeof(why), "they are switched off (see hwstamp_ctl)");
        } else {
            fd = open(path, O_RDONLY | O_CLOEXEC);
            (void) snprintf(why, sizeof(why), "%s: %s", path, strerror(errno));
        }
    }
    /* The host's other ranks would say the same. */
    if (fd < 0 && 0 == opal_process_info.my_local_rank) {
        opal_common_timed_warn("btl_timed_wire=nic: using the kernel's stamps on %s, as %s.",
                               interface, why);
    }
    return fd;
}

static int64_t ptp_ns(struct ptp_clock_time time)
{
    return time.sec * TIMED_NS_PER_S + time.nsec;
}

bool opal_common_timed_nic_shift(int clock_fd, int64_t *shift_ns)
{
    /* The answer has a reading of the wall clock on each side of each reading of the NIC's. */
    struct ptp_sys_offset offset = {.n_samples = CLOCK_SAMPLES};
    int64_t narrowest_ns = INT64_MAX;

    if (0 != ioctl(clock_fd, PTP_SYS_OFFSET, &offset)) {
        return false;
    }
    for (size_t i = 0; i < CLOCK_SAMPLES; i++) {
        int64_t before_ns = ptp_ns(offset.ts[2 * i]);
        int64_t width_ns = ptp_ns(offset.ts[2 * i + 2]) - before_ns;
        if (width_ns < narrowest_ns) {
            narrowest_ns = width_ns;
            *shift_ns = before_ns + width_ns / 2 - ptp_ns(offset.ts[2 * i + 1]);
        }
    }
    *shift_ns += opal_common_timed.clock.epoch_offset_ns - timed_clock_wall_offset_ns();
    return true;
}
