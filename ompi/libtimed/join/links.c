/*
 * A host's ranks sample at the same multiples of the period, so a sample belongs to the period in
 * which its span begins. A period's rows are held until the next has been read, as that may show
 * bytes to be the job's.
 */
#include "join/links.h"

#include "join/foreign.h"
#include "opal/timed/map.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PERIOD_NS TIMED_SAMPLE_PERIOD_NS

/* A file's figures and instants are held to these, so that no sum overflows. */
#define MAX_FIGURE (INT64_C(1) << 48)
#define MAX_SUM (INT64_C(1) << 60)
#define MAX_INSTANT_NS (INT64_C(1) << 62)
#define MAX_RAILS 256

/* Ethernet's, IP's and TCP's, with time stamps. */
#define IPV4_HEADER_BYTES 66
#define IPV6_HEADER_BYTES 86

enum {
    OUT,
    IN,
};

/* Periods are kept in pairs: the one whose rows are held, and the one that is being read. */
enum {
    HELD,
    OPEN,
};

typedef struct {
    timed_track_t *track;
    timed_sample_t next; /* With `has_next`. It is on the reader's timeline. */
    uint64_t period;     /* That one's. */
    bool has_next;
    uint64_t lost;
    uint64_t first_whole_period; /* Samples of earlier ones may have been lost. */
} member_t;

typedef struct {
    bool is_sampled;
    bool is_watched; /* A rank reads the rail, so without a sample it did next to nothing. */
    bool hides_job;
    bool has_row;
    int64_t time_ns;
    timed_rail_counters_t grown;
    timed_traffic_t traffic[2];
    double rates[2];       /* The job's, in bytes a nanosecond. */
    double timed_rates[2]; /* Each of its parts, times how far into the period it was sampled. */
} rail_period_t;

typedef struct {
    char name[TIMED_RAIL_BYTES];
    int64_t speed;
    int64_t shaped_rate;
    int64_t shaped_burst_bytes;
    int32_t physical;
    bool has_unsampled; /* The job uses it without sockets, so its bytes there are not known. */
    const member_t *sampler;
    timed_rail_counters_t blank; /* 0 for the counters that it has, and the others unknown. */
    timed_foreign_t foreign[2];
    double resent_bytes; /* By other hosts, to this rail. It may have seen them twice. */
    rail_period_t periods[2];
} rail_t;

typedef struct {
    timed_link_t row;
    rail_t *rail;
    double rtt_sum_ns;
    bool is_saturated; /* A sum's times have outgrown their fields. */
} entry_t;

typedef struct {
    uint64_t number;
    bool exists;
    bool hides_job;
    int64_t start_ns;
    int64_t end_ns;
    entry_t *entries;
    size_t count;
    size_t capacity;
} period_t;

typedef struct {
    const char *name;
    member_t **members;
    size_t member_count;
    rail_t *rails[MAX_RAILS];
    size_t rail_count;
    uint64_t next_period; /* A sample that comes too late counts in this one. */
    int64_t ended_ns;
    period_t periods[2];
} host_t;

/* What is known of an address. */
typedef struct {
    const char *name; /* A host's, or else the address in words. */
    rail_t *rail;
} place_t;

struct timed_link_join {
    host_t **hosts; /* As the reader numbers them. */
    size_t host_count;
    size_t member_count;
    timed_map_t members_by_rank;
    timed_map_t places;
    timed_map_t texts;   /* Names of hosts that the source lacks, each once. */
    timed_map_t entries; /* Those of the open period. Each value is an index plus one. */
    int64_t complete_ns;
    bool is_last;
    int64_t due_ns; /* Nothing is to be done before. */
    size_t next_host;
    int64_t pass_ns; /* Hosts take turns at the periods that begin before this. */
    period_t ready;
    size_t given;
    bool out_of_memory;
    timed_cores_watcher_t *watcher;
    void *context;
};

timed_link_join_t *timed_link_join_new(void)
{
    return calloc(1, sizeof(timed_link_join_t));
}

void timed_link_join_watch_cores(timed_link_join_t *join, timed_cores_watcher_t *watcher,
                                 void *context)
{
    join->watcher = watcher;
    join->context = context;
}

void timed_link_join_free(timed_link_join_t *join)
{
    if (NULL == join) {
        return;
    }
    for (size_t i = 0; i < join->host_count; i++) {
        host_t *host = join->hosts[i];
        for (size_t k = 0; k < host->member_count; k++) {
            free(host->members[k]);
        }
        for (size_t k = 0; k < host->rail_count; k++) {
            free(host->rails[k]);
        }
        free(host->periods[HELD].entries);
        free(host->periods[OPEN].entries);
        free(host->members);
        free(host);
    }
    timed_map_clear(&join->members_by_rank, NULL);
    timed_map_clear(&join->places, free);
    timed_map_clear(&join->texts, free);
    timed_map_clear(&join->entries, NULL);
    free(join->ready.entries);
    free(join->hosts);
    free(join);
}

static void *kept(timed_link_join_t *join, void *memory)
{
    join->out_of_memory = join->out_of_memory || NULL == memory;
    return memory;
}

/* Puts new memory into a map, or frees it. */
static void *keep_in(timed_link_join_t *join, timed_map_t *map, uint64_t key, void *memory)
{
    if (NULL != memory && 0 != timed_map_put(map, key, memory)) {
        free(memory);
        memory = NULL;
    }
    return kept(join, memory);
}

static bool add_member(timed_link_join_t *join, timed_track_t *track)
{
    if (track->host == join->host_count) {
        host_t **hosts = reallocarray(join->hosts, join->host_count + 1, sizeof(host_t *));
        join->hosts = NULL == hosts ? join->hosts : hosts;
        if (NULL == hosts || NULL == (hosts[join->host_count] = calloc(1, sizeof(host_t)))) {
            return false;
        }
        hosts[join->host_count++]->name = track->stream->page->host;
    }
    host_t *host = join->hosts[track->host];
    member_t **members = reallocarray(host->members, host->member_count + 1, sizeof(member_t *));
    host->members = NULL == members ? host->members : members;
    if (NULL == members || NULL == (members[host->member_count] = calloc(1, sizeof(member_t)))) {
        return false;
    }
    member_t *member = members[host->member_count++];
    member->track = track;
    join->member_count++;
    return 0 == timed_map_put(&join->members_by_rank, (uint32_t) track->stream->page->rank, member);
}

int timed_link_join_look(timed_link_join_t *join, timed_track_t *const *tracks, size_t count,
                         int64_t complete_ns, bool is_last)
{
    while (join->member_count < count) {
        if (!add_member(join, tracks[join->member_count])) {
            join->out_of_memory = true;
            return -ENOMEM;
        }
    }
    join->complete_ns = complete_ns;
    join->is_last = is_last;
    join->due_ns = 0;
    return 0;
}

static int64_t on_timeline(const timed_track_t *track, int64_t instant_ns)
{
    return MIN(MAX(timed_track_correct(track, instant_ns), 1), MAX_INSTANT_NS);
}

static int64_t start_of(const host_t *host, uint64_t period)
{
    const timed_track_t *track = host->members[0]->track;
    return on_timeline(
        track, (int64_t) (period * PERIOD_NS + (uint64_t) track->stream->page->epoch_offset_ns));
}

/* All figures of RANK and RAIL samples are alike, but for a name and a mask. */
static void limit_figures(timed_sample_t *sample)
{
    const bool is_rail = TIMED_SAMPLE_RAIL == sample->type;
    const size_t first = is_rail ? offsetof(timed_sample_rail_t, speed) : 0;
    const size_t end = is_rail ? sizeof(timed_sample_rail_t)
                       : TIMED_SAMPLE_RANK == sample->type
                           ? offsetof(timed_sample_rank_t, unsampled_routes)
                           : 0;

    for (size_t i = first / sizeof(int64_t); i < end / sizeof(int64_t); i++) {
        const int64_t figure = (int64_t) sample->words[i];
        sample->words[i] = (uint64_t) MIN(MAX(figure, TIMED_UNKNOWN), MAX_FIGURE);
    }
}

/* A snapshot's sums all go to period 0, and are read only once they can change no more. */
static bool peek(const timed_link_join_t *join, member_t *member)
{
    timed_stream_t *stream = member->track->stream;
    timed_sample_t *sample = &member->next;

    if (!member->has_next && (join->is_last || !stream->is_snapshot)
        && (member->has_next = stream->ops->read_sample(stream, sample))) {
        member->period
            = stream->is_snapshot
                  ? 0
                  : ((uint64_t) sample->from_ns - (uint64_t) stream->page->epoch_offset_ns)
                        / PERIOD_NS;
        sample->from_ns = on_timeline(member->track, sample->from_ns);
        sample->time_ns = MAX(on_timeline(member->track, sample->time_ns), sample->from_ns);
        limit_figures(sample);
        if (member->lost != stream->lost_samples) {
            member->lost = stream->lost_samples;
            member->first_whole_period
                = member->period + 1 + (uint64_t) (sample->time_ns - sample->from_ns) / PERIOD_NS;
        }
    }
    return member->has_next;
}

/* Whether the rank may have sent or received in this period without a sample that says so. */
static bool is_blind(const member_t *member, uint64_t period)
{
    const timed_stream_t *stream = member->track->stream;

    return 0 == stream->page->sample_capacity || timed_status_hides_traffic(stream->page)
           || period < member->first_whole_period
           || (!member->has_next
               && (TIMED_CUT_NONE != stream->cut || TIMED_STATE_DEAD == stream->state
                   || member->lost != stream->lost_samples));
}

static rail_t *rail_named(timed_link_join_t *join, host_t *host, const char *name)
{
    for (size_t i = 0; i < host->rail_count; i++) {
        if (0 == strncmp(name, host->rails[i]->name, TIMED_RAIL_BYTES - 1)) {
            return host->rails[i];
        }
    }
    rail_t *rail = MAX_RAILS == host->rail_count ? NULL : kept(join, calloc(1, sizeof(*rail)));
    if (NULL != rail) {
        memcpy(rail->name, name, strnlen(name, TIMED_RAIL_BYTES - 1));
        rail->speed = rail->physical = TIMED_UNKNOWN;
        host->rails[host->rail_count++] = rail;
    }
    return rail;
}

/* Bytes whose rail is not known may be on any. */
static rail_t *rail_of_route(timed_link_join_t *join, host_t *host, const member_t *member,
                             unsigned route)
{
    const timed_status_page_t *page = member->track->stream->page;
    const char *name = route < page->route_count ? page->routes[route].rail : "";

    if ('\0' == *name || 0 == strcmp(TIMED_UNKNOWN_RAIL, name)) {
        host->periods[OPEN].hides_job = true;
        name = TIMED_UNKNOWN_RAIL;
    }
    return rail_named(join, host, name);
}

static place_t *place_at(timed_link_join_t *join, const timed_address_t *address)
{
    const uint64_t key = timed_hash_bytes(0, address, sizeof(*address));
    place_t *place = timed_map_get(&join->places, key);

    return NULL != place ? place : keep_in(join, &join->places, key, calloc(1, sizeof(*place)));
}

static const char *intern(timed_link_join_t *join, const char *text, size_t most)
{
    const uint64_t key = timed_hash_bytes(0, text, strnlen(text, most));
    const char *known = timed_map_get(&join->texts, key);

    return NULL != known ? known : keep_in(join, &join->texts, key, strndup(text, most));
}

static bool is_ipv4(const timed_address_t *address)
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    return 0 == memcmp(address->bytes, mapped, sizeof(mapped));
}

/* A rank is surer than an address, which several hosts may have. */
static const char *peer_host_of(timed_link_join_t *join, const host_t *host, const rail_t *rail,
                                const timed_sample_t *sample, place_t *there)
{
    const member_t *peer = timed_map_get(&join->members_by_rank, (uint32_t) sample->peer);
    const timed_address_t *address = &sample->link.there;
    char text[INET6_ADDRSTRLEN];

    if (NULL != peer || 0 == strcmp("lo", rail->name)) {
        return NULL == peer ? host->name : join->hosts[peer->track->host]->name;
    }
    if (NULL == there->name) {
        inet_ntop(is_ipv4(address) ? AF_INET : AF_INET6, address->bytes + 12 * is_ipv4(address),
                  text, sizeof(text));
        there->name = intern(join, text, sizeof(text));
    }
    return there->name;
}

static entry_t *append(timed_link_join_t *join, period_t *period, const host_t *host, rail_t *rail,
                       const char *peer_host)
{
    if (period->count == period->capacity) {
        entry_t *entries = reallocarray(period->entries, 2 * period->count + 2, sizeof(*entries));
        if (NULL == kept(join, entries)) {
            return NULL;
        }
        period->entries = entries;
        period->capacity = 2 * period->count + 2;
    }
    entry_t *entry = &period->entries[period->count++];
    *entry = (entry_t){.rail = rail,
                       .row = {.host = host->name,
                               .rail = rail->name,
                               .peer_host = peer_host,
                               .rate = TIMED_UNKNOWN,
                               .min_rtt_ns = TIMED_UNKNOWN,
                               .mss = TIMED_UNKNOWN,
                               .silent_ns = TIMED_UNKNOWN}};
    return entry;
}

static entry_t *entry_for(timed_link_join_t *join, host_t *host, rail_t *rail,
                          const char *peer_host)
{
    period_t *period = &host->periods[OPEN];
    const uint64_t key = timed_hash((uintptr_t) rail) + (uintptr_t) peer_host;
    const uintptr_t number = (uintptr_t) timed_map_get(&join->entries, key);

    if (0 != number) {
        return &period->entries[number - 1];
    }
    entry_t *entry = append(join, period, host, rail, peer_host);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is only a number. */
    if (NULL != entry && 0 != timed_map_put(&join->entries, key, (void *) period->count)) {
        join->out_of_memory = true;
    }
    return entry;
}

static int64_t figure(uint64_t value)
{
    return (int64_t) MIN(value, (uint64_t) MAX_FIGURE);
}

static void add(int64_t *sum, uint64_t more)
{
    *sum = MIN(*sum + figure(more), MAX_SUM);
}

static void add_sends(entry_t *entry, const timed_sample_t *sample)
{
    const timed_sample_link_t *link = &sample->link;
    timed_link_t *row = &entry->row;

    add(&row->sent_bytes, link->sent_bytes);
    add(&row->retransmits, link->retransmits);
    add(&row->segments, link->data_segments);
    add(&row->acked_bytes, link->acked_bytes);
    add(&row->unacked_bytes, link->unacked_bytes);
    add(&row->unsent_bytes, link->unsent_bytes);
    add(&row->broken, link->broken);
    entry->rtt_sum_ns += 1e3 * link->rtt_us * link->data_segments;
    entry->is_saturated |= UINT32_MAX == link->busy_us;
    row->busy_ns = MAX(row->busy_ns, INT64_C(1000) * link->busy_us);
    row->window_limited_ns = MAX(row->window_limited_ns, INT64_C(1000) * link->window_limited_us);
    row->backoff = MAX(row->backoff, link->backoff);
    row->mss = 0 == link->mss ? row->mss : MAX(row->mss, (int64_t) link->mss);
    if (0 != link->rate && figure(link->rate) > row->rate) {
        row->rate = figure(link->rate);
        row->rate_is_low = 0 != (sample->flags & TIMED_LINK_RATE_IS_LOW);
    }
    const int64_t min_rtt_ns = INT64_C(1000) * link->min_rtt_us;
    if (0 != min_rtt_ns && (row->min_rtt_ns < 0 || min_rtt_ns < row->min_rtt_ns)) {
        row->min_rtt_ns = min_rtt_ns;
    }
    if (0 != (link->unacked_bytes | link->unsent_bytes)) {
        row->silent_ns = MAX(row->silent_ns, INT64_C(1000000) * link->silent_ms);
    }
}

static void add_traffic(const host_t *host, rail_t *rail, int way, const timed_sample_t *sample)
{
    const timed_sample_link_t *link = &sample->link;
    const double segments = OUT == way ? link->sent_segments : link->received_segments;
    const int64_t bytes = OUT == way ? figure(link->sent_bytes) + figure(link->resent_bytes)
                                     : figure(link->received_bytes);
    const double rate = (double) bytes / (double) MAX(sample->time_ns - sample->from_ns, 1);
    rail_period_t *period = &rail->periods[OPEN];
    timed_traffic_t *traffic = &period->traffic[way];

    traffic->job += (double) bytes;
    traffic->job_segments += segments;
    traffic->job_headers
        += segments * (is_ipv4(&link->there) ? IPV4_HEADER_BYTES : IPV6_HEADER_BYTES);
    traffic->doubt += OUT == way ? (double) figure(link->unacked_bytes) : 0;
    period->rates[way] += rate;
    period->timed_rates[way]
        += rate * (double) (sample->time_ns - start_of(host, host->periods[OPEN].number));
    period->hides_job |= 0 != (sample->flags & TIMED_LINK_IS_INCOMPLETE);
}

static void add_link(timed_link_join_t *join, host_t *host, const member_t *member)
{
    const timed_sample_t *sample = &member->next;
    rail_t *out = rail_of_route(join, host, member, sample->route);
    rail_t *in = rail_of_route(join, host, member, sample->link.arrival_route);
    place_t *here = place_at(join, &sample->link.here);
    place_t *there = place_at(join, &sample->link.there);

    if (NULL == out || NULL == in || NULL == here || NULL == there) {
        return;
    }
    *here = (place_t){.name = host->name, .rail = in};
    const char *peer_host = peer_host_of(join, host, out, sample, there);
    entry_t *entry = NULL == peer_host ? NULL : entry_for(join, host, out, peer_host);
    if (NULL == entry) {
        return;
    }
    add_sends(entry, sample);
    if (0 != sample->link.received_bytes
        && NULL != (entry = entry_for(join, host, in, peer_host))) {
        add(&entry->row.received_bytes, sample->link.received_bytes);
    }
    add_traffic(host, out, OUT, sample);
    add_traffic(host, in, IN, sample);
    if (NULL != there->rail) {
        there->rail->resent_bytes += (double) figure(sample->link.resent_bytes);
    }
}

static void add_name(timed_link_join_t *join, const host_t *host, const timed_sample_t *sample)
{
    place_t *place = place_at(join, &sample->name.address);

    if (NULL != place && 0 != (sample->flags & TIMED_NAME_IS_OWN)) {
        place->name = host->name;
    } else if (NULL != place && NULL == place->name && '\0' != *sample->name.host) {
        place->name = intern(join, sample->name.host, sizeof(sample->name.host));
    }
}

/* An InfiniBand port counts the bytes of its network interface too, and an Ethernet port does not.
 */
static int64_t all_bytes(int64_t interface, int64_t port, uint16_t flags)
{
    return interface < 0 || port < 0 || 0 != (flags & TIMED_RAIL_PORTS_COUNT_IP)
               ? MAX(interface, port)
               : interface + port;
}

static void add_counter(int64_t *sum, int64_t *blank, int64_t grown)
{
    *blank = MIN(grown, 0);
    add(sum, (uint64_t) MAX(grown, 0));
}

/* The jobs of one run each have a rank that samples the host, and we listen to one at a time. */
static void add_rail(timed_link_join_t *join, host_t *host, const member_t *member)
{
    const timed_sample_t *sample = &member->next;
    const timed_rail_counters_t *grown = &sample->rail.grown;
    rail_t *rail = rail_named(join, host, sample->rail.name);

    if (NULL == rail
        || (NULL != rail->sampler && member != rail->sampler
            && !is_blind(rail->sampler, host->periods[OPEN].number))) {
        return;
    }
    rail_period_t *period = &rail->periods[OPEN];
    rail->sampler = 0 != (sample->flags & TIMED_RAIL_IS_LAST) ? NULL : member;
    rail->speed = sample->rail.speed;
    rail->shaped_rate = sample->rail.shaped_rate;
    rail->shaped_burst_bytes = sample->rail.shaped_burst_bytes;
    rail->physical = 0 != (sample->flags & TIMED_RAIL_IS_PHYSICAL)  ? 1
                     : 0 != (sample->flags & TIMED_RAIL_IS_VIRTUAL) ? 0
                                                                    : TIMED_UNKNOWN;
    period->is_sampled = true;
    period->time_ns = sample->time_ns;
#define ADD(counter, more) add_counter(&period->grown.counter, &rail->blank.counter, more)
    ADD(sent_bytes, all_bytes(grown->sent_bytes, grown->port_sent_bytes, sample->flags));
    ADD(received_bytes,
        all_bytes(grown->received_bytes, grown->port_received_bytes, sample->flags));
    ADD(sent_packets, grown->sent_packets);
    ADD(received_packets, grown->received_packets);
    ADD(drops, grown->drops);
    ADD(queue_drops, grown->queue_drops);
    ADD(errors, grown->errors);
    ADD(port_waits, grown->port_waits);
#undef ADD
}

static void add_rank(timed_link_join_t *join, host_t *host, const member_t *member)
{
    for (uint64_t routes = member->next.rank.unsampled_routes; 0 != routes; routes &= routes - 1) {
        rail_t *rail = rail_of_route(join, host, member, (unsigned) __builtin_ctzll(routes));
        if (NULL != rail) {
            rail->has_unsampled = true;
        }
    }
    if (NULL != join->watcher) {
        join->watcher(join->context, member->track->index, &member->next);
    }
}

static void add_sample(timed_link_join_t *join, host_t *host, const member_t *member)
{
    const timed_sample_t *sample = &member->next;
    period_t *period = &host->periods[OPEN];

    if (TIMED_SAMPLE_RANK == sample->type) {
        add_rank(join, host, member);
    } else if (TIMED_SAMPLE_NAME == sample->type) {
        add_name(join, host, sample);
    } else if (TIMED_SAMPLE_LINK == sample->type || TIMED_SAMPLE_RAIL == sample->type) {
        (TIMED_SAMPLE_LINK == sample->type ? add_link : add_rail)(join, host, member);
        period->start_ns = MIN(period->start_ns, sample->from_ns);
        period->end_ns = MAX(period->end_ns, sample->time_ns);
    }
}

static void close_rail_period(const host_t *host, rail_t *rail)
{
    rail_period_t *period = &rail->periods[OPEN];
    const uint64_t number = host->periods[OPEN].number;
    const double looked_ns = (double) (period->time_ns - start_of(host, number));

    period->is_watched
        = period->is_sampled || (NULL != rail->sampler && !is_blind(rail->sampler, number));
    period->traffic[OUT].rail = (double) period->grown.sent_bytes;
    period->traffic[OUT].rail_packets = (double) period->grown.sent_packets;
    period->traffic[IN].rail = (double) period->grown.received_bytes;
    period->traffic[IN].rail_packets = (double) period->grown.received_packets;
    period->traffic[IN].job += rail->resent_bytes;
    rail->resent_bytes = 0;
    for (int way = OUT; period->is_sampled && way <= IN; way++) {
        period->traffic[way].doubt
            += fabs(period->timed_rates[way] - period->rates[way] * looked_ns);
    }
}

static void read_period(timed_link_join_t *join, host_t *host, uint64_t number)
{
    period_t *period = &host->periods[OPEN];

    period->number = number;
    period->exists = true;
    period->hides_job
        = (int64_t) host->member_count < host->members[0]->track->stream->page->host_ranks;
    period->start_ns = INT64_MAX;
    period->end_ns = 0;
    for (size_t i = 0; i < host->member_count; i++) {
        member_t *member = host->members[i];
        for (; peek(join, member) && member->period <= number; member->has_next = false) {
            add_sample(join, host, member);
        }
        period->hides_job |= is_blind(member, number)
                             || member->track->stream->is_snapshot
                                    != host->members[0]->track->stream->is_snapshot;
    }
    for (size_t i = 0; i < host->rail_count; i++) {
        close_rail_period(host, host->rails[i]);
    }
    timed_map_clear(&join->entries, NULL);
    host->next_period = number + 1;
}

static int64_t if_known(bool known, int64_t value)
{
    return known ? value : TIMED_UNKNOWN;
}

static int64_t foreign_of(const host_t *host, rail_t *rail, int way)
{
    const rail_period_t *held = &rail->periods[HELD];

    if (!held->is_watched || held->hides_job || host->periods[HELD].hides_job || rail->has_unsampled
        || rail->blank.sent_bytes < 0 || rail->blank.received_bytes < 0) {
        rail->foreign[way] = (timed_foreign_t){0};
        return TIMED_UNKNOWN;
    }
    return (int64_t) fmin(timed_foreign_settle(&rail->foreign[way], &held->traffic[way],
                                               &rail->periods[OPEN].traffic[way]),
                          (double) MAX_SUM);
}

static void finish_row(const host_t *host, entry_t *entry)
{
    const period_t *period = &host->periods[HELD];
    rail_t *rail = entry->rail;
    rail_period_t *held = &rail->periods[HELD];
    timed_link_t *row = &entry->row;

    row->start_ns = period->start_ns;
    row->length_ns = period->end_ns - period->start_ns;
    row->rtt_ns = if_known(entry->rtt_sum_ns > 0,
                           (int64_t) (entry->rtt_sum_ns / (double) MAX(row->segments, 1)));
    if (rail->has_unsampled && '\0' == *row->peer_host) {
        row->sent_bytes = row->received_bytes = row->acked_bytes = row->segments = row->retransmits
            = row->busy_ns = row->window_limited_ns = row->unacked_bytes = row->unsent_bytes
            = row->backoff = row->broken = TIMED_UNKNOWN;
    }
    if (entry->is_saturated) {
        row->busy_ns = row->window_limited_ns = TIMED_UNKNOWN;
    }
    row->speed = rail->speed;
    row->shaped_rate = rail->shaped_rate;
    row->shaped_burst_bytes = rail->shaped_burst_bytes;
    row->physical = rail->physical;
    row->has_rail = !held->has_row && held->is_watched;
    held->has_row = true;
    row->foreign_sent_bytes = row->has_rail ? foreign_of(host, rail, OUT) : TIMED_UNKNOWN;
    row->foreign_received_bytes = row->has_rail ? foreign_of(host, rail, IN) : TIMED_UNKNOWN;
    row->foreign_bytes = if_known(row->foreign_sent_bytes >= 0,
                                  row->foreign_sent_bytes + row->foreign_received_bytes);
#define COUNTER(name) if_known(row->has_rail && 0 == rail->blank.name, held->grown.name)
    row->rail_sent_bytes = COUNTER(sent_bytes);
    row->rail_received_bytes = COUNTER(received_bytes);
    row->drops = COUNTER(drops);
    row->queue_drops = COUNTER(queue_drops);
    row->errors = COUNTER(errors);
    row->port_waits = COUNTER(port_waits);
#undef COUNTER
}

/* The held period's rows become those that are ready, and the open period is held. */
static void advance(timed_link_join_t *join, host_t *host)
{
    period_t *held = &host->periods[HELD];
    const period_t spare = {.entries = join->ready.entries, .capacity = join->ready.capacity};

    if (held->exists && 0 != held->end_ns) {
        held->start_ns = MAX(held->start_ns, host->ended_ns);
        held->end_ns = host->ended_ns
            = MAX(held->end_ns > held->start_ns ? held->end_ns : start_of(host, held->number + 1),
                  held->start_ns + 1);
        host->ended_ns = 0 == held->number ? 0 : host->ended_ns;
    }
    for (size_t i = 0; i < held->count; i++) {
        finish_row(host, &held->entries[i]);
    }
    for (size_t i = 0; i < host->rail_count; i++) {
        rail_t *rail = host->rails[i];
        entry_t *entry = rail->periods[HELD].is_sampled && !rail->periods[HELD].has_row
                             ? append(join, held, host, rail, "")
                             : NULL;
        if (NULL != entry) {
            finish_row(host, entry);
        }
        rail->periods[HELD] = rail->periods[OPEN];
        rail->periods[OPEN] = (rail_period_t){0};
    }
    join->ready = *held;
    join->given = 0;
    *held = host->periods[OPEN];
    host->periods[OPEN] = spare;
}

/* Finds the period of the host's next sample. Names wait for none, as other hosts' rows need them.
 */
static bool find_period(timed_link_join_t *join, host_t *host, uint64_t *number)
{
    *number = UINT64_MAX;
    for (size_t i = 0; i < host->member_count; i++) {
        member_t *member = host->members[i];
        for (; peek(join, member) && TIMED_SAMPLE_NAME == member->next.type;
             member->has_next = false) {
            add_name(join, host, &member->next);
        }
        *number = member->has_next ? MIN(*number, MAX(member->period, host->next_period)) : *number;
    }
    return UINT64_MAX != *number;
}

/* Does the host's next step if that is due by `pass_ns`. Returns when the one after it is due. */
static int64_t step(timed_link_join_t *join, host_t *host, bool *has_stepped)
{
    const period_t *held = &host->periods[HELD];
    uint64_t number;
    const bool can_read
        = find_period(join, host, &number) && start_of(host, number + 1) <= join->complete_ns;

    *has_stepped
        = held->exists
          && (can_read ? number > held->number + 1
                       : join->is_last || start_of(host, held->number + 2) <= join->complete_ns);
    if (!*has_stepped && can_read && start_of(host, number) <= join->pass_ns) {
        read_period(join, host, number);
        *has_stepped = true;
    }
    if (*has_stepped) {
        advance(join, host);
    }
    return can_read ? start_of(host, number) : INT64_MAX;
}

int timed_link_join_next(timed_link_join_t *join, int64_t until_ns, const timed_link_t **row)
{
    while (join->given == join->ready.count && !join->out_of_memory) {
        if (0 == join->next_host) {
            if (0 == join->host_count || INT64_MAX == join->due_ns || join->due_ns > until_ns) {
                return 0;
            }
            join->pass_ns = join->due_ns + PERIOD_NS / 2;
            join->due_ns = INT64_MAX;
        }
        bool has_stepped;
        const int64_t due_ns = step(join, join->hosts[join->next_host], &has_stepped);
        if (!has_stepped) {
            join->due_ns = MIN(join->due_ns, due_ns);
            join->next_host = (join->next_host + 1) % join->host_count;
        } else if (0 == join->next_host) {
            join->due_ns = join->pass_ns - PERIOD_NS / 2;
        }
    }
    if (join->out_of_memory) {
        return -ENOMEM;
    }
    *row = &join->ready.entries[join->given++].row;
    return 1;
}
