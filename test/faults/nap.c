/* Preloaded, it makes a rank that waits sleep where it would yield, so that many can hang at once.
 */
#include <sched.h>
#include <unistd.h>

int sched_yield(void)
{
    return usleep(2000);
}
