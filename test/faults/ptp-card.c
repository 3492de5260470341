/* Preloaded, it gives each interface the driver $DRIVER, with hardware stamps but no clock. */
#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    struct ifreq *argument = va_arg(arguments, struct ifreq *);
    va_end(arguments);
    void *answer = SIOCETHTOOL == request || SIOCGHWTSTAMP == request ? argument->ifr_data : NULL;

    if (SIOCGHWTSTAMP == request) {
        *(struct hwtstamp_config *) answer = (struct hwtstamp_config){.tx_type = HWTSTAMP_TX_ON};
    } else if (NULL != answer && ETHTOOL_GET_TS_INFO == *(__u32 *) answer) {
        *(struct ethtool_ts_info *) answer = (struct ethtool_ts_info){
            .so_timestamping = SOF_TIMESTAMPING_TX_HARDWARE, .phc_index = 999};
    } else if (NULL != answer && ETHTOOL_GDRVINFO == *(__u32 *) answer) {
        struct ethtool_drvinfo *info = answer;
        (void) snprintf(info->driver, sizeof(info->driver), "%s", getenv("DRIVER"));
    } else {
        return (int) syscall(SYS_ioctl, fd, request, argument);
    }
    return 0;
}
