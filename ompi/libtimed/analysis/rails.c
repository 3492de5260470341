/* What each rail carried, for each rank and for its host; how fast; and when it was free. */
#include "links.h"

/* A device's queue swallows less than this at once, so a shorter burst overstates its rate. */
#define BULK_BURST_BYTES (256 << 10)
#define MIN_BULK_BYTES (1 << 20)

static void end_burst(analysis_t *analysis, rail_t *rail)
{
    const mark_t mark = {.kind = TIMED_MARK_SENDING,
                         .from_ns = rail->burst.from_ns,
                         .to_ns = rail->burst.to_ns,
                         .amount = rail->burst.bytes};
    timed_rail_t *pub = &rail->pub;

    if (0 == mark.from_ns) {
        return;
    }
    pub->sending_ns += mark.to_ns - mark.from_ns;
    if (rail->burst.bytes >= BULK_BURST_BYTES && mark.to_ns > mark.from_ns) {
        pub->bulk_ns += mark.to_ns - mark.from_ns;
        pub->bulk_bytes += rail->burst.bytes;
        pub->rate = pub->bulk_bytes < MIN_BULK_BYTES
                        ? 0
                        : (double) pub->bulk_bytes / (double) pub->bulk_ns;
    }
    timed_timeline_mark(analysis, timed_timeline_rail_lane(analysis, rail), &mark, 1);
}

void timed_rails_add_fragment(analysis_t *analysis, use_t *use, const timed_fragment_t *fragment)
{
    rail_t *rail = (rail_t *) use->pub.rail;
    const bool data = TIMED_CLASS_DATA == fragment->class_;
    const bool stamped
        = TIMED_WIRE_KERNEL == fragment->wire_source || TIMED_WIRE_NIC == fragment->wire_source;
    /* Where nothing stamps the last byte, completion is the next best sign that it has left. */
    const int64_t left_ns
        = stamped ? fragment->wire_ns : MAX(fragment->wire_ns, fragment->complete_ns);
    int64_t from_ns = fragment->posted_ns;
    int64_t to_ns = left_ns;

    if (analysis->pub.windowed && spans_end(analysis, from_ns, fragment->wire_ns)
        && (0 != fragment->wire_ns || TIMED_STATUS_PENDING == fragment->status)) {
        use->pub.waiting_bytes += fragment->bytes;
    }
    if (from_ns < analysis->options.since_ns || !timed_analysis_admit(analysis, &from_ns, &to_ns)) {
        return;
    }
    use->row_fragments[data]++;
    use->row_bytes[data] += fragment->bytes;
    use->row_failed += TIMED_STATUS_FAILED == fragment->status;
    rail->pub.fragments++;
    rail->unstamped += !stamped;
    if (!rail->pub.network || to_ns != left_ns) {
        return;
    }
    timed_links_add_fragment(analysis, find_rank(analysis, fragment->rank), rail, fragment,
                             left_ns);
    if (from_ns > rail->burst.to_ns) {
        end_burst(analysis, rail);
        rail->burst.from_ns = from_ns;
        rail->burst.bytes = 0;
    }
    rail->burst.to_ns = MAX(rail->burst.to_ns, to_ns);
    rail->burst.bytes += fragment->bytes;
}

static rail_t *rail_of(analysis_t *analysis, const timed_gap_t *gap)
{
    host_t *host = timed_ranks_host(analysis, gap->host);
    return NULL == host ? NULL : timed_ranks_rail(analysis, &host->pub, gap->rail);
}

static void note_open_gap(const analysis_t *analysis, timed_rail_t *rail, const timed_gap_t *gap,
                          int64_t now_ns)
{
    const int64_t past_ns = MAX(now_ns - clamp_instant(analysis, gap->start_ns), 0);

    rail->in_gap = true;
    rail->promise_left_ns = gap->promised_ns > past_ns ? gap->promised_ns - past_ns : 0;
}

void timed_rails_add_gap(analysis_t *analysis, const timed_gap_t *gap)
{
    mark_t mark = {.kind = TIMED_MARK_GAP,
                   .from_ns = gap->start_ns,
                   .to_ns = (int64_t) ((uint64_t) gap->start_ns + (uint64_t) gap->length_ns),
                   .amount = (uint64_t) gap->promised_ns};
    rail_t *rail = rail_of(analysis, gap);
    int index = 0;

    if (NULL == rail) {
        return;
    }
    timed_rail_t *pub = &rail->pub;
    if (analysis->pub.windowed && spans_end(analysis, mark.from_ns, mark.to_ns)) {
        note_open_gap(analysis, pub, gap, analysis->pub.until_ns);
    }
    if (!pub->network || !timed_analysis_admit(analysis, &mark.from_ns, &mark.to_ns)) {
        return;
    }
    const int64_t length_ns = mark.to_ns - mark.from_ns;
    for (int64_t limit_ns = 10 * TIMED_MIN_GAP_NS;
         index < TIMED_GAP_CLASSES - 1 && length_ns >= limit_ns; limit_ns *= 10) {
        index++;
    }
    pub->gaps[index]++;
    pub->gap_ns[index] = add_capped(pub->gap_ns[index], length_ns);
    if (gap->promised_ns > 0) {
        const bool held = gap->promised_ns <= gap->length_ns;
        pub->promises++;
        pub->promises_held += held;
        pub->promised_ns
            = add_capped(pub->promised_ns, held ? MIN(gap->promised_ns, length_ns) : 0);
    }
    timed_timeline_mark(analysis, timed_timeline_rail_lane(analysis, rail), &mark, 1);
}

/* The rank keeps these totals itself, so lost records take nothing from them. */
static void take_totals(timed_rail_use_t *use, const timed_route_info_t *sum)
{
    for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
        raise_total(&use->sent_fragments[class_], sum->sent_fragments[class_]);
        raise_total(&use->sent_bytes[class_], sum->sent_bytes[class_]);
        raise_total(&use->received_fragments[class_], sum->received_fragments[class_]);
        raise_total(&use->received_bytes[class_], sum->received_bytes[class_]);
    }
    raise_total(&use->failed, sum->failed);
    use->waiting_bytes = sum->waiting_bytes;
}

void timed_rails_sample(analysis_t *analysis, rank_t *rank)
{
    timed_analysis_t *pub = &analysis->pub;
    timed_route_info_t sums[TIMED_MAX_RAILS];
    const size_t count = timed_reader_rails(pub->reader, rank->pub.row.index, sums);
    use_t *use;

    for (const timed_route_info_t *sum = sums;
         sum < sums + count && NULL != (use = timed_ranks_use(analysis, rank, sum->rail)); sum++) {
        const int64_t last_use_ns = clamp_instant(analysis, sum->last_use_ns);

        use->local = !sum->network;
        use->pub.rail->network |= sum->network;
        use->pub.rail->numa = sum->numa;
        use->pub.stamped = sum->stamped;
        use->pub.distant = sum->distant;
        ((rail_t *) use->pub.rail)->distant |= sum->distant;
        use->pub.used |= 0
                         != (sum->sent_bytes[0] | sum->sent_bytes[1] | sum->received_bytes[0]
                             | sum->received_bytes[1]);
        use->data_bytes = sum->sent_bytes[TIMED_CLASS_DATA];
        if (!pub->windowed) {
            take_totals(&use->pub, sum);
        }
        if (!pub->live) {
            pub->latest_ns = MAX(pub->latest_ns, last_use_ns);
        } else if (NULL != use->activity && !rank->pub.row.ended && sum->waiting_bytes > 0
                   && 0 != sum->last_use_ns) {
            /* A fragment has no row until it has left, and the rail is not idle meanwhile. */
            timed_activity_add_busy(analysis, use, MIN(last_use_ns, pub->now_ns), pub->now_ns);
        }
    }
}

static void refresh_use(const analysis_t *analysis, use_t *use)
{
    timed_rail_use_t *pub = &use->pub;
    uint64_t bytes = 0;

    /* A window has only rows, and the page in a killed rank's recording may be older than they. */
    if (!analysis->pub.live) {
        for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
            raise_total(&pub->sent_fragments[class_], use->row_fragments[class_]);
            raise_total(&pub->sent_bytes[class_], use->row_bytes[class_]);
        }
        raise_total(&pub->failed, use->row_failed);
    }
    for (int class_ = TIMED_CLASS_CONTROL; class_ <= TIMED_CLASS_DATA; class_++) {
        bytes += pub->sent_bytes[class_].total;
        pub->rail->sent_bytes[class_] += pub->sent_bytes[class_].total;
        end_period(&pub->sent_fragments[class_]);
        end_period(&pub->sent_bytes[class_]);
        end_period(&pub->received_fragments[class_]);
        end_period(&pub->received_bytes[class_]);
    }
    /* Bytes count as they leave, or one large post would be a spike and then nothing. */
    raise_total(&pub->moved_bytes,
                bytes - (analysis->pub.live ? MIN(pub->waiting_bytes, bytes) : 0));
    pub->rail->failed += pub->failed.total;
    end_period(&pub->moved_bytes);
    end_period(&pub->failed);
}

void timed_rails_refresh(analysis_t *analysis)
{
    timed_analysis_t *pub = &analysis->pub;
    const timed_gap_t *gap;

    EACH_HOST (host, analysis) {
        EACH_RAIL (each, host) {
            timed_rail_t *rail = &each->pub;
            rail->sent_bytes[TIMED_CLASS_CONTROL] = rail->sent_bytes[TIMED_CLASS_DATA] = 0;
            rail->failed = 0;
            if (!pub->windowed) {
                rail->in_gap = false;
                rail->promise_left_ns = 0;
            }
        }
    }
    EACH_RANK (rank, analysis) {
        EACH_USE (use, rank) {
            refresh_use(analysis, use);
        }
    }
    for (size_t i = 0; pub->live && NULL != (gap = timed_reader_open_gap(pub->reader, i)); i++) {
        rail_t *rail = rail_of(analysis, gap);
        if (NULL != rail) {
            rail->pub.watched = true;
            if (0 != gap->start_ns) {
                note_open_gap(analysis, &rail->pub, gap, pub->now_ns);
            }
        }
    }
}

void timed_rails_finish(analysis_t *analysis)
{
    EACH_HOST (host, analysis) {
        EACH_RAIL (rail, host) {
            end_burst(analysis, rail);
        }
    }
}
