/* Reads the kernel's small files, for ranks and gate alike. Nothing here allocates. */
#ifndef TIMED_PROCFS_H
#define TIMED_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads the start of a file, and terminates it. Returns false, and no text, if there is none. */
bool timed_read_text(char *text, size_t size, const char *path_format, ...)
    __attribute__((format(printf, 3, 4)));

/* The number that DIRECTORY/NAME starts with, or -1. */
int64_t timed_read_number(const char *directory, const char *name);

/* Gives each line of a file to `take`. One of over 4 kB comes in pieces. */
void timed_read_lines(const char *path, void (*take)(void *context, char *line), void *context);

/* What the scheduler has counted for a thread since it began. */
typedef struct {
    int32_t id;
    int64_t run_ns;
    int64_t wait_ns; /* It could run, and had no core. A wait is added when it ends. */
} timed_thread_t;

/* `directory` is the thread's in /proc. Returns false if the kernel does not count. */
bool timed_thread_read(const char *directory, timed_thread_t *thread);

/*
 * Gives `take` the threads of a process, which is the caller's if `pid` is 0. It leaves out
 * `spared`, and any that has asked to run only on idle cores. Returns false if no thread could be
 * read.
 */
bool timed_threads_read(int32_t pid, int32_t spared,
                        void (*take)(void *context, const timed_thread_t *thread), void *context);

/* Over all of the host's cores, since it started. */
typedef struct {
    int64_t busy_ns;
    int64_t idle_ns;
    int64_t stolen_ns; /* By the hypervisor. It is no part of the others. */
} timed_core_times_t;

/* They are 0 if it returns false. */
bool timed_core_times_read(timed_core_times_t *times);

#endif
