/* btl_timed_watchdog: the helper says where a rank is stuck, from the status page alone. */
#ifndef OPAL_COMMON_TIMED_WATCHDOG_H
#define OPAL_COMMON_TIMED_WATCHDOG_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

void opal_common_timed_watchdog_look(int64_t now_ns);
void opal_common_timed_watchdog_close(void);

#pragma GCC visibility pop

#endif
