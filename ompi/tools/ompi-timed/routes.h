/* Sums up a rank's routes as lists, separated by commas. The caller frees each. */
#ifndef ROUTES_H
#define ROUTES_H

#include <timed.h>

/* The NUMA node of each of its rails, in their order, with "?" for one that is not known. */
char *routes_numa(timed_reader_t *reader, const timed_rank_t *rank);

/* The modules' own names for their devices, such as libfabric's provider and domain. */
char *routes_devices(timed_reader_t *reader, const timed_rank_t *rank);

/* The rails that timed_reader_rails() calls distant. */
char *routes_distant(timed_reader_t *reader, const timed_rank_t *rank);

#define DISTANT_FINDING "rank %d sends through %s, on another NUMA node than its cores"
#define DISTANT_REMEDY "Try '--mca btl_timed_rails numa', or bind the rank nearer."

#endif
