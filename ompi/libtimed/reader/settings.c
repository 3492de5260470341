/* Makes and frees a reader, and takes its settings. */
#include "reader/state.h"

#include "source/hosts/hosts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

timed_reader_t *timed_reader_new(void)
{
    return calloc(1, sizeof(timed_reader_t));
}

void timed_reader_free(timed_reader_t *reader)
{
    if (NULL == reader) {
        return;
    }
    timed_link_join_free(reader->links);
    timed_reader_drop_tracks(reader);
    timed_hosts_free(reader->remote);
    timed_joins_clear(&reader->joins);
    timed_recorded_clear(&reader->recorded, true);
    timed_failure_clear(&reader->failure);
    free(reader->merge.entries);
    free(reader->tracks);
    free(reader->name);
    free(reader->dir);
    free(reader);
}

static int set_text(const timed_reader_t *reader, char **setting, const char *text)
{
    if (reader->open) {
        return -EBUSY;
    }
    char *copy = NULL;
    if (NULL != text && NULL == (copy = strdup(text))) {
        return -ENOMEM;
    }
    free(*setting);
    *setting = copy;
    return 0;
}

int timed_reader_set_dir(timed_reader_t *reader, const char *dir)
{
    return set_text(reader, &reader->dir, dir);
}

int timed_reader_add_source(timed_reader_t *reader, const char *path)
{
    if (reader->open) {
        return -EBUSY;
    }
    return NULL != reader->remote ? -EINVAL : timed_recorded_add_source(&reader->recorded, path);
}

int timed_reader_set_job(timed_reader_t *reader, const char *name)
{
    return set_text(reader, &reader->name, name);
}

int timed_reader_set_follow(timed_reader_t *reader, bool follow)
{
    if (reader->open) {
        return -EBUSY;
    }
    reader->follow = follow;
    return 0;
}

int timed_reader_set_names(timed_reader_t *reader, bool names)
{
    if (reader->open) {
        return -EBUSY;
    }
    reader->joins.sites.is_off = !names;
    return 0;
}

int timed_reader_set_frugal(timed_reader_t *reader, bool frugal)
{
    if (reader->open) {
        return -EBUSY;
    }
    reader->joins.frugal = frugal;
    return 0;
}

int timed_reader_set_since(timed_reader_t *reader, int64_t since_ns, bool from_start)
{
    if (reader->open) {
        return -EBUSY;
    }
    reader->has_since = true;
    reader->since_ns = since_ns;
    reader->since_is_from_start = from_start;
    return 0;
}

int timed_reader_select(timed_reader_t *reader, timed_table_t table)
{
    if (reader->open) {
        return -EBUSY;
    }
    if (TIMED_TABLE_RANKS == table) {
        reader->want_ranks = true;
        return 0;
    }
    if (TIMED_TABLE_LINKS == table) {
        reader->links = NULL != reader->links ? reader->links : timed_link_join_new();
        return NULL == reader->links ? -ENOMEM : 0;
    }
    return timed_joins_select(&reader->joins, table);
}
