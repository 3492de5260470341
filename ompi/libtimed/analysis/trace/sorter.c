#include "analysis/trace/sorter.h"

#include "analysis/trace/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The file is a sequence of sorted runs of this many items, of which the last may be shorter. */
#define RUN_ITEMS ((size_t) 1 << 18)

/* While they are merged, the runs share the memory in which they were sorted. */
typedef struct {
    timed_item_t *next;
    timed_item_t *end;
    uint64_t unread; /* Its first item that is only in the file. */
} run_t;

struct timed_sorter {
    const char *dir;
    int fd; /* -1 until a run is written. */
    timed_item_t *items;
    uint64_t added;
    run_t *runs;
    size_t window;       /* How many items of each run are read at once. */
    timed_heap_t firsts; /* Of each run, whose index is the note. */
};

static int compare(const void *left_item, const void *right_item)
{
    const timed_item_t *left = left_item;
    const timed_item_t *right = right_item;

    return left->track != right->track         ? TIMED_COMPARE(left->track, right->track)
           : left->begin_ns != right->begin_ns ? TIMED_COMPARE(left->begin_ns, right->begin_ns)
           : left->kind != right->kind         ? TIMED_COMPARE(left->kind, right->kind)
                                               : TIMED_COMPARE(left->serial, right->serial);
}

static int open_file(timed_sorter_t *sorter)
{
    char *path;

    if (asprintf(&path, "%s/timed-sort.XXXXXX", sorter->dir) < 0) {
        return -ENOMEM;
    }
    sorter->fd = mkostemp(path, O_CLOEXEC);
    const int rc = sorter->fd < 0 || 0 != unlink(path) ? -errno : 0;
    free(path);
    return rc;
}

static int write_run(timed_sorter_t *sorter, size_t count)
{
    const int rc = sorter->fd < 0 ? open_file(sorter) : 0;
    if (0 != rc) {
        return rc;
    }
    qsort(sorter->items, count, sizeof(timed_item_t), compare);
    for (const char *at = (char *) sorter->items, *end = (char *) &sorter->items[count];
         at < end;) {
        const ssize_t written = write(sorter->fd, at, (size_t) (end - at));
        if (written < 0 && EINTR != errno) {
            return -errno;
        }
        at += written < 0 ? 0 : written;
    }
    return 0;
}

timed_sorter_t *timed_sorter_new(const char *dir)
{
    timed_sorter_t *sorter = malloc(sizeof(*sorter));
    timed_item_t *items = calloc(RUN_ITEMS, sizeof(timed_item_t));

    if (NULL == sorter || NULL == items) {
        free(items);
        free(sorter);
        return NULL;
    }
    *sorter = (timed_sorter_t){.dir = dir, .fd = -1, .items = items, .firsts.compare = compare};
    return sorter;
}

int timed_sorter_add(timed_sorter_t *sorter, const timed_item_t *item)
{
    sorter->items[sorter->added++ % RUN_ITEMS] = *item;
    return 0 == sorter->added % RUN_ITEMS ? write_run(sorter, RUN_ITEMS) : 0;
}

static int offer_next(timed_sorter_t *sorter, size_t index)
{
    run_t *run = &sorter->runs[index];

    if (run->next == run->end) {
        const uint64_t limit = (index + 1) * RUN_ITEMS;
        const uint64_t left = (limit < sorter->added ? limit : sorter->added) - run->unread;
        const size_t count = left < sorter->window ? left : sorter->window;
        if (0 == count) {
            return 0;
        }
        run->next = sorter->items + index * sorter->window;
        run->end = run->next + count;
        const ssize_t bytes = pread(sorter->fd, run->next, count * sizeof(timed_item_t),
                                    run->unread * sizeof(timed_item_t));
        if ((ssize_t) (count * sizeof(timed_item_t)) != bytes) {
            return bytes < 0 ? -errno : -EIO;
        }
        run->unread += count;
    }
    return timed_heap_push(&sorter->firsts, run->next++, index);
}

int timed_sorter_sort(timed_sorter_t *sorter)
{
    const size_t runs = sorter->added / RUN_ITEMS + 1;
    const size_t rest = sorter->added % RUN_ITEMS;
    int rc = 0;

    sorter->runs = calloc(runs, sizeof(run_t));
    if (NULL == sorter->runs) {
        return -ENOMEM;
    }
    sorter->window = RUN_ITEMS / runs;
    if (1 == runs) {
        qsort(sorter->items, rest, sizeof(timed_item_t), compare);
        sorter->runs[0] = (run_t){sorter->items, sorter->items + rest, rest};
    } else {
        rc = write_run(sorter, rest);
    }
    for (size_t i = 0; 0 == rc && i < runs; i++) {
        sorter->runs[i].unread += i * RUN_ITEMS;
        rc = offer_next(sorter, i);
    }
    return rc;
}

const timed_item_t *timed_sorter_first(const timed_sorter_t *sorter)
{
    return 0 == sorter->firsts.count ? NULL : &sorter->firsts.entries[0].item;
}

int timed_sorter_drop_first(timed_sorter_t *sorter)
{
    return offer_next(sorter, timed_heap_pop(&sorter->firsts).note);
}

void timed_sorter_free(timed_sorter_t *sorter)
{
    if (sorter->fd >= 0) {
        close(sorter->fd);
    }
    free(sorter->firsts.entries);
    free(sorter->runs);
    free(sorter->items);
    free(sorter);
}
