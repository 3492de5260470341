/* Is half way through its work for 0.7 s, or on a terminal until a file named `go` exists. */
#include "ompi/tools/ompi-timed/progress.h"

#include <unistd.h>

int main(void)
{
    progress_begin("Working");
    for (int i = 0; 1 == isatty(STDERR_FILENO) ? 0 != access("go", F_OK) : i < 70; i++) {
        progress_update(0.5);
        usleep(10000);
    }
    progress_end();
    return 0;
}
