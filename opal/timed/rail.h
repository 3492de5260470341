/*
 * A rail is a physical port, or a bond or a bridge with its ports. The component and the gate must
 * give it one name, whatever its alias.
 */
#ifndef TIMED_RAIL_H
#define TIMED_RAIL_H

#include <stdbool.h>
#include <stdint.h>

#define TIMED_RAIL_BYTES 32

/* The state of an RDMA port that is up. */
#define TIMED_PORT_ACTIVE 4

/*
 * Names the port behind a network interface, or an RDMA device as "mlx5_0" or "mlx5_0:2". Returns
 * false, and copies the name, if this host has no such device.
 */
bool timed_rail_of_device(const char *device, char rail[TIMED_RAIL_BYTES]);

/* Returns -1 if the rail's NUMA node is not known. */
int32_t timed_rail_numa_node(const char *rail);

/* Returns 1 for a device's port, or a bond or bridge that has one; 0 if it is virtual; or -1. */
int timed_rail_is_physical(const char *rail);

/* What its interface claims, in bytes a second, or -1. */
int64_t timed_rail_speed(const char *rail);

#endif
