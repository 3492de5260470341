#include "source/failure.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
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
    case EALREADY:
        return "it is a copy of a rank's file that is read";
    case ENODATA:
        return "it is empty";
    case EHOSTUNREACH:
        return "no host answers";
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

static uint64_t key_of(const char *path)
{
    return timed_hash_bytes(0, path, strlen(path));
}

bool timed_is_skipped(const timed_failure_t *failure, const char *path)
{
    return NULL != timed_map_get(&failure->skipped_paths, key_of(path));
}

static int add_skipped(timed_failure_t *failure, int code, const char *path)
{
    const size_t count = failure->skipped_paths.count;
    timed_skipped_t **list = reallocarray(failure->skipped, count + 1, sizeof(timed_skipped_t *));
    if (NULL == list) {
        return -ENOMEM;
    }
    failure->skipped = list;

    /* Its texts lie behind it. */
    const char *reason = cause(code);
    const size_t path_bytes = strlen(path) + 1;
    const size_t reason_bytes = strlen(reason) + 1;
    timed_skipped_t *file = malloc(sizeof(*file) + path_bytes + reason_bytes);
    if (NULL == file || 0 != timed_map_put(&failure->skipped_paths, key_of(path), file)) {
        free(file);
        return -ENOMEM;
    }
    char *texts = (char *) (file + 1);
    *file = (timed_skipped_t){.path = memcpy(texts, path, path_bytes),
                              .reason = memcpy(texts + path_bytes, reason, reason_bytes),
                              .error = code};
    list[count] = file;
    return 0;
}

void timed_skip(timed_failure_t *failure, int code, const char *path)
{
    if (-ENOMEM == code || -EMFILE == code || -ENFILE == code) {
        timed_fail(failure, code, path);
    } else if (!timed_is_skipped(failure, path) && 0 != add_skipped(failure, code, path)) {
        timed_fail(failure, -ENOMEM, path);
    }
}

const timed_skipped_t *timed_get_skipped(const timed_failure_t *failure, size_t index)
{
    return index < failure->skipped_paths.count ? failure->skipped[index] : NULL;
}

void timed_failure_clear(timed_failure_t *failure)
{
    timed_map_clear(&failure->skipped_paths, free);
    free(failure->skipped);
    failure->skipped = NULL;
    failure->code = 0;
}
