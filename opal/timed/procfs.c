#include "opal/timed/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

bool timed_read_text(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    (void) vsnprintf(path, sizeof(path), path_format, arguments);
    va_end(arguments);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t bytes = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0) {
        close(fd);
    }
    text[bytes > 0 ? bytes : 0] = '\0';
    return bytes > 0;
}

int64_t timed_read_number(const char *directory, const char *name)
{
    char text[32];
    char *end;

    timed_read_text(text, sizeof(text), "%s/%s", directory, name);
    const int64_t number = strtoll(text, &end, 10);
    return end == text || number < 0 ? -1 : number;
}

void timed_read_lines(const char *path, void (*take)(void *context, char *line), void *context)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[4096];
    size_t kept = 0;

    for (ssize_t bytes; fd >= 0 && (bytes = read(fd, text + kept, sizeof(text) - 1 - kept)) > 0;) {
        char *line = text;

        text[kept + (size_t) bytes] = '\0';
        for (char *end; NULL != (end = strchr(line, '\n')); line = end + 1) {
            *end = '\0';
            take(context, line);
        }
        kept = strlen(line);
        if (sizeof(text) - 1 == kept) {
            take(context, line);
            kept = 0;
        }
        memmove(text, line, kept);
    }
    if (fd >= 0) {
        close(fd);
    }
}

/* The file has the time run, the time waited and the count of turns, which is 0 if none counts. */
bool timed_thread_read(const char *directory, timed_thread_t *thread)
{
    char text[80];
    char *field = text;

    timed_read_text(text, sizeof(text), "%s/schedstat", directory);
    thread->run_ns = strtoll(field, &field, 10);
    thread->wait_ns = strtoll(field, &field, 10);
    return strtoll(field, NULL, 10) > 0;
}

bool timed_threads_read(int32_t pid, int32_t spared,
                        void (*take)(void *context, const timed_thread_t *thread), void *context)
{
    _Alignas(struct dirent64) char entries[2048];
    char path[64] = "/proc/self/task";
    bool found = false;

    if (0 != pid) {
        (void) snprintf(path, sizeof(path), "/proc/%d/task", (int) pid);
    }
    const size_t length = strlen(path);
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (long bytes;
         fd >= 0 && (bytes = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0;) {
        for (long at = 0; at < bytes; at += ((const struct dirent64 *) (entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            timed_thread_t thread = {.id = (int32_t) strtol(name, NULL, 10)};

            (void) snprintf(path + length, sizeof(path) - length, "/%d", (int) thread.id);
            if (0 != thread.id && spared != thread.id && timed_thread_read(path, &thread)) {
                found = true;
                if (SCHED_IDLE != sched_getscheduler(thread.id)) {
                    take(context, &thread);
                }
            }
        }
    }
    if (fd >= 0) {
        close(fd);
    }
    return found;
}

/* The file starts "cpu USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ STEAL", in ticks. */
bool timed_core_times_read(timed_core_times_t *times)
{
    const int64_t tick_ns = 1000000000 / sysconf(_SC_CLK_TCK);
    char text[256];
    const bool found = timed_read_text(text, sizeof(text), "/proc/stat");
    char *field = text + strcspn(text, " ");

    *times = (timed_core_times_t){0};
    for (int i = 0; i < 8; i++) {
        *(7 == i             ? &times->stolen_ns
          : 3 == i || 4 == i ? &times->idle_ns
                             : &times->busy_ns)
            += strtoll(field, &field, 10) * tick_ns;
    }
    return found;
}
