/* Gives ranks' call sites their names: from their recording, or from the programs on this machine.
 */
#ifndef TIMED_NAMES_H
#define TIMED_NAMES_H

#include "opal/timed/map.h"
#include "source/record_stream.h"

/* Sites that read alike are one of these, whatever their rank. No text is NULL. */
typedef struct {
    const char *api;
    const char *function;
    const char *site;
    bool has_line;
} timed_site_t;

/* What stands for a site that is not known. Its texts are empty. */
extern const timed_site_t timed_no_site;

/* What all ranks share. Zeroed, it is empty. Each map is by the hash of a text. */
typedef struct {
    timed_map_t sites;
    timed_map_t places;
    timed_map_t binaries;
    timed_map_t kept_files; /* Those that have been read. */
    bool is_off;            /* See timed_reader_set_names(). */
} timed_names_t;

/* One rank's sites by their numbers, as far as they have been asked for. Its owner frees `list`. */
typedef struct {
    const timed_site_t **list;
    size_t count;
} timed_rank_sites_t;

const timed_site_t *timed_names_find(timed_names_t *names, timed_rank_sites_t *known,
                                     const timed_stream_t *stream, unsigned number);

/* A site lasts until the names are cleared. Without memory it is timed_no_site. */
static inline const timed_site_t *timed_names_get(timed_names_t *names, timed_rank_sites_t *known,
                                                  const timed_stream_t *stream, unsigned number)
{
    if (number < known->count && NULL != known->list[number]) {
        return known->list[number];
    }
    return 0 == number ? &timed_no_site : timed_names_find(names, known, stream, number);
}

/*
 * Saves with a rank's recording, at `rank_path`, whatever names of the stream's sites it lacks.
 * The rest is as for timed_reader_keep_names().
 */
int timed_names_keep(timed_names_t *names, const timed_stream_t *stream, const char *rank_path,
                     bool waits);

void timed_names_clear(timed_names_t *names);

#endif
