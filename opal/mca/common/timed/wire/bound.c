/* A bound for bytes whose stamp was dropped: once they are acknowledged, they have left. */
#include "opal_config.h"

#include "opal/mca/common/timed/wire/sources.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

static bool has_all_left(int fd)
{
    int unacknowledged = -1;
    return 0 == ioctl(fd, SIOCOUTQ, &unacknowledged) && 0 == unacknowledged;
}

const opal_common_timed_wire_source_t opal_common_timed_wire_bound = {
    .stamp = TIMED_STAMP_SETTLED,
    .has_all_left = has_all_left,
};
