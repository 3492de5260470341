/* A rank died before the others. */
#include "../endings/endings.h"
#include "../evidence.h"

#include "opal/timed/call_names.h"

#include <signal.h>

static const char *signal_name(int number)
{
    switch (number) {
    case SIGABRT:
        return "SIGABRT, as from abort() or a failed assertion";
    case SIGBUS:
        return "SIGBUS, a bus error";
    case SIGFPE:
        return "SIGFPE, an arithmetic error";
    case SIGILL:
        return "SIGILL, an illegal instruction";
    case SIGSEGV:
        return "SIGSEGV, a segmentation fault";
    default:
        return "of no known name";
    }
}

/* The call that a rank was in, or else its latest. Its `api` is empty if that is not known. */
typedef struct {
    const char *api;
    const char *site;
    const char *function;
    bool is_open;
} place_t;

/* A thread's entry on the page keeps its latest call. */
static place_t place_of(const analysis_t *analysis, const rank_t *rank)
{
    const timed_status_page_t *page = timed_hang_page(analysis, rank);
    const timed_open_call_t *open = timed_hang_unreturned(rank);

    if (1 != page->activity_count) {
        return (place_t){"", "", "", false};
    }
    if (NULL != open) {
        return (place_t){api_of(&open->row), open->row.site, open->row.function, true};
    }
    const timed_site_t *site
        = timed_reader_site(analysis->pub.reader, rank->pub.row.rank, page->activities->site);
    return (place_t){'\0' != *site->api ? site->api
                                        : timed_call_name((uint8_t) page->activities->what),
                     site->site, site->function, false};
}

static const char *preposition_of(const place_t *place)
{
    return '\0' == *place->api ? "" : place->is_open ? ", in " : ", after ";
}

#define WHO(rank) NUMBER((rank)->pub.row.rank), TEXT((rank)->pub.row.host)
#define WHERE(place) TEXT(preposition_of(&(place))), TEXT((place).api), SITE(&(place))
#define DIED "Rank {} on {} died first, at {}"

static draft_t draft_traced(analysis_t *analysis, const rank_t *rank)
{
    const timed_death_t death = rank->ending.death;
    const timed_site_t *own
        = timed_reader_site(analysis->pub.reader, rank->pub.row.rank, death.site);
    const timed_figure_t when = MOMENT(analysis, rank->ending.died_ns);
    place_t place = place_of(analysis, rank);
    draft_t draft;

    if (TIMED_DEATH_SIGNAL == death.kind) {
        draft = PROBLEM(analysis, 0, DIED ", of signal {} ({}){}{}{}.", WHO(rank), when,
                        NUMBER(death.code), TEXT(signal_name(death.code)), WHERE(place));
        timed_finding_advise(&draft,
                             "Look for that rank's backtrace in the job's output, or run "
                             "again with `ulimit -c unlimited` and open its core in `gdb`.");
    } else if (TIMED_DEATH_EXIT == death.kind) {
        draft = PROBLEM(analysis, 0, DIED ": it exited with status {} without MPI_Finalize{}{}{}.",
                        WHO(rank), when, NUMBER(death.code), WHERE(place));
        timed_finding_advise(&draft, "Look for an `exit`, `stop` or `return` after that call, and "
                                     "for that rank's last lines in the job's output.");
    } else if (TIMED_DEATH_ABORT == death.kind) {
        draft = PROBLEM(analysis, 0, DIED ": it called MPI_Abort with code {}{}{}{}{}.", WHO(rank),
                        when, NUMBER(death.code), SITE(own), WHERE(place));
        timed_finding_advise(&draft, "The program gave up by itself. Look for that rank's last "
                                     "lines in the job's output.");
    } else {
        /* A call that MPI refuses is never shown as open. */
        if ('\0' != *own->api && 0 != strcmp(own->api, "MPI_Abort")) {
            place = (place_t){own->api, own->site, own->function, true};
        }
        draft = PROBLEM(
            analysis, 0, DIED ": {} ended it{}{}{}.", WHO(rank), when,
            TEXT(place.is_open ? "MPI's error handler" : "MPI_Abort or an error of MPI's"),
            WHERE(place));
        timed_finding_advise(&draft,
                             "Open MPI names the error in the job's output: look for `MPI_ERR`.");
    }
    BLAME_SITE(&draft, &place);
    if ('\0' != *own->site) {
        BLAME_SITE(&draft, own);
    }
    return draft;
}

static draft_t draft_vanished(analysis_t *analysis, const rank_t *rank)
{
    const place_t place = place_of(analysis, rank);
    draft_t draft = PROBLEM(analysis, 0, DIED ", and left no trace. It was last seen{}{}{}.",
                            WHO(rank), MOMENT(analysis, rank->ending.died_ns),
                            TEXT('\0' == *place.api ? " then"
                                 : place.is_open    ? " in "
                                                    : " after "),
                            TEXT(place.api), SITE(&place));

    EVIDENCE(&draft,
             "Others lived {} longer. It was killed by a signal, as by the OOM killer, or called "
             "_exit, or its host went down.",
             DURATION(analysis->endings.lead_ns));
    timed_finding_advise(&draft, "Look for `Out of memory` in `dmesg` on its host, or for "
                                 "`OUT_OF_MEMORY` in `sacct -j JOB`.");
    BLAME_SITE(&draft, &place);
    return draft;
}

static draft_t draft_mute(analysis_t *analysis)
{
    draft_t draft = PROBLEM(analysis, 0, "The job broke off: {} ended without MPI_Finalize.",
                            RANKS(analysis->endings.firsts));

    EVIDENCE(&draft, "How and when is not known: release 0.1.0 and btl_timed_level=counters do not "
                     "show it.");
    if (analysis->endings.firsts.count == analysis->pub.rank_count) {
        EVIDENCE(&draft, "No rank is known to have been the first, so it may as well have been "
                         "killed from outside, as by a time limit.");
    }
    timed_finding_advise(&draft, "Look for the cause in the job's output.");
    return draft;
}

static void name_others(draft_t *draft, const rank_t *first)
{
    const analysis_t *analysis = draft->analysis;
    timed_ranks_t together = {0};
    timed_ranks_t later = {0};
    timed_ranks_t killed = {0};
    int64_t doubt_ns = 0;

    EACH_RANK (rank, analysis) {
        const bool is_other = rank->ending.is_dead && !rank->ending.is_first;
        doubt_ns = MAX(doubt_ns, rank->ending.is_first ? clock_doubt_ns(rank, first) : 0);
        ranks_add_if(&together, rank->pub.row.rank, rank->ending.is_first && rank != first);
        ranks_add_if(&later, rank->pub.row.rank, is_other && has_trace(rank));
        ranks_add_if(&killed, rank->pub.row.rank,
                     is_other && !has_trace(rank) && &rank->pub != analysis->endings.silent);
    }
    if (0 != together.count && 0 != first->ending.alive_ns) {
        EVIDENCE(draft,
                 0 == doubt_ns ? "So did {}, at the same time."
                               : "So did {}, at the same time as far as clocks that may differ by "
                                 "{} can tell.",
                 RANKS(together), DURATION(doubt_ns));
    }
    if (0 != later.count) {
        EVIDENCE(draft, "After it, {} died too.", RANKS(later));
    }
    if (0 != killed.count) {
        EVIDENCE(draft, "Then the launcher killed {}.", RANKS(killed));
    }
    if (0 != analysis->pub.missing.absent.count) {
        EVIDENCE(draft, "Nothing is seen of {}, where an earlier death may have been.",
                 RANKS(analysis->pub.missing.absent));
    }
}

static void find(analysis_t *analysis)
{
    const rank_t *first = (const rank_t *) analysis->endings.first;
    const timed_rank_figures_t *silent = analysis->endings.silent;

    if (NULL == first) {
        return;
    }
    draft_t draft = has_trace(first)              ? draft_traced(analysis, first)
                    : 0 != first->ending.alive_ns ? draft_vanished(analysis, first)
                                                  : draft_mute(analysis);
    if (first->ending.may_follow) {
        EVIDENCE(&draft, "It may have given up because a connection or a peer had failed.");
    }
    if ((TIMED_DEATH_EXIT == first->ending.death.kind
         || TIMED_DEATH_ABORT == first->ending.death.kind)
        && 0 != first->ending.fate->outlives_term) {
        EVIDENCE(&draft, "The program handles or ignores SIGTERM, so this may be its answer to a "
                         "kill from outside, as by a time limit.");
    }
    if (NULL != silent) {
        EVIDENCE(&draft,
                 "Rank {} on {} had given no sign of life for {} by then: its disk was slow, it "
                 "was stopped, or it died earlier, unnoticed.",
                 NUMBER(silent->row.rank), TEXT(silent->row.host),
                 DURATION(analysis->endings.lead_ns));
    }
    name_others(&draft, first);
    EACH_RANK (rank, analysis) {
        if (rank->ending.is_first) {
            timed_finding_blame_rank(&draft, rank);
        }
    }
    if (TIMED_VERDICT_CRASH == analysis->pub.hang.verdict) {
        timed_evidence_of_standstill(&draft);
    }
    timed_finding_submit(&draft);
}

const timed_finder_t timed_crash_finder
    = {.kind = "crash", .find = find, .weight = 1, .is_verdict = true};
