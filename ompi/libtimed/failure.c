#include "failure.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char *cause(int code)
{
    switch (-code) {
    case ESRCH:
        return "no job found";
    case ENOTUNIQ:
        return "there are several jobs";
    case EAGAIN:
        return "no job came in time";
    case EBADMSG:
        return "it is corrupt, cut short or not one of timed's files";
    case EPROTONOSUPPORT:
        return "it is in a newer format than this release of timed reads";
    case ESTALE:
        return "it shrank while it was being read";
    case EEXIST:
        return "this rank of the job is recorded already";
    case EMFILE:
        return "too many open files, as each running rank takes one";
    default:
        return strerror(-code);
    }
}

int timed_fail(timed_failure_t *failure, int code, const char *path)
{
    if (0 == failure->code) {
        failure->code = code;
        (void) snprintf(failure->text, sizeof(failure->text), "%s: %s", path, cause(code));
    }
    return code;
}
