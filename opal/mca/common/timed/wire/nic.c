/* A NIC's own clock. We only use hardware stamps that are switched on: PTP may own the setting. */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/ptp_clock.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLOCK_SAMPLES 3

/* By the route's index. */
static struct {
    int fd;
    bool is_open;
} clocks[TIMED_MAX_ROUTES];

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

/*
 * Most cards hold one stamp at a time, or a few, and skip whatever asks while those are taken.
 * ptp4l would lose its own to ours. These drivers get one with each packet's completion.
 */
static bool stamps_every_packet(const char *interface)
{
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};

    return ask_device(interface, SIOCETHTOOL, &info)
           && (0 == strcmp("mlx4_en", info.driver) || 0 == strcmp("mlx5_core", info.driver));
}

/* Opens the NIC's clock if the device stamps what it sends, or says why not. */
static bool open_clock(uint8_t route, const char *interface)
{
    struct ethtool_ts_info info = {.cmd = ETHTOOL_GET_TS_INFO};
    struct hwtstamp_config config = {0};
    char why[128] = "it has no hardware stamps";
    int fd = -1;

    if (ask_device(interface, SIOCETHTOOL, &info) && info.phc_index >= 0
        && 0 != (info.so_timestamping & SOF_TIMESTAMPING_TX_HARDWARE)) {
        char path[32];
        (void) snprintf(path, sizeof(path), "/dev/ptp%d", info.phc_index);
        if (!stamps_every_packet(interface)) {
            (void) snprintf(why, sizeof(why),
                            "its card may hold few stamps at a time, which PTP needs");
        } else if (!ask_device(interface, SIOCGHWTSTAMP, &config)
                   || HWTSTAMP_TX_OFF == config.tx_type) {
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
    clocks[route].fd = fd;
    clocks[route].is_open = fd >= 0;
    return fd >= 0;
}

static void close_clocks(void)
{
    for (int route = 0; route < TIMED_MAX_ROUTES; route++) {
        if (clocks[route].is_open) {
            close(clocks[route].fd);
            clocks[route].is_open = false;
        }
    }
}

static int64_t ptp_ns(struct ptp_clock_time time)
{
    return time.sec * TIMED_NS_PER_S + time.nsec;
}

static bool clock_shift(uint8_t route, int64_t *shift_ns)
{
    /* The answer has a reading of the wall clock on each side of each reading of the NIC's. */
    struct ptp_sys_offset offset = {.n_samples = CLOCK_SAMPLES};
    int64_t narrowest_ns = INT64_MAX;

    if (0 != ioctl(clocks[route].fd, PTP_SYS_OFFSET, &offset)) {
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

static int64_t time_of(const struct sock_extended_err *error, const struct scm_timestamping *times)
{
    return SCM_TSTAMP_SND == error->ee_info ? timed_timespec_ns(times->ts[2]) : 0;
}

const opal_common_timed_wire_source_t opal_common_timed_wire_nic = {
    .stamp = TIMED_STAMP_NIC,
    .option = "nic",
    .flags
    = SOF_TIMESTAMPING_TX_HARDWARE | SOF_TIMESTAMPING_RAW_HARDWARE | SOF_TIMESTAMPING_OPT_TX_SWHW,
    .time_of = time_of,
    .open = open_clock,
    .clock_shift = clock_shift,
    .close = close_clocks,
};
