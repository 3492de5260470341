/* Adds fragments, messages and samples to their links' meters. */
#include "links_meter.h"

#include <math.h>

/* A period begins about as long as a sample. */
#define FIRST_SHIFT 28

#define SLOWEST_CLASS_RATE 0.0005

/* TCP's shortest timeout is 200 ms, and a cgroup holds a rank for under 100 ms. */
#define STALL_NS 150000000

/* A shaper lets its bucket's bytes go at once. After this much of a backlog, it is empty. */
#define SUSTAINED_AFTER_NS 200000
#define SUSTAINED_AFTER_BYTES (256 << 10)

/* A message of one packet shows the latency. */
#define PROBE_BYTES 1400

/* A step in which an end was outside MPI for more than this share shows no rate. */
#define ATTENTIVE_SHARE 0.1

/* When this many fragments are kept, the oldest is measured by the calls that have returned. */
#define MAX_KEPT (1 << 16)

/* Some bytes on one leg. */
typedef struct {
    link_t *link;
    const rank_t *sender;
    const rank_t *receiver;
    int64_t from_ns;
    int64_t to_ns;
    int64_t needs_sender_ns; /* Until then it may move only while its sender is in MPI. */
    uint64_t bytes;
    bool stamped;
} transfer_t;

typedef struct kept_transfers {
    size_t taken;
    size_t added;
    transfer_t transfers[MAX_KEPT];
} kept_t;

static meter_t *meter_of(analysis_t *analysis, link_t *link)
{
    if (NULL == link || NULL != link->meter) {
        return NULL == link ? NULL : link->meter;
    }
    meter_t *meter = calloc(1, sizeof(*meter));
    if (NULL != meter) {
        meter->shift = FIRST_SHIFT;
    }
    allocated(analysis, NULL != meter);
    return link->meter = meter;
}

static period_t merged(const period_t *first, const period_t *second)
{
    union {
        period_t period;
        float sums[sizeof(period_t) / sizeof(float)];
    } both = {*first}, more = {*second};

    for (size_t i = 0; i < sizeof(both.sums) / sizeof(float); i++) {
        both.sums[i] += more.sums[i];
    }
    if (first->probes > 0 && second->probes > 0) {
        both.period.least_flight_ns = fminf(first->least_flight_ns, second->least_flight_ns);
    }
    return both.period;
}

static void widen(meter_t *meter)
{
    for (size_t i = 0; i < PERIODS; i++) {
        meter->periods[i] = i < PERIODS / 2
                                ? merged(&meter->periods[2 * i], &meter->periods[2 * i + 1])
                                : (period_t){0};
    }
    meter->shift++;
}

static int64_t offset_of(const analysis_t *analysis, int64_t at_ns)
{
    return MAX(clamp_instant(analysis, at_ns) - analysis->pub.since_ns, 0);
}

static period_t *period_at(const analysis_t *analysis, meter_t *meter, int64_t at_ns)
{
    const int64_t offset_ns = offset_of(analysis, at_ns);

    while (offset_ns >> meter->shift >= PERIODS) {
        widen(meter);
    }
    return &meter->periods[offset_ns >> meter->shift];
}

static void close_step(const analysis_t *analysis, meter_t *meter, leg_t leg)
{
    const step_t *step = &meter->steps[leg];

    if (0 == step->to_ns) {
        return;
    }
    period_t *period = period_at(analysis, meter, step->to_ns);
    gauge_t *gauge = &period->legs[leg];
    const double length_ns = (double) (step->to_ns - step->from_ns);
    const double net_ns = fmax(length_ns - step->absent_ns - step->allowed_ns, 0);
    int index = RATE_CLASSES - 1;

    while (index > 0 && step->bytes < SLOWEST_CLASS_RATE * (1 << 2 * (index - 1)) * net_ns) {
        index--;
    }
    gauge->bytes[index] += (float) step->bytes;
    gauge->ns[index] += (float) net_ns;
    gauge->busy_ns += (float) length_ns;
    if (net_ns >= STALL_NS) {
        gauge->stalled_ns += (float) net_ns;
        gauge->stalled_bytes += (float) step->bytes;
    }
    gauge->steps += net_ns > 0 ? 1 : 0;
    if (LEG_SENDING == leg && step->absent_ns <= ATTENTIVE_SHARE * length_ns
        && (step->from_ns - step->burst_ns >= SUSTAINED_AFTER_NS
            || step->burst_bytes + step->bytes >= SUSTAINED_AFTER_BYTES)) {
        period->sustained_bytes += (float) step->bytes;
        period->sustained_ns += (float) length_ns;
    }
}

static double outside_ns(const rank_t *rank, int64_t from_ns, int64_t to_ns)
{
    return (double) (to_ns - from_ns) > ORDINARY_NS && rank->pub.row.has_calls
               ? (double) timed_history_outside_ns(&rank->history, from_ns, to_ns)
               : 0;
}

static void feed(analysis_t *analysis, link_t *link, leg_t leg, const transfer_t *transfer,
                 double allowed_ns)
{
    meter_t *meter = meter_of(analysis, link);
    if (NULL == meter) {
        return;
    }
    step_t *step = &meter->steps[leg];
    period_t *period = period_at(analysis, meter, transfer->to_ns);

    period->stamped_bytes += transfer->stamped ? (float) transfer->bytes : 0;
    if (transfer->to_ns <= step->to_ns) {
        step->bytes += (double) transfer->bytes;
        return;
    }
    const bool follows = transfer->from_ns < step->to_ns;
    const int64_t from_ns = MAX(transfer->from_ns, step->to_ns);
    const int64_t written_ns = MIN(MAX(transfer->needs_sender_ns, from_ns), transfer->to_ns);

    close_step(analysis, meter, leg);
    *step = (step_t){.from_ns = from_ns,
                     .to_ns = transfer->to_ns,
                     .burst_ns = follows ? step->burst_ns : from_ns,
                     .bytes = (double) transfer->bytes,
                     .burst_bytes = follows ? step->burst_bytes + step->bytes : 0,
                     .absent_ns = outside_ns(transfer->sender, from_ns, written_ns),
                     .allowed_ns = allowed_ns};
    if (LEG_SENDING == leg) {
        period->writing_ns += (float) ((double) (written_ns - from_ns) - step->absent_ns);
        period->unread_ns += (float) outside_ns(transfer->receiver, from_ns, transfer->to_ns);
    }
}

/* A rail's pools take all of its links' transfers, and so show how far those shared it. */
static void add_transfer(analysis_t *analysis, leg_t leg, const transfer_t *transfer,
                         double allowed_ns)
{
    link_t *link = transfer->link;
    const rail_t *to
        = link->overflow ? timed_links_far_end(link->from, (host_t *) transfer->receiver->pub.host)
                         : link->to;

    if (!link->overflow) {
        feed(analysis, link, leg, transfer, allowed_ns);
    }
    feed(analysis, link->from->leaving, leg, transfer, allowed_ns);
    feed(analysis, NULL == to ? NULL : to->reaching, leg, transfer, allowed_ns);
}

static bool has_passed(const rank_t *rank, int64_t at_ns)
{
    return !rank->pub.row.has_calls || rank->left_mpi_ns >= at_ns;
}

static void measure_kept(analysis_t *analysis, size_t room, int64_t until_ns)
{
    kept_t *kept = analysis->kept_transfers;

    for (; NULL != kept && kept->taken < kept->added; kept->taken++) {
        const transfer_t *transfer = &kept->transfers[kept->taken % MAX_KEPT];
        if (kept->added - kept->taken <= room && transfer->from_ns >= until_ns
            && (double) (transfer->to_ns - transfer->from_ns) > ORDINARY_NS
            && !(has_passed(transfer->sender, MIN(transfer->needs_sender_ns, transfer->to_ns))
                 && has_passed(transfer->receiver, transfer->to_ns))) {
            break;
        }
        add_transfer(analysis, LEG_SENDING, transfer, ORDINARY_NS);
    }
}

void timed_links_measure_until(analysis_t *analysis, int64_t until_ns)
{
    measure_kept(analysis, MAX_KEPT, until_ns);
}

void timed_links_add_fragment(analysis_t *analysis, const rank_t *rank, rail_t *rail,
                              const timed_fragment_t *fragment, int64_t left_ns)
{
    const rank_t *peer = find_rank(analysis, fragment->peer);
    const bool get = TIMED_OP_GET == fragment->op;

    if (!has_part(analysis, TIMED_ANALYSIS_CAUSES) || NULL == peer
        || peer->pub.host == rank->pub.host) {
        return;
    }
    /* A get's bytes come from the peer, though it is this rank that must see them complete. */
    rail = get ? timed_links_far_end(rail, (host_t *) peer->pub.host) : rail;
    link_t *link = NULL == rail
                       ? NULL
                       : timed_links_get(analysis, rail, (host_t *) (get ? rank : peer)->pub.host);
    if (NULL == analysis->kept_transfers) {
        analysis->kept_transfers = calloc(1, sizeof(kept_t));
    }
    kept_t *kept = analysis->kept_transfers;
    if (!allocated(analysis, NULL != kept) || NULL == meter_of(analysis, link)) {
        return;
    }
    const uint64_t pair = (uint64_t) (uint32_t) fragment->rank << 32 | (uint32_t) fragment->peer;
    link->meter->pairs |= UINT64_C(1) << (timed_hash(pair) >> 58);
    kept->transfers[kept->added++ % MAX_KEPT] = (transfer_t){
        .link = link,
        .sender = rank,
        .receiver = get ? rank : peer,
        .from_ns = fragment->posted_ns,
        .to_ns = left_ns,
        .needs_sender_ns = 0 == fragment->complete_ns ? left_ns : fragment->complete_ns,
        .bytes = fragment->bytes,
        .stamped
        = TIMED_WIRE_KERNEL == fragment->wire_source || TIMED_WIRE_NIC == fragment->wire_source};
    measure_kept(analysis, MAX_KEPT - 1, 0);
}

static void add_probe(meter_t *meter, period_t *period, double flight_ns)
{
    period->least_flight_ns = 0 == period->probes++
                                  ? (float) flight_ns
                                  : fminf(period->least_flight_ns, (float) flight_ns);
    meter->least_flight_ns
        = 0 == meter->least_flight_ns ? flight_ns : fmin(meter->least_flight_ns, flight_ns);
}

void timed_links_add_message(analysis_t *analysis, const timed_message_t *message)
{
    const rank_t *sender = find_rank(analysis, message->message.sender);
    const rank_t *receiver = find_rank(analysis, message->message.receiver);
    link_t *link = timed_links_of(analysis, sender, receiver, message);
    const bool eager = TIMED_PROTOCOL_EAGER == message->protocol;
    const int64_t left_ns = 0 != message->wire_ns ? message->wire_ns : message->issued_ns;
    const int64_t end_ns
        = eager && 0 != message->arrived_ns ? message->arrived_ns : message->delivered_ns;
    meter_t *meter = meter_of(analysis, link);

    if (NULL == meter || 0 == left_ns || 0 == end_ns || 0 == message->recv_posted_ns
        || end_ns > analysis->pub.until_ns || sender->pub.row.clock_error_ns < 0
        || receiver->pub.row.clock_error_ns < 0) {
        return;
    }
    /* It may have been there long before the call that saw it. */
    const timed_past_call_t *call = timed_history_at(&receiver->history, end_ns - RANK_SKEW_NS);
    const int64_t looked_ns = NULL == call ? end_ns : MAX(call->begin_ns, message->recv_posted_ns);
    const bool seen_whole = looked_ns < end_ns && looked_ns - left_ns <= end_ns - looked_ns;
    const transfer_t flight = {.link = link,
                               .sender = sender,
                               .receiver = receiver,
                               .from_ns = MIN(MAX(left_ns, looked_ns), end_ns),
                               .to_ns = end_ns,
                               .needs_sender_ns = 0 == message->wire_ns ? message->complete_ns : 0,
                               .bytes = message->bytes};
    period_t *period = period_at(analysis, meter, end_ns);

    if (seen_whole && flight.from_ns >= meter->steps[LEG_FLIGHT].to_ns) {
        period->trips++;
        period->handshakes += eager || TIMED_PROTOCOL_UNKNOWN == message->protocol ? 0 : 1;
    }
    if (seen_whole && message->bytes <= PROBE_BYTES) {
        add_probe(meter, period, fmax((double) (end_ns - left_ns), 1));
    }
    /* The least flight holds the latency, and with it the error of the clocks. */
    add_transfer(analysis, LEG_FLIGHT, &flight,
                 ORDINARY_NS
                     + (meter->least_flight_ns > 0
                            ? meter->least_flight_ns
                            : (double) sender->pub.row.clock_error_ns
                                  + (double) receiver->pub.row.clock_error_ns));
}

static float known(int64_t value)
{
    return (float) MAX(value, 0);
}

/* Adds a row's sums to the periods that it covers, as if they were even within it. */
static void spread(analysis_t *analysis, link_t *link, const timed_link_t *row,
                   const period_t *sums)
{
    meter_t *meter = meter_of(analysis, link);
    const int64_t start_ns = clamp_instant(analysis, row->start_ns);
    const int64_t end_ns = MIN(start_ns + MIN(row->length_ns, MAX_RUN_NS), analysis->pub.until_ns);

    if (NULL == meter) {
        return;
    }
    period_at(analysis, meter, end_ns);
    for (int64_t at_ns = offset_of(analysis, start_ns); at_ns < offset_of(analysis, end_ns);) {
        period_t *period = &meter->periods[at_ns >> meter->shift];
        const int64_t edge_ns
            = MIN(((at_ns >> meter->shift) + 1) << meter->shift, offset_of(analysis, end_ns));
        union {
            period_t period;
            float sums[sizeof(period_t) / sizeof(float)];
        } part = {*sums};

        for (size_t i = 0; i < sizeof(part.sums) / sizeof(float); i++) {
            part.sums[i] *= (float) (edge_ns - at_ns) / (float) row->length_ns;
        }
        *period = merged(period, &part.period);
        at_ns = edge_ns;
    }
}

static void add_connections(analysis_t *analysis, rail_t *rail, host_t *peer,
                            const timed_link_t *row)
{
    link_t *link = timed_links_get(analysis, rail, peer);
    const rail_t *to = timed_links_far_end(rail, peer);
    const float segments = known(row->segments);
    const period_t sums = {.segments = segments,
                           .retransmits = known(row->retransmits),

                           .rtt_sum_ns = segments * known(row->rtt_ns),
                           .min_rtt_sum_ns = segments * known(row->min_rtt_ns),
                           .rate_sum = segments * known(row->rate) / 1e9F,
                           .tcp_busy_ns = known(row->busy_ns),
                           .window_limited_ns = known(row->window_limited_ns)};
    link_t *const takers[]
        = {link == rail->leaving ? NULL : link, rail->leaving, NULL == to ? NULL : to->reaching};

    for (size_t i = 0; i < sizeof(takers) / sizeof(takers[0]); i++) {
        if (NULL != meter_of(analysis, takers[i])) {
            takers[i]->sampled_bytes += (uint64_t) MAX(row->sent_bytes, 0);
            takers[i]->sampled |= row->retransmits >= 0;
            takers[i]->meter->knows_window |= row->busy_ns >= 0 && row->window_limited_ns >= 0;
            spread(analysis, takers[i], row, &sums);
        }
    }
}

static void add_rail(analysis_t *analysis, rail_t *rail, const timed_link_t *row)
{
    const float length_ns = (float) row->length_ns;

    rail->limit = row->shaped_rate > 0 ? (double) row->shaped_rate / 1e9 : rail->limit;
    rail->counts_errors |= row->errors >= 0;
    rail->counts_foreign |= row->foreign_bytes >= 0;
    spread(analysis, timed_links_leaving(analysis, rail), row,
           &(period_t){.foreign_bytes = known(row->foreign_sent_bytes),
                       .foreign_known_ns = row->foreign_sent_bytes >= 0 ? length_ns : 0,
                       .drops = known(row->queue_drops),
                       .port_waits = known(row->port_waits)});
    spread(analysis, timed_links_reaching(analysis, rail), row,
           &(period_t){.foreign_bytes = known(row->foreign_received_bytes),
                       .foreign_known_ns = row->foreign_received_bytes >= 0 ? length_ns : 0,
                       .drops = known(row->drops),
                       .errors = known(row->errors)});
}

/* Notes a port that is up, and how much anyone moved through it. */
static void add_port(analysis_t *analysis, host_t *host, const timed_link_t *row)
{
    port_t *port = NULL;

    for (size_t i = 0; NULL == port && i < host->port_count; i++) {
        port = 0 == strcmp(host->ports[i].name, row->rail) ? &host->ports[i] : NULL;
    }
    if (NULL == port) {
        if (host->port_count >= TIMED_MAX_RAILS
            || !APPEND(analysis, host->ports, host->port_count, (port_t){0})) {
            return;
        }
        port = &host->ports[host->port_count - 1];
        strncpy(port->name, row->rail, sizeof(port->name) - 1);
    }
    port->speed = row->speed;
    port->physical = row->physical;
    port->bytes += (double) known(row->rail_sent_bytes) + known(row->rail_received_bytes);
}

void timed_links_add_row(analysis_t *analysis, const timed_link_t *row)
{
    host_t *host = timed_ranks_host(analysis, row->host);
    host_t *peer = timed_ranks_host(analysis, row->peer_host);

    if (!has_part(analysis, TIMED_ANALYSIS_CAUSES) || NULL == host) {
        return;
    }
    add_port(analysis, host, row);
    EACH_RAIL (rail, host) {
        if (row->length_ns > 0 && 0 == strcmp(row->rail, rail->pub.name)) {
            if (NULL != peer && peer != host) {
                add_connections(analysis, rail, peer, row);
            }
            if (row->has_rail) {
                add_rail(analysis, rail, row);
            }
        }
    }
}

static void add_up(link_t *link)
{
    period_t all = {0};

    for (size_t i = 0; i < PERIODS; i++) {
        all = merged(&all, &link->meter->periods[i]);
    }
    link->meter->whole = all;
    link->bytes = (uint64_t) fmin(period_bytes(&all), 0x1p62);
    link->segments = (uint64_t) fmin(roundf(all.segments), 0x1p62);
    link->retransmits = (uint64_t) fmin(roundf(all.retransmits), 0x1p62);
    link->rtt_ns = all.segments > 0 ? (int64_t) fmin(all.rtt_sum_ns / all.segments, MAX_RUN_NS) : 0;
    link->rate = all.sustained_bytes >= MIN_SUSTAINED_BYTES && all.sustained_ns > 0
                     ? all.sustained_bytes / all.sustained_ns
                     : 0;
}

void timed_links_settle(analysis_t *analysis)
{
    int shift = FIRST_SHIFT;

    measure_kept(analysis, 0, 0);
    EACH_LINK (link, analysis) {
        if (NULL == meter_of(analysis, link)) {
            return;
        }
        close_step(analysis, link->meter, LEG_SENDING);
        close_step(analysis, link->meter, LEG_FLIGHT);
        shift = MAX(shift, link->meter->shift);
    }
    EACH_LINK (link, analysis) {
        while (link->meter->shift < shift) {
            widen(link->meter);
        }
    }
    EACH_LINK (link, analysis) {
        add_up(link);
        link->bytes = is_profiled(analysis) ? link->sampled_bytes : link->bytes;
    }
    analysis->link_period_ns = INT64_C(1) << shift;
}
