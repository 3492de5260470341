/* The policies of btl_timed_rails: how bulk data is split over the rails to a peer. */
#ifndef MCA_BTL_TIMED_POLICY_H
#define MCA_BTL_TIMED_POLICY_H

#include <stddef.h>
#include <stdint.h>

/* What a policy knows of a rail. */
typedef struct {
    double claimed;    /* The bandwidth that its BTL claims, in Mbit/s; at least 1. */
    double measured;   /* What it has delivered lately, in bytes a nanosecond; or 0. */
    uint32_t distance; /* From the rank's cores: 0 if it is on their NUMA node, or nobody knows. */
} mca_btl_timed_rail_facts_t;

typedef struct {
    const char *name;
    /* The weight of rails[i], on any scale. NULL leaves Open MPI's weights alone. */
    double (*weigh)(const mca_btl_timed_rail_facts_t *rails, size_t count, size_t i);
} mca_btl_timed_policy_t;

/* The first is the default, and the last has no name. */
extern const mca_btl_timed_policy_t mca_btl_timed_policies[];

#endif
