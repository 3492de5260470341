/* Gathers the links that have one kind of fault into the fewest places that explain them. */
#include "links_findings.h"

#include <math.h>

/* A rail is at fault if this share of its bytes, in one direction, took faulty links. */
#define RAIL_SHARE (2.0 / 3)

/* Beyond this many places, the rest are reported as one. */
#define MAX_PLACES 3

/* A link that has less than this share of the worst one's cost is not named beside it. */
#define NAMED_SHARE 0.1

/* A fault came and went if it was seen in less than this share of the run. */
#define PASSING_SHARE 0.6

/* Loss of this share of the segments is mentioned beside another fault that hides its cost. */
#define HIDDEN_LOSS_SHARE 0.01

/* For a pool: its faulty links that have no place yet. */
typedef struct {
    double cost_ns;
    double bytes;
    size_t links;
} tally_t;

typedef struct {
    analysis_t *analysis;
    link_part_t part;
    bool *open; /* For each link: it is faulty, and has no place yet. */
    tally_t *tallies;
    /* The place: all links of this rail; or both directions of this link; or else all. */
    const rail_t *rail;
    const link_t *pair;
} search_t;

static int64_t cost_of(const search_t *search, const link_t *link)
{
    return link->part_cost_ns[search->part] + (int64_t) link->faults[search->part].hidden_ns;
}

static void count_in(search_t *search, const link_t *pool, const link_t *link)
{
    tally_t *tally = &search->tallies[pool->index];

    tally->cost_ns += (double) cost_of(search, link);
    tally->bytes += (double) link->bytes;
    tally->links += link->overflow ? 2 : 1;
}

static tally_t tally_of(const search_t *search, const link_t *pool)
{
    return NULL == pool ? (tally_t){0} : search->tallies[pool->index];
}

static bool is_spoiled(const search_t *search, const link_t *pool)
{
    const tally_t tally = tally_of(search, pool);
    return tally.links >= 2 && tally.bytes >= RAIL_SHARE * (double) pool->bytes;
}

/* Returns the cost of the faulty links that have no place yet, and chooses the next place. */
static double choose(search_t *search)
{
    const analysis_t *analysis = search->analysis;
    double total_ns = 0;
    double rail_ns = 0;

    memset(search->tallies, 0, analysis->link_count * sizeof(tally_t));
    search->rail = NULL;
    search->pair = NULL;
    EACH_LINK (link, analysis) {
        if (!search->open[link->index]) {
            continue;
        }
        total_ns += (double) cost_of(search, link);
        if (NULL == search->pair || cost_of(search, link) > cost_of(search, search->pair)) {
            search->pair = link;
        }
        if (NULL != link->from) {
            count_in(search, link->from->leaving, link);
        }
        if (NULL != link->to) {
            count_in(search, link->to->reaching, link);
        }
    }
    /* The worst link's end that more faulty links share. */
    const rail_t *const ends[] = {NULL == search->pair ? NULL : search->pair->from,
                                  NULL == search->pair ? NULL : search->pair->to};
    size_t most = 0;
    for (size_t i = 0; i < 2; i++) {
        const rail_t *rail = ends[i];
        if (NULL == rail || !is_spoiled(search, 0 == i ? rail->leaving : rail->reaching)) {
            continue;
        }
        const tally_t leaving = tally_of(search, rail->leaving);
        const tally_t reaching = tally_of(search, rail->reaching);
        if (leaving.links + reaching.links > most
            || (leaving.links + reaching.links == most
                && leaving.cost_ns + reaching.cost_ns > rail_ns)) {
            search->rail = rail;
            most = leaving.links + reaching.links;
            rail_ns = leaving.cost_ns + reaching.cost_ns;
        }
    }
    return total_ns;
}

static bool belongs(const search_t *search, const link_t *link)
{
    if (!search->open[link->index]) {
        return false;
    }
    if (NULL != search->rail) {
        return search->rail == link->from || search->rail == link->to;
    }
    return NULL == search->pair || link == search->pair
           || link == timed_links_reverse(search->analysis, search->pair);
}

/* Whether faulty links, other than those of the chosen place, carry most of their rails' bytes. */
static bool is_everywhere(const search_t *search)
{
    const rail_t *worst = NULL != search->pair->from ? search->pair->from : search->pair->to;
    double faulty = 0;
    double others = 0;

    EACH_LINK (link, search->analysis) {
        if (is_judged(link) && NULL != link->from && !belongs(search, link)
            && 0 == strcmp(worst->pub.name, link->from->pub.name)) {
            others += (double) link->bytes;
            faulty += search->open[link->index] ? (double) link->bytes : 0;
        }
    }
    return faulty > 0 && faulty >= RAIL_SHARE * others;
}

static void blame_ends(draft_t *draft, const link_t *link, unsigned ends)
{
    ends = 0 == ends || NULL == link->from || NULL == link->to ? END_FROM | END_TO : ends;
    if (0 != (ends & END_FROM) && NULL != link->from) {
        timed_finding_blame_rail(draft, &link->from->pub);
    }
    if (0 != (ends & END_TO) && NULL != link->to) {
        timed_finding_blame_rail(draft, &link->to->pub);
    } else if (0 != (ends & END_TO) && NULL != link->peer) {
        timed_finding_blame_host(draft, &link->peer->pub);
    }
}

static void name_place(place_t *place, const search_t *search, const draft_t *draft, size_t named)
{
    const timed_finding_t *finding = &draft->pub;
    const char *rail = finding->rails[0]->name;

    if (1 == finding->host_count) {
        *place = (place_t){.words = {"The rail ", rail, " of ", finding->hosts[0]->name, "", ""}};
    } else if (NULL == search->pair) {
        *place = (place_t){.words = {"The network on ", rail, "", "", "", ""}};
    } else {
        *place = (place_t){.words = {named > 1 ? "The link between " : "The link from ",
                                     finding->hosts[0]->name, named > 1 ? " and " : " to ",
                                     finding->hosts[1]->name, " on ", rail}};
    }
}

static void add_extent(draft_t *draft, const place_t *place, size_t links, double waiting_ns)
{
    const analysis_t *analysis = draft->analysis;
    const link_t *worst = place->worst;
    const fault_t *fault = place->fault;

    if (links > 2 && NULL != worst->from && NULL != worst->peer) {
        EVIDENCE(draft, "It spoils {}. These figures are of the worst, from {} to {}.",
                 COUNT(links, "link"), TEXT(worst->from->pub.host->name),
                 TEXT(worst->peer->pub.name));
    }
    if (fault->hidden_ns > 0) {
        EVIDENCE(draft, "Other delays hide {} of its cost, which will show once they are gone.",
                 DURATION(fault->hidden_ns));
    } else if (0 != fault->from_ns
               && (double) (fault->to_ns - fault->from_ns)
                      < PASSING_SHARE * run_span_ns(analysis)) {
        EVIDENCE(draft, "It showed from {} to {}, and led to {} of waiting over all ranks.",
                 MOMENT(analysis, fault->from_ns), MOMENT(analysis, fault->to_ns),
                 DURATION(waiting_ns));
    } else {
        EVIDENCE(draft, "It led to {} of waiting over all ranks.", DURATION(waiting_ns));
    }
    draft->pub.example.from_ns = fault->worst_from_ns;
    draft->pub.example.to_ns = MIN(fault->worst_from_ns + analysis->link_period_ns, fault->to_ns);
    draft->pub.example.rank = TIMED_NO_RANK;
}

/* A queue keeps a link busy while TCP repairs, so that loss costs little until the queue is gone.
 */
static void mention_loss(draft_t *draft, const link_t *link)
{
    const double lost = link->faults[LINK_LOSS].unexplained;

    if (link->segments > 0 && lost >= HIDDEN_LOSS_SHARE * (double) link->segments
        && !is_significant(draft->analysis, link->part_cost_ns[LINK_LOSS])) {
        EVIDENCE(draft,
                 "It may lose packets too: TCP sent {} of its segments again, beyond what the "
                 "sender's queue dropped.",
                 SHARE(lost, link->segments));
    }
}

/* Reports the chosen place if it cost enough, and then takes its links out of the search. */
static bool report_place(search_t *search, void (*describe)(draft_t *, const place_t *))
{
    analysis_t *analysis = search->analysis;
    draft_t draft = PROBLEM(analysis, 0, NULL);
    const link_t *worst = NULL;
    double waiting_ns = 0;
    size_t links = 0;
    size_t named = 0;

    EACH_LINK (link, analysis) {
        if (belongs(search, link)) {
            worst = NULL == worst || cost_of(search, link) > cost_of(search, worst) ? link : worst;
            draft.pub.cost_ns = add_capped(draft.pub.cost_ns, cost_of(search, link));
            waiting_ns += (double) link->part_waiting_ns[search->part];
            links++;
        }
    }
    if (NULL == worst || !is_significant(analysis, draft.pub.cost_ns)) {
        return false;
    }
    if (NULL != search->rail) {
        timed_finding_blame_rail(&draft, &search->rail->pub);
    } else {
        blame_ends(&draft, worst, worst->faults[search->part].ends);
    }
    EACH_LINK (link, analysis) {
        if (belongs(search, link)) {
            const fault_t *fault = &link->faults[search->part];
            search->open[link->index] = false;
            if (NULL == search->rail
                && fault->lost_ns >= NAMED_SHARE * worst->faults[search->part].lost_ns) {
                blame_ends(&draft, link, fault->ends);
                named++;
            }
        }
    }
    if (!analysis->out_of_memory) {
        place_t place;
        name_place(&place, search, &draft, named);
        place.is_port = NULL != search->rail;
        place.worst = worst;
        place.fault = &worst->faults[search->part];
        describe(&draft, &place);
        if (LINK_LOSS != search->part) {
            mention_loss(&draft, worst);
        }
        add_extent(&draft, &place, links, waiting_ns);
    }
    timed_finding_submit(&draft);
    return true;
}

void timed_links_report(analysis_t *analysis, link_part_t part,
                        void (*describe)(draft_t *draft, const place_t *place))
{
    search_t search = {.analysis = analysis,
                       .part = part,
                       .open = calloc(analysis->link_count + 1, sizeof(bool)),
                       .tallies = calloc(analysis->link_count + 1, sizeof(tally_t))};

    if (allocated(analysis, NULL != search.open && NULL != search.tallies)) {
        EACH_LINK (link, analysis) {
            search.open[link->index] = cost_of(&search, link) > 0 || is_faulty(link, part);
        }
        for (int places = 0; choose(&search) > 0 && NULL != search.pair; places++) {
            if (MAX_PLACES == places || is_everywhere(&search)
                || !report_place(&search, describe)) {
                search.rail = NULL;
                search.pair = NULL;
                report_place(&search, describe);
                break;
            }
        }
    }
    free(search.tallies);
    free(search.open);
}

int64_t timed_links_cost_ns(const analysis_t *analysis, link_part_t part)
{
    int64_t cost_ns = 0;

    EACH_LINK (link, analysis) {
        cost_ns = add_capped(cost_ns, link->part_cost_ns[part]);
    }
    return cost_ns;
}

bool timed_links_are_faulty(const analysis_t *analysis)
{
    int64_t cost_ns = 0;

    for (link_part_t part = LINK_SLOW; part < LINK_PARTS; part++) {
        cost_ns = add_capped(cost_ns, timed_links_cost_ns(analysis, part));
    }
    return is_significant(analysis, cost_ns);
}
