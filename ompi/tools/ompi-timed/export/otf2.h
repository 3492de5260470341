/*
 * What the parts of the OTF2 writer share. Events are written first, a rank at a time, and the
 * definitions then describe what they referred to. Any error of libotf2 exits.
 */
#ifndef EXPORT_OTF2_H
#define EXPORT_OTF2_H

#include "names.h"
#include "trace.h"

#include <otf2/otf2.h>

/* Its members are the ranks that were seen to use it. */
typedef struct {
    uint32_t id;
    uint32_t name;
    int64_t named_ns; /* The latest name holds. */
    uint64_t *members;
    uint32_t member_count;
} otf2_comm_t;

typedef struct {
    OTF2_LocationRef ref;
    uint64_t events;
} otf2_location_t;

/* A rank's first location has its number. */
#define LOCATION_OF(rank, lane) ((uint64_t) (lane) << 32 | (uint32_t) (rank))

enum {
    ATTRIBUTE_SEQUENCE,
    ATTRIBUTE_TO_WIRE,
    ATTRIBUTE_COUNT,
    ATTRIBUTE_UNRETURNED,
    ATTRIBUTE_API, /* These three are strings. Each of the trace's texts is the one of its number.
                    */
    ATTRIBUTE_FUNCTION,
    ATTRIBUTE_SITE,
};

/* The references of regions and communicators are their indexes. */
typedef struct {
    timed_trace_t *trace;
    OTF2_Archive *archive;
    otf2_location_t *locations;
    size_t location_count;
    names_t region_names;
    OTF2_RegionRole *region_roles;
    names_t comm_ids;
    otf2_comm_t *comms;
} otf2_t;

/* Exits after a failure of libotf2, for which it has not already reported a cause. */
_Noreturn void otf2_fail(void);

static inline void otf2_check(OTF2_ErrorCode code)
{
    if (OTF2_SUCCESS != code) {
        otf2_fail();
    }
}

static inline void *otf2_must(void *handle)
{
    if (NULL == handle) {
        otf2_fail();
    }
    return handle;
}

void otf2_write_events(otf2_t *otf2, int32_t rank);

void otf2_write_definitions(otf2_t *otf2);

#endif
