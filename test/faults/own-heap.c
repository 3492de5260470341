/*
 * Preloaded into a rank, it writes to the file `own-heap` the most bytes that the component's code
 * held on the heap at once. Open MPI's own use varies too much to show a small leak.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_BLOCKS = 4096
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void __libc_free(void *memory);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Only the main thread's are reported. */
static _Thread_local struct {
    struct {
        void *memory;
        size_t size;
    } blocks[MAX_BLOCKS];
    size_t count;
    size_t bytes;
    size_t most;
} own;

static void *note(void *memory, size_t size, const void *caller)
{
    Dl_info code;

    if (NULL != memory && 0 != dladdr(caller, &code)
        && NULL != strstr(code.dli_fname, "_timed.so")) {
        if (MAX_BLOCKS == own.count) {
            abort();
        }
        own.blocks[own.count].memory = memory;
        own.blocks[own.count++].size = size;
        own.bytes += size;
        own.most = own.bytes > own.most ? own.bytes : own.most;
    }
    return memory;
}

static void forget(const void *memory)
{
    for (size_t i = 0; i < own.count; i++) {
        if (memory == own.blocks[i].memory) {
            own.bytes -= own.blocks[i].size;
            own.blocks[i] = own.blocks[--own.count];
            return;
        }
    }
}

void *malloc(size_t size)
{
    return note(__libc_malloc(size), size, __builtin_return_address(0));
}

void *calloc(size_t nmemb, size_t size)
{
    return note(__libc_calloc(nmemb, size), nmemb * size, __builtin_return_address(0));
}

void *realloc(void *ptr, size_t size)
{
    forget(ptr);
    return note(__libc_realloc(ptr, size), size, __builtin_return_address(0));
}

void free(void *ptr)
{
    forget(ptr);
    __libc_free(ptr);
}

static __attribute__((destructor)) void report(void)
{
    FILE *file = 0 == own.most ? NULL : fopen("own-heap", "w");
    if (NULL != file) {
        (void) fprintf(file, "%zu\n", own.most);
        (void) fclose(file);
    }
}
