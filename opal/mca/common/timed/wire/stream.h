/* Places the kernel's 32-bit stamp keys in a socket's 64-bit stream of bytes. */
#ifndef TIMED_STREAM_H
#define TIMED_STREAM_H

#include <stdint.h>

/*
 * Returns the offset after the byte that `key` names, or 0 if that is known already: a
 * retransmission is stamped again. Key 0 is the byte at `origin`. Bytes up to `known` are accounted
 * for, and none beyond `posted` exists.
 */
static inline uint64_t timed_stream_place(uint32_t key, uint64_t origin, uint64_t known,
                                          uint64_t posted)
{
    /* What is retransmitted lies within a window behind, and TCP's window is at most 1 GiB. */
    const uint32_t window = UINT32_C(1) << 30;
    uint32_t ahead = (uint32_t) (origin + key + 1 - known);

    if (0 == ahead || ahead > UINT32_MAX - window || known + ahead > posted) {
        return 0;
    }
    return known + ahead;
}

#endif
