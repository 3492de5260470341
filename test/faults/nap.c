/*
 * Preloaded, it makes a rank that waits sleep where it would yield, so that many can hang at once.
 * NAP_US says for how long.
 */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

int sched_yield(void)
{
    const char *length = getenv("NAP_US");

    return usleep(NULL == length ? 2000 : strtoul(length, NULL, 10));
}
