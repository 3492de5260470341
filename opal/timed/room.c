#include "opal/timed/room.h"

#include "opal/timed/ring_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Some file systems have no size, and some do not tell it. */
static bool has_limit(int fd, struct statvfs *about)
{
    return 0 == fstatvfs(fd, about) && about->f_blocks > 0 && about->f_frsize > 0;
}

static bool is_ring_of(const char *name, const timed_ring_owner_t *owner)
{
    const size_t length = NULL == owner ? 0 : strlen(owner->job);

    name += strlen(TIMED_RING_PREFIX);
    if (NULL == owner || 0 != strncmp(name, owner->job, length) || '.' != name[length]) {
        return false;
    }
    const long long rank = strtoll(name + length + 1, NULL, 10);
    return rank >= owner->first_rank && rank - owner->first_rank < owner->ranks;
}

int timed_ring_room_measure(const char *dir, const timed_ring_owner_t *owner,
                            timed_ring_room_t *room)
{
    DIR *listing = NULL;
    struct statvfs space;
    struct stat about;

    *room = (timed_ring_room_t){.free_bytes = UINT64_MAX, .block_bytes = 1};
    if (0 != statvfs(dir, &space)) {
        return -errno;
    }
    if (0 == space.f_blocks || 0 == space.f_frsize) {
        return 0;
    }
    room->free_bytes = (uint64_t) space.f_bavail * space.f_frsize;
    room->block_bytes = space.f_frsize;
    /* A directory may be open to writers and closed to listing. */
    listing = opendir(dir);
    if (NULL == listing) {
        return 0;
    }
    for (const struct dirent *entry; NULL != (entry = readdir(listing));) {
        if (0 == strncmp(entry->d_name, TIMED_RING_PREFIX, strlen(TIMED_RING_PREFIX))
            && 0 == fstatat(dirfd(listing), entry->d_name, &about, AT_SYMLINK_NOFOLLOW)) {
            *(is_ring_of(entry->d_name, owner) ? &room->own_bytes : &room->other_bytes)
                += (uint64_t) about.st_blocks * DEV_BSIZE;
        }
    }
    closedir(listing);
    return 0;
}

static uint64_t file_bytes(const timed_ring_room_t *room, uint64_t capacity)
{
    return roundup(timed_ring_bytes(capacity) + timed_ring_site_table_bytes(capacity)
                       + timed_ring_sample_bytes(capacity),
                   room->block_bytes);
}

/*
 * Open MPI's segments and shared windows are sparse files. They look small now, and a rank dies of
 * SIGBUS if their pages cannot be had later. So all rings together get a sixteenth of the first GiB
 * that is not otherwise in use, and half of the rest.
 */
uint64_t timed_ring_room_capacity(const timed_ring_room_t *room, int host_ranks, uint64_t wanted)
{
    if (UINT64_MAX == room->free_bytes) {
        return wanted;
    }
    const uint64_t usable = room->free_bytes + room->own_bytes + room->other_bytes;
    const uint64_t small = MIN(usable, GIB);
    const uint64_t share = small / 16 + (usable - small) / 2;
    const uint64_t each = (share - MIN(share, room->other_bytes)) / (uint64_t) MAX(host_ranks, 1);
    uint64_t capacity = wanted;

    /* Half is left for the next job, unless this one has asked for large rings or cannot shrink. */
    while (capacity > TIMED_MIN_RING_RECORDS
           && file_bytes(room, capacity)
                  > (capacity > TIMED_DEFAULT_RING_RECORDS ? each : each / 2)) {
        capacity /= 2;
    }
    return file_bytes(room, capacity) <= each ? capacity : 0;
}

void timed_disk_room_init(timed_disk_room_t *room, int fd, int writers)
{
    struct statvfs space;

    *room = (timed_disk_room_t){.writers = MAX(writers, 1)};
    if (has_limit(fd, &space)) {
        const uint64_t half_free = (uint64_t) space.f_bavail * space.f_frsize / 2;
        /* Without this floor, one job after another would halve what is free. */
        const uint64_t tenth = (uint64_t) space.f_blocks * space.f_frsize / 10;
        room->reserve_bytes = MAX(MIN(half_free, 16 * GIB), MIN(tenth, 256 * MIB));
    }
}

bool timed_disk_room_take(timed_disk_room_t *room, int fd, uint64_t bytes)
{
    struct statvfs space;

    /* On a parallel file system each look is a request to its servers. */
    if (bytes > room->granted_bytes) {
        const uint64_t free_bytes
            = has_limit(fd, &space) ? (uint64_t) space.f_bavail * space.f_frsize : UINT64_MAX;
        const uint64_t spare = free_bytes - MIN(free_bytes, room->reserve_bytes);
        if (bytes > spare) {
            return false;
        }
        room->granted_bytes = MAX(bytes, MIN(spare / 2 / (uint64_t) room->writers, 16 * MIB));
    }
    room->granted_bytes -= bytes;
    return true;
}
