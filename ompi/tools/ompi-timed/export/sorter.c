#include "sorter.h"

#include "../progress.h"
#include "../tool.h"
#include "heap.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The file is a sequence of sorted runs of this many items, of which the last may be shorter. */
#define RUN_ITEMS ((size_t) 1 << 18)

/* While they are merged, the runs share the memory in which they were sorted. */
typedef struct {
    item_t *next;
    item_t *end;
    uint64_t unread; /* Its first item that is only in the file. */
} run_t;

struct sorter {
    const char *dir;
    FILE *file;
    item_t *items;
    uint64_t added;
    uint64_t taken;
    run_t *runs;
    size_t window; /* How many items of each run are read at once. */
    heap_t firsts; /* Of each run, whose index is the note. */
};

static int compare(const void *left_item, const void *right_item)
{
    const item_t *left = left_item;
    const item_t *right = right_item;

    return left->track != right->track         ? HEAP_COMPARE(left->track, right->track)
           : left->begin_ns != right->begin_ns ? HEAP_COMPARE(left->begin_ns, right->begin_ns)
           : left->kind != right->kind         ? HEAP_COMPARE(left->kind, right->kind)
                                               : HEAP_COMPARE(left->serial, right->serial);
}

static _Noreturn void fail(const sorter_t *sorter)
{
    const int error = errno;
    progress_end();
    say("cannot use a temporary file in %s: %s.", sorter->dir, strerror(error));
    exit(EXIT_FAILURE);
}

static void write_run(sorter_t *sorter, size_t count)
{
    if (NULL == sorter->file) {
        char *path = text_of("%s/ompi-timed-sort.XXXXXX", sorter->dir);
        const int fd = mkstemp(path);
        if (fd < 0 || 0 != unlink(path) || NULL == (sorter->file = fdopen(fd, "w+"))) {
            fail(sorter);
        }
        free(path);
    }
    qsort(sorter->items, count, sizeof(item_t), compare);
    if (count != fwrite(sorter->items, sizeof(item_t), count, sorter->file)
        || 0 != fflush(sorter->file)) {
        fail(sorter);
    }
}

sorter_t *sorter_new(const char *dir)
{
    sorter_t *sorter = must(calloc(1, sizeof(*sorter)));
    sorter->dir = dir;
    sorter->items = must(calloc(RUN_ITEMS, sizeof(item_t)));
    sorter->firsts.compare = compare;
    return sorter;
}

void sorter_add(sorter_t *sorter, const item_t *item)
{
    sorter->items[sorter->added++ % RUN_ITEMS] = *item;
    if (0 == sorter->added % RUN_ITEMS) {
        write_run(sorter, RUN_ITEMS);
    }
}

static void offer_next(sorter_t *sorter, size_t index)
{
    run_t *run = &sorter->runs[index];

    if (run->next == run->end) {
        const uint64_t limit = (index + 1) * RUN_ITEMS;
        const uint64_t left = (limit < sorter->added ? limit : sorter->added) - run->unread;
        const size_t count = left < sorter->window ? left : sorter->window;
        if (0 == count) {
            return;
        }
        run->next = sorter->items + index * sorter->window;
        run->end = run->next + count;
        errno = EIO; /* For a short read. */
        if ((ssize_t) (count * sizeof(item_t))
            != pread(fileno(sorter->file), run->next, count * sizeof(item_t),
                     run->unread * sizeof(item_t))) {
            fail(sorter);
        }
        run->unread += count;
    }
    heap_push(&sorter->firsts, run->next++, index);
}

static void begin_merge(sorter_t *sorter)
{
    const size_t runs = sorter->added / RUN_ITEMS + 1;
    const size_t rest = sorter->added % RUN_ITEMS;

    sorter->runs = must(calloc(runs, sizeof(run_t)));
    sorter->window = RUN_ITEMS / runs;
    if (1 == runs) {
        qsort(sorter->items, rest, sizeof(item_t), compare);
        sorter->runs[0] = (run_t){sorter->items, sorter->items + rest, rest};
    } else {
        write_run(sorter, rest);
    }
    for (size_t i = 0; i < runs; i++) {
        sorter->runs[i].unread += i * RUN_ITEMS;
        offer_next(sorter, i);
    }
}

bool sorter_take(sorter_t *sorter, uint32_t track, item_t *item)
{
    if (NULL == sorter->runs) {
        begin_merge(sorter);
    }
    if (0 == sorter->firsts.count || track != sorter->firsts.entries[0].item.track) {
        return false;
    }
    const heap_entry_t first = heap_pop(&sorter->firsts);
    *item = first.item;
    sorter->taken++;
    offer_next(sorter, first.note);
    return true;
}

double sorter_progress(const sorter_t *sorter)
{
    return 0 == sorter->added ? 1 : (double) sorter->taken / (double) sorter->added;
}

void sorter_free(sorter_t *sorter)
{
    if (NULL != sorter->file) {
        (void) fclose(sorter->file);
    }
    free(sorter->firsts.entries);
    free(sorter->runs);
    free(sorter->items);
    free(sorter);
}
