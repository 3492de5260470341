/* The names of communicators. Each rank names its own, and the first to do so is followed. */
#ifndef TIMED_COMM_NAMES_H
#define TIMED_COMM_NAMES_H

#include "opal/timed/map.h"
#include "opal/timed/record.h"
#include "opal/timed/status.h"

/* Names beyond this many are passed over, so that a job that never stops naming costs no more. */
#define TIMED_MAX_COMM_NAMES 65536

/* Zeroed, it knows of none. */
typedef struct {
    timed_map_t by_id;
    struct timed_given_name *newest;
    size_t count;
    uint32_t plain_id;
    char plain[16];
} timed_comm_names_t;

/* Takes a NAME record. `first_half` is the rank's to keep between its records. */
void timed_comm_names_add(timed_comm_names_t *names, int32_t rank, const timed_record_t *record,
                          timed_record_name_t *first_half);

/* Takes the names that a status page shows, for communicators that have none yet. */
void timed_comm_names_add_page(timed_comm_names_t *names, const timed_status_page_t *page);

/* The name that the application has given it by now, valid until `names` is cleared, or NULL. */
const char *timed_comm_names_given(const timed_comm_names_t *names, uint32_t id);

/* That name, or else one made from the id, valid until the next call. Empty for 0. */
const char *timed_comm_names_get(timed_comm_names_t *names, uint32_t id);

void timed_comm_names_clear(timed_comm_names_t *names);

#endif
