/* What the findings on a standstill say alike. */
#include "../evidence.h"

#define MAX_NAMED 8

#define ON(call) TEXT('\0' == *(call)->comm ? "" : " on "), TEXT((call)->comm)

static void name_open_call(draft_t *draft, const timed_open_call_t *open)
{
    /* By whether it awaits a rank, and has a tag. */
    static const char *const formats[2][2] = {
        {"At {} rank {} entered {}{}{}{}.", "At {} rank {} entered {}{}{}{}, tag {}."},
        {"At {} rank {} entered {}{}{}{}, and awaits {}.",
         "At {} rank {} entered {}{}{}{}, and awaits {}, tag {}."},
    };
    const timed_call_t *call = &open->row;
    const bool awaits = open->awaited.count > 0;

    EVIDENCE(draft, formats[awaits][call->tag >= 0 && open->awaited.count <= 1],
             MOMENT(draft->analysis, open->since_ns), NUMBER(call->rank), TEXT(api_of(call)),
             ON(call), SITE(call), awaits ? RANKS(open->awaited) : NUMBER(call->tag),
             NUMBER(call->tag));
}

static void name_stand(draft_t *draft, const timed_stand_t *stand)
{
    if (NULL == stand->call) {
        if (stand->rank->row.has_calls
            && (!stand->rank->row.is_profiled || TIMED_DOING_UNKNOWN != stand->rank->doing)) {
            EVIDENCE(draft, "No call was open in {}.", RANKS(stand->ranks));
        }
    } else if (1 == stand->ranks.count) {
        name_open_call(draft, stand->call);
    } else {
        const timed_call_t *call = &stand->call->row;
        const bool has_comm = !stand->comms_differ && '\0' != *call->comm;
        EVIDENCE(draft,
                 0 == stand->awaited.count ? "From {} on, {} entered {}{}{}{}."
                                           : "From {} on, {} entered {}{}{}{}, and await {}.",
                 MOMENT(draft->analysis, stand->call->since_ns), RANKS(stand->ranks),
                 TEXT(api_of(call)), TEXT(has_comm ? " on " : ""), TEXT(has_comm ? call->comm : ""),
                 SITE(call), RANKS(stand->awaited));
    }
}

static void name_stands(draft_t *draft, bool has_named_culprits)
{
    const timed_hang_t *hang = &draft->analysis->pub.hang;

    for (size_t i = 0; i < MIN(hang->stand_count, MAX_NAMED); i++) {
        if (!has_named_culprits || hang->stands[i].ranks.count > hang->stands[i].culprit_count) {
            name_stand(draft, &hang->stands[i]);
        }
    }
    if (hang->stand_count > MAX_NAMED) {
        EVIDENCE(draft, "Ranks stood at {} too.",
                 COUNT(hang->stand_count - MAX_NAMED, "other site"));
    }
}

void timed_evidence_of_standstill(draft_t *draft)
{
    name_stands(draft, false);
}

void timed_evidence_of_hang(draft_t *draft)
{
    const analysis_t *analysis = draft->analysis;
    const timed_hang_t *hang = &analysis->pub.hang;
    const judgement_t *judgement = &analysis->judgement;
    const bool names_each = hang->culprits.count <= MAX_NAMED && 0 != hang->circle_length
                            && MISFIT_FINALIZE != judgement->misfit;

    EACH_RANK (rank, analysis) {
        if (rank->is_culprit) {
            timed_finding_blame_rank(draft, rank);
        }
        EACH_OPEN_CALL (call, rank) {
            if (rank->is_culprit && names_each) {
                name_open_call(draft, call);
            }
        }
    }
    name_stands(draft, names_each);
    if (TIMED_VERDICT_STUCK != hang->verdict && TIMED_VERDICT_LATE_RANK != hang->verdict
        && judgement->waiting.count > hang->culprits.count && DOUBT_NONE == judgement->doubt) {
        EVIDENCE(draft, "In all, nothing can release {}.", RANKS(judgement->waiting));
    }
    /* A rank that is at work, or outside MPI, stands at no site. */
    if (0 != hang->stand_count && hang->stands->culprit_count > 0 && NULL != hang->stands->call
        && TIMED_VERDICT_LATE_RANK != hang->verdict) {
        BLAME_SITE(draft, &hang->stands->call->row);
    }
}

timed_sentence_t timed_evidence_behind(const analysis_t *analysis)
{
    /* For one rank, and for several. */
    static const char *const clauses[ROOTS][2] = {
        [ROOT_MOVING] = {"whose message is on its way", "whose messages are on their way"},
        [ROOT_UNSEEN] = {"which is not seen from here", "which are not seen from here"},
        [ROOT_UNOBSERVED] = {"whose calls are not seen", "whose calls are not seen"},
        [ROOT_TESTING]
        = {"which is outside MPI but for its tests", "which are outside MPI but for their tests"},
        [ROOT_FINISHED] = {"which has finished", "which have finished"},
        [ROOT_STALLED]
        = {"which is in MPI and makes no progress", "which are in MPI and make no progress"},
        [ROOT_WORKING] = {"which is still at work", "which are still at work"},
        [ROOT_OUTSIDE] = {"which is outside MPI", "which are outside MPI"},
    };
    const judgement_t *judgement = &analysis->judgement;
    const bool is_one = 1 == judgement->waiting.count;
    const char *clause = clauses[judgement->root][1 != judgement->culprits.count];

    return SENTENCE("For {}{}, {} {} waited{} behind {}, {}.", TEXT(is_one ? "" : "up to "),
                    DURATION(judgement->waiting_ns), RANKS(judgement->waiting),
                    TEXT(is_one ? "has" : "have"), TEXT(judgement->is_guess ? ", perhaps" : ""),
                    RANKS(judgement->culprits), TEXT(NULL == clause ? "" : clause));
}

/* A wait's row names no collective's communicator, so this may be empty. */
static const char *name_of(const analysis_t *analysis, uint32_t comm)
{
    EACH_RANK (rank, analysis) {
        EACH_OPEN_CALL (call, rank) {
            if (comm == call->row.comm_id) {
                return call->row.comm;
            }
        }
    }
    return "";
}

#define IS(side) TEXT(1 == (side)->ranks.count ? "is" : "are")
#define S(side) TEXT(1 == (side)->ranks.count ? "s" : "")

timed_sentence_t timed_evidence_misfit(const analysis_t *analysis)
{
    const judgement_t *judgement = &analysis->judgement;
    const side_t *one = &judgement->sides[0];
    const side_t *other = &judgement->sides[1];
    const char *comm = name_of(analysis, judgement->comm);
    const char *on = '\0' == *comm ? "" : " on ";

    switch (judgement->misfit) {
    case MISFIT_CALLS:
        return SENTENCE("The collectives{}{} differ: {} call{} {} where {} call{} {}.", TEXT(on),
                        TEXT(comm), RANKS(other->ranks), S(other), TEXT(other->call),
                        RANKS(one->ranks), S(one), TEXT(one->call));
    case MISFIT_ROOTS:
        return SENTENCE("The roots of {}{}{} differ: it is rank {} for {}, and rank {} for {}{}.",
                        TEXT(one->call), TEXT(on), TEXT(comm), NUMBER(one->value),
                        RANKS(one->ranks), NUMBER(other->value), RANKS(other->ranks),
                        TEXT(judgement->side_count > 2 ? ", among others" : ""));
    case MISFIT_TAGS:
        return SENTENCE("The tags differ{}{}: {} sent tag {}, and {} awaits tag {} from it.",
                        TEXT(on), TEXT(comm), RANKS(one->ranks), NUMBER(one->value),
                        RANKS(other->ranks), NUMBER(other->value));
    default:
        return SENTENCE("The calls differ: {} {} in MPI_Finalize, while {} {} in {}.",
                        RANKS(one->ranks), IS(one), RANKS(other->ranks), IS(other),
                        TEXT(other->call));
    }
}
