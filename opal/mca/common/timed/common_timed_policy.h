/* The policies of btl_timed_rails: how bulk data is split over the rails to a peer. */
#ifndef OPAL_COMMON_TIMED_POLICY_H
#define OPAL_COMMON_TIMED_POLICY_H

#include <stddef.h>
#include <stdint.h>

/* What a policy knows of a rail. */
typedef struct {
    double claimed;    /* The bandwidth that its BTL claims, in Mbit/s; at least 1. */
    double measured;   /* What it has delivered lately, in bytes a nanosecond; or 0. */
    uint32_t distance; /* From the rank's cores: 0 if it is on their NUMA node, or nobody knows. */
} opal_common_timed_rail_facts_t;

typedef struct {
    const char *name;
    /* The weight of rails[i], on any scale. NULL leaves Open MPI's weights alone. */
    double (*weigh)(const opal_common_timed_rail_facts_t *rails, size_t count, size_t i);
} opal_common_timed_policy_t;

/* The first is the default, and the last has no name. */
extern const opal_common_timed_policy_t opal_common_timed_policies[];

#endif
