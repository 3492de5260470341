/* timed_reader_set_since(): passes over the records that no wanted row needs. */
#include "reader/state.h"

#include "opal/timed/block.h"
#include "opal/timed/clock.h"

#include <sys/param.h>

/* Beyond the clocks' known errors, no message seems to arrive this long before it was sent. */
#define SKEW_NS TIMED_NS_PER_MS
#define UNKNOWN_SKEW_NS TIMED_NS_PER_S

/* Instants and errors from a file are held to this, so that sums of a few cannot overflow. */
#define MAX_NS (INT64_MAX / 4)

static int64_t skew_ns(const timed_reader_t *reader)
{
    int64_t most_ns = 0;

    for (size_t i = 0; i < reader->count; i++) {
        const int64_t error_ns = reader->tracks[i]->clock.error_ns;
        most_ns = MAX(most_ns, error_ns < 0 ? UNKNOWN_SKEW_NS : MIN(error_ns, MAX_NS / 4));
    }
    return SKEW_NS + 2 * most_ns;
}

/* Returns TIMED_RESTARTS_* for the selected tables, or 0 if they need every record. */
static unsigned restarts_needed(const timed_joins_t *joins)
{
    /* A promise depends on all the gaps before it. */
    if (0 != (joins->selected & 1U << TIMED_TABLE_GAPS)) {
        return 0;
    }
    return (0 != (joins->selected & 1U << TIMED_TABLE_CALLS) ? TIMED_RESTARTS_CALLS : 0)
           | (NULL != joins->fragments ? TIMED_RESTARTS_FRAGMENTS : 0)
           | (NULL != joins->messages ? TIMED_RESTARTS_MESSAGES : 0);
}

/* The latest instant on a rank's own clock that is no later than one on the reader's timeline. */
static int64_t on_own_clock(const timed_track_t *track, int64_t instant_ns)
{
    int64_t low_ns = 0;

    for (int64_t step_ns = MAX_NS + 1; step_ns > 0; step_ns /= 2) {
        low_ns += timed_track_correct(track, low_ns + step_ns) <= instant_ns ? step_ns : 0;
    }
    return low_ns;
}

void timed_reader_skip_to_since(timed_reader_t *reader)
{
    const unsigned tables = restarts_needed(&reader->joins);

    if (reader->since_is_from_start
        && __builtin_add_overflow(reader->since_ns, timed_reader_job(reader)->start_ns,
                                  &reader->since_ns)) {
        reader->since_ns = INT64_MAX;
    }
    if (!timed_reader_is_recorded(reader) || 0 == tables || reader->since_ns <= 0) {
        return;
    }
    /*
     * A message with an instant before `early_ns` began too early at both ends. Any other comes
     * after every rank's restart in the merge.
     */
    const int64_t margin_ns = skew_ns(reader);
    const int64_t early_ns = reader->since_ns - margin_ns;
    uint64_t skipped = 0;

    for (size_t i = 0; i < reader->count; i++) {
        timed_stream_t *stream = reader->tracks[i]->stream;
        stream->ops->look(stream, !reader->follow);
        skipped += stream->ops->skip_to_time(
            stream, on_own_clock(reader->tracks[i], early_ns - margin_ns), tables);
    }
    reader->joined_records = skipped;
    if (skipped > 0 && NULL != reader->joins.messages) {
        timed_messages_ignore_before(reader->joins.messages, early_ns);
    }
}
